"""Let each Triton program sum one block and add it to the output atomically.

Integer addition is associative, so the order does not matter. Zeroing the output costs a second launch.
"""

import triton
import triton.language as tl
from task import input_t, output_t

BLOCK = 8192


@triton.jit
def add_block(x: tl.tensor, out: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(x + at, mask=at < n, other=0)), sem="relaxed")


def custom_kernel(data: input_t) -> output_t:
    x, out = data
    add_block[(triton.cdiv(len(x), BLOCK),)](x, out.zero_(), len(x), BLOCK, num_warps=16)
    return out
