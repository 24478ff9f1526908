"""Let torch.compile fuse the add, the mean and the scaling into one kernel. The baseline.

The residual is written last. Written first, with `add_`, it would go through a temporary in memory.
It returns a tensor of its own, since torch 2.14 fails to compile writes to both buffers for the CPU.
"""

# harness: requires gpu  # it runs on the CPU too, but compiling for that would add 20 s to `make eval`

import torch
from task import input_t, output_t

torch._dynamo.config.recompile_limit = 32  # past the default of 8 shapes it would quietly run eagerly

EPSILON = 1e-6


@torch.compile(dynamic=False, fullgraph=True)
def add_rmsnorm(x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> output_t:
    r = x.float() + residual.float()
    y = r * torch.rsqrt(r.square().mean(1, keepdim=True) + EPSILON) * weight
    residual.copy_(r)
    return y.bfloat16()


def custom_kernel(data: input_t) -> output_t:
    return add_rmsnorm(*data[:3])
