"""Let torch.compile fuse the operators into one kernel, which moves each byte once. The baseline."""

import torch
from task import input_t, output_t


@torch.compile(dynamic=False)
def convert(x: torch.Tensor, y: torch.Tensor) -> None:
    y.copy_(0.2989 * x[..., 0] + 0.5870 * x[..., 1] + 0.1140 * x[..., 2])


def custom_kernel(data: input_t) -> output_t:
    x, y = data
    convert(x, y)
    return y
