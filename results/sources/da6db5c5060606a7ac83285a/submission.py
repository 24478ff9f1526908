"""Give each row to one Triton program, which holds it in registers, so that it is read only once."""

# harness: requires sm>=80 or cpu

import triton
import triton.language as tl
from task import input_t, output_t

WARPS = 8
EPSILON = tl.constexpr(1e-6)
# With fewer elements than threads, two warps would hold one, and the later could read it already updated.
LEAST_BLOCK = 1024


@triton.jit
def add_rmsnorm(
    x: tl.tensor, residual: tl.tensor, weight: tl.tensor, y: tl.tensor, width: int, BLOCK: tl.constexpr
) -> None:
    columns = tl.arange(0, BLOCK)
    row, inside = tl.program_id(0).to(tl.int64) * width + columns, columns < width
    rounded = tl.load(x + row, mask=inside, other=0) + tl.load(residual + row, mask=inside, other=0)
    tl.store(residual + row, rounded, mask=inside)
    r = rounded.to(tl.float32)
    factor = tl.rsqrt(tl.sum(r * r) / width + EPSILON)
    tl.store(y + row, r * factor * tl.load(weight + columns, mask=inside).to(tl.float32), mask=inside)


def custom_kernel(data: input_t) -> output_t:
    x, residual, weight, y = data
    rows, width = x.shape
    block = max(triton.next_power_of_2(width), LEAST_BLOCK)
    add_rmsnorm[(rows,)](x, residual, weight, y, width, block, num_warps=WARPS)
    return y
