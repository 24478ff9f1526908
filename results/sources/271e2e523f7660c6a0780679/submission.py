"""Write the tile loop in Triton, and apply the bias and GELU while the sums are still in registers.

One tile shape serves every m, so with few rows there are few programs, and most of the GPU idles.
"""

# harness: requires sm>=80 or cpu

import triton
import triton.language as tl
from task import input_t, output_t

ROWS, COLUMNS, DEPTH = 128, 128, 64
WARPS, STAGES = 8, 3


@triton.jit
def gelu(z: tl.tensor) -> tl.tensor:
    """(1 + tanh(u)) / 2 is sigmoid(2u). The floor keeps its exponential finite."""
    return z * tl.sigmoid(tl.maximum(1.5957691216 * (z + 0.044715 * z * z * z), -80))


@triton.jit(do_not_specialize=["m"])
def linear(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    m: int,
    n: int,
    k: int,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        across, down = inner[None, :], inner[:, None]
        tokens = tl.load(x + rows * k + across, mask=(rows < m) & (across < k), other=0)
        weights = tl.load(weight + columns * k + down, mask=(columns < n) & (down < k), other=0)
        sums = tl.dot(tokens, weights, sums)
    sums += tl.load(bias + columns, mask=columns < n).to(tl.float32)
    tl.store(y + rows * n + columns, gelu(sums), mask=(rows < m) & (columns < n))


def custom_kernel(data: input_t) -> output_t:
    x, weight, bias, y = data
    (m, n), k = y.shape, x.shape[1]
    grid = (triton.cdiv(m, ROWS), triton.cdiv(n, COLUMNS))
    linear[grid](x, weight, bias, y, m, n, k, ROWS, COLUMNS, DEPTH, num_warps=WARPS, num_stages=STAGES)
    return y
