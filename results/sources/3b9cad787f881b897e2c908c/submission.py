"""Write the tile loop in Triton, and leave the tensor cores and the pipeline to its compiler."""

import torch
import triton
import triton.language as tl
from task import input_t, output_t

TILE_M, TILE_N, DEPTH = 64, 64, 16


# alpha and beta are annotated because Triton would otherwise pass them as float32.
@triton.jit
def dgemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    strides: tl.tuple,
    m: int,
    n: int,
    k: int,
    alpha: tl.float64,
    beta: tl.float64,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    a_row, a_column, b_row, b_column, c_row, c_column = strides
    rows = (tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)).to(tl.int64)[:, None]
    columns = (tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)).to(tl.int64)[None, :]
    sums = tl.zeros((TILE_M, TILE_N), tl.float64)
    for start in range(0, k, DEPTH):
        inner = (start + tl.arange(0, DEPTH)).to(tl.int64)
        across, down = inner[None, :], inner[:, None]
        a_slice = tl.load(a + rows * a_row + across * a_column, mask=(rows < m) & (across < k), other=0)
        b_slice = tl.load(b + down * b_row + columns * b_column, mask=(down < k) & (columns < n), other=0)
        sums = tl.dot(a_slice, b_slice, sums, out_dtype=tl.float64)
    results, inside = c + rows * c_row + columns * c_column, (rows < m) & (columns < n)
    old = tl.load(results, mask=inside & (beta != 0), other=0)
    tl.store(results, sums * alpha + old * beta, mask=inside)


def custom_kernel(data: input_t) -> output_t:
    a, b, c, alpha, beta = data
    (m, n), k = c.shape, a.shape[1]
    strides = (*a.stride(), *b.stride(), *c.stride())
    # On a B200, Triton 3.6 gives a tile of 64 rows to tensor cores that have no float64, and fails.
    is_b200 = not c.is_cpu and torch.cuda.get_device_properties(c.device).major == 10
    tile_m = TILE_M // 2 if is_b200 else TILE_M
    grid = (triton.cdiv(m, tile_m), triton.cdiv(n, TILE_N))
    dgemm[grid](a, b, c, strides, m, n, k, alpha, beta, tile_m, TILE_N, DEPTH, num_warps=4, num_stages=3)
    return c
