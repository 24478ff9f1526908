"""Give each row to one Triton program, which walks along it with both running sums in hand.

The image is read once for both scans. With few rows there are few programs, and most of the GPU idles.
"""

import triton
import triton.language as tl
from task import input_t, output_t

BLOCK = 2048


@triton.jit
def scan_row(
    x: tl.tensor, sums: tl.tensor, squares: tl.tensor, totals: tl.tensor, w: int, BLOCK: tl.constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64) * w
    sum_so_far = tl.zeros((), tl.int64)
    squares_so_far = tl.zeros((), tl.int64)
    for start in range(0, w, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        inside = columns < w
        pixels = tl.load(x + row + columns, mask=inside, other=0).to(tl.int64)
        tl.store(sums + row + columns, sum_so_far + tl.cumsum(pixels), mask=inside)
        tl.store(squares + row + columns, squares_so_far + tl.cumsum(pixels * pixels), mask=inside)
        sum_so_far += tl.sum(pixels)
        squares_so_far += tl.sum(pixels * pixels)
    tl.atomic_add(totals, w, sem="relaxed")
    tl.atomic_add(totals + 1, sum_so_far, sem="relaxed")
    tl.atomic_add(totals + 2, squares_so_far, sem="relaxed")


def custom_kernel(data: input_t) -> output_t:
    x, sums, squares, totals = data
    h, w = x.shape
    scan_row[(h,)](x, sums, squares, totals.zero_(), w, BLOCK, num_warps=8)
    return sums, squares, totals
