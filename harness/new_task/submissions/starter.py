"""Say it in PyTorch. Copy this file to try something faster."""

import torch
from task import input_t, output_t


def custom_kernel(data: input_t) -> output_t:
    x, y, out = data
    return torch.add(y, x, alpha=2, out=out)
