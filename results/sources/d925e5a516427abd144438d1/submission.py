"""Say it in PyTorch. Each operator is a kernel, so the weighted image goes to memory and comes back."""

from functools import cache

import torch
from task import input_t, output_t


@cache
def weights(device: torch.device) -> torch.Tensor:
    return torch.tensor([0.2989, 0.5870, 0.1140], device=device)


def custom_kernel(data: input_t) -> output_t:
    x, y = data
    return torch.sum(x * weights(x.device), dim=-1, out=y)
