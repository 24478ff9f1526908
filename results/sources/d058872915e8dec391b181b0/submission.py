"""Call torch.sum. The baseline."""

import torch
from task import input_t, output_t


def custom_kernel(data: input_t) -> output_t:
    x, out = data
    return torch.sum(x, dim=0, keepdim=True, out=out)
