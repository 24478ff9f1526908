"""Fit the kernel to m: few rows are bound by reading the weights, and many by the tensor cores.

Up to 16 rows, each program streams a narrow strip of the weights, which `prepare` has made contiguous.
Beyond that, one program stays on each SM and takes tile after tile. TMA loads the next tile's operands
while this one is finished, and pads the ragged edges.
"""

# harness: requires sm_90  # on later cards the largest tile does not fit in shared memory

import torch
import triton
import triton.language as tl
from task import input_t, output_t
from torch.nn import functional
from triton.tools.tensor_descriptor import TensorDescriptor

FEW_ROWS = tl.constexpr(16)
# Columns, depth, warps and stages. At n = 4096, strips of 32 columns occupy 128 of an H100's 132 SMs.
STRIP = (32, 256, 4, 6)
# Rows, columns, depth, warps and stages, by the m that they are meant for.
TILE = {256: (64, 128, 128, 4, 4), 4096: (128, 256, 64, 8, 4)}
BAND = tl.constexpr(8)  # rows of tiles that are worked on together, so that they share the weights in L2


@triton.jit
def bias_and_gelu(sums: tl.tensor, bias: tl.tensor) -> tl.tensor:
    z = sums + bias.to(tl.float32)[None, :]
    u = z * (0.7978845608 + 0.0356774081 * z * z)
    tanh = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [u], tl.float32, True, 1)
    half = 0.5 * z
    return (half * tanh + half).to(tl.bfloat16)


@triton.jit(do_not_specialize=["m"])
def stream_strip(
    x: tl.tensor,
    strips: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    m: int,
    n: int,
    k: int,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    rows, own_columns, inner = tl.arange(0, FEW_ROWS)[:, None], tl.arange(0, COLUMNS), tl.arange(0, DEPTH)
    columns = tl.program_id(0) * COLUMNS + own_columns
    own_bias = tl.load(bias + columns, mask=columns < n)  # after the loop, its latency would show
    steps = tl.cdiv(k, DEPTH)
    block = (
        strips + tl.program_id(0) * steps * COLUMNS * DEPTH + own_columns[None, :] * DEPTH + inner[:, None]
    )
    sums = tl.zeros((FEW_ROWS, COLUMNS), tl.float32)
    for step in range(steps):
        across = step * DEPTH + inner[None, :]
        tokens = tl.load(x + rows * k + across, mask=(rows < m) & (across < k), other=0)
        sums = tl.dot(tokens, tl.load(block + step * COLUMNS * DEPTH), sums)
    inside = (rows < m) & (columns[None, :] < n)
    tl.store(y + rows * n + columns[None, :], bias_and_gelu(sums, own_bias), mask=inside)


@triton.jit
def corner(tile: tl.tensor, m: int, n: int, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> tl.tensor:
    """A tile's first row and column. Tiles are numbered down each column of a band, band after band."""
    in_band = BAND * tl.cdiv(n, COLUMNS)
    top, place = tile // in_band * BAND, tile % in_band
    height = tl.minimum(tl.cdiv(m, ROWS) - top, BAND)
    return (top + place % height) * ROWS, place // height * COLUMNS


@triton.jit(do_not_specialize=["m", "n", "k"])
def walk_tiles(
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
    tiles, programs = tl.cdiv(m, ROWS) * tl.cdiv(n, COLUMNS), tl.num_programs(0)
    for tile in tl.range(tl.program_id(0), tiles, programs, flatten=True):
        row, column = corner(tile, m, n, ROWS, COLUMNS)
        sums = tl.zeros((ROWS, COLUMNS), tl.float32)
        for step in range(tl.cdiv(k, DEPTH)):
            sums = tl.dot(x.load([row, step * DEPTH]), weight.load([column, step * DEPTH]).T, sums)
        columns = column + tl.arange(0, COLUMNS)
        results = bias_and_gelu(sums, tl.load(bias + columns, mask=columns < n))
        # Storing half a tile at a time leaves shared memory for one more stage.
        left, right = results.reshape(ROWS, 2, COLUMNS // 2).permute(0, 2, 1).split()
        y.store([row, column], left)
        y.store([row, column + COLUMNS // 2], right)


def prepare(weight: torch.Tensor, _bias: torch.Tensor) -> torch.Tensor:
    """The weights as [strip, step, column, inner], padded with zeros."""
    (n, k), (columns, depth, _, _) = weight.shape, STRIP
    padded = functional.pad(weight, (0, -k % depth, 0, -n % columns))
    return padded.view(-1, columns, triton.cdiv(k, depth), depth).transpose(1, 2).contiguous()


def custom_kernel(data: input_t, strips: torch.Tensor) -> output_t:
    x, weight, bias, y = data
    (m, n), k = y.shape, x.shape[1]
    if m <= FEW_ROWS.value:
        columns, depth, warps, stages = STRIP
        grid = (len(strips),)
        stream_strip[grid](x, strips, bias, y, m, n, k, columns, depth, num_warps=warps, num_stages=stages)
        return y
    rows, columns, depth, warps, stages = TILE[min(TILE, key=lambda tuned: abs(tuned - m))]
    processors = torch.cuda.get_device_properties(x.device).multi_processor_count
    walk_tiles[(min(triton.cdiv(m, rows) * triton.cdiv(n, columns), processors),)](
        TensorDescriptor.from_tensor(x, [rows, depth]),
        TensorDescriptor.from_tensor(weight, [columns, depth]),
        bias,
        TensorDescriptor.from_tensor(y, [rows, columns // 2]),
        *(m, n, k, rows, columns, depth),
        num_warps=warps,
        num_stages=stages,
    )
    return y
