"""Two cumsums and their last columns, compiled. The baseline.

It returns tensors of its own. Told to fill the out-buffers, torch.compile makes slower code.
"""

import torch
from task import input_t, output_t

torch._dynamo.config.recompile_limit = 32  # past the default of 8 shapes it would quietly run eagerly


@torch.compile(dynamic=False)
def scan(x: torch.Tensor) -> output_t:
    wide = x.to(torch.int64)
    sums, squares = wide.cumsum(1), (wide * wide).cumsum(1)
    return sums, squares, torch.stack([sums.new_full((), x.numel()), sums[:, -1].sum(), squares[:, -1].sum()])


def custom_kernel(data: input_t) -> output_t:
    return scan(data[0])
