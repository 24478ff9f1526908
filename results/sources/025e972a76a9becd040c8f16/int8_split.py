"""Do the product on the int8 tensor cores, which are thirty times as fast (Ozaki scheme II).

1. Scale each row of A and column of B to a length of 2^50.7, and round. Their products are then integers
   under 2^101.5.
2. Multiply those exactly, modulo each of 13 small coprime numbers: 13 int8 products.
3. Join the residues by the Chinese remainder theorem, and scale back.

Only step 1 loses much, and the tolerance grows with |A||B|. If two vectors of magnitudes each lie within some
angle of (1, 1, ..., 1), they lie within the two angles' sum of each other. That bounds |A||B| from below, and
so proves for each element that the loss is allowed. A tile that fails the proof is redone slowly in float64,
as happens when a few large values stand out.
"""

# harness: requires sm>=80 or cpu

import math
from fractions import Fraction
from functools import cache
from typing import Any

import torch
import triton
import triton.language as tl
from task import input_t, output_t
from triton.tools.tensor_descriptor import TensorDescriptor

MODULI = (256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211)  # their product is 2^102.5
PLANES = tl.constexpr(len(MODULI))
LENGTH = tl.constexpr(1.625 * 2**50)
ROUNDER = tl.constexpr(1.5 * 2**52)  # adding it leaves the nearest integer in the low bits
TILE_M, TILE_N, TILE_K = tl.constexpr(128), tl.constexpr(256), tl.constexpr(128)
BAND = tl.constexpr(16)  # rows of tiles that run together, and so share B in L2
PADDING = 256  # the int8 operands are padded with zeros to whole tiles
DEPTHS = range(512, 2**16)  # a smaller k leaves no room in the tolerance, and a larger overflows int32


@cache
def constants(device: torch.device) -> torch.Tensor:
    """For each modulus: itself, its inverse, and its weight in the theorem over the product, in two parts."""
    product, rows = math.prod(MODULI), []
    for modulus in MODULI:
        weight = Fraction(pow(product // modulus, -1, modulus), modulus)
        high = Fraction(round(weight * 2**40), 2**40)  # short enough to be summed without rounding
        rows.append([modulus, 1 / modulus, float(high), float(weight - high)])
    return torch.tensor([*rows, [float(product), 0, 0, 0]], dtype=torch.float64, device=device)


@triton.jit
def measure(
    x: tl.tensor,
    strides: tl.tuple,
    count: int,
    k: int,
    measures: tl.tuple,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """Each row's scale, and the cosine and sine of its magnitudes' angle from (1, 1, ..., 1)."""
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS)).to(tl.int64)
    squares = tl.zeros((ROWS, DEPTH), tl.float64)
    magnitudes = tl.zeros((ROWS, DEPTH), tl.float64)
    for start in range(0, k, DEPTH):
        inner = (start + tl.arange(0, DEPTH)).to(tl.int64)[None, :]
        inside = (rows[:, None] < count) & (inner < k)
        values = tl.load(x + rows[:, None] * strides[0] + inner * strides[1], mask=inside, other=0)
        squares += values * values
        magnitudes += tl.abs(values)
    square = tl.sum(squares, 1)
    exponent = (square.to(tl.int64, bitcast=True) >> 52) - 1023
    usable = tl.abs(exponent) < 800  # not zero, infinite, NaN, or near enough to those to lose bits
    square = tl.where(usable, square, 1)
    cosine = tl.where(usable, tl.sum(magnitudes, 1) / tl.sqrt(square * k), 0)
    tl.store(measures[0] + rows, 1 / tl.sqrt(square) * LENGTH)
    tl.store(measures[1] + rows, cosine)
    tl.store(measures[2] + rows, tl.sqrt(1 - cosine * cosine + 2.0**-30))  # more than the sums' rounding


@triton.jit
def split(
    x: tl.tensor,
    strides: tl.tuple,
    count: int,
    k: int,
    scales: tl.tensor,
    planes: tl.tensor,
    table: tl.tensor,
    ROWS: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    rows = (tl.program_id(1) * ROWS + tl.arange(0, ROWS)).to(tl.int64)[:, None]
    inner = (tl.program_id(0) * DEPTH + tl.arange(0, DEPTH)).to(tl.int64)[None, :]
    values = tl.load(x + rows * strides[0] + inner * strides[1], mask=(rows < count) & (inner < k), other=0)
    values *= tl.load(scales + rows)
    integers = (values + ROUNDER) - ROUNDER
    padded_k = tl.num_programs(0).to(tl.int64) * DEPTH
    to, plane_size = planes + rows * padded_k + inner, tl.num_programs(1) * ROWS * padded_k
    for plane in range(PLANES):
        quotients = (integers * tl.load(table + 4 * plane + 1) + ROUNDER) - ROUNDER
        residues = integers - quotients * tl.load(table + 4 * plane)
        tl.store(to + plane * plane_size, (residues + ROUNDER).to(tl.int64, bitcast=True).to(tl.int8))


@triton.jit
def multiply(
    a_planes: tl.tensor_descriptor,
    b_planes: tl.tensor_descriptor,
    products: tl.tensor_descriptor,
    table: tl.tensor,
    tiles_down: int,
    tiles_across: int,
    padded_k: int,
) -> None:
    """One tile of one plane's product, cut down to a byte. The planes are stacked along the rows."""
    plane, tile = tl.program_id(1), tl.program_id(0)
    band_top = tile // (BAND * tiles_across) * BAND
    height = tl.minimum(tiles_down - band_top, BAND)
    tile %= BAND * tiles_across
    top = (plane * tiles_down + band_top + tile % height) * TILE_M
    left = tile // height * TILE_N
    sums = tl.zeros((TILE_M, TILE_N), tl.int32)
    for start in range(0, padded_k, TILE_K):
        b_slice = b_planes.load([plane * tiles_across * TILE_N + left, start])
        sums = tl.dot(a_planes.load([top, start]), b_slice.T, sums, out_dtype=tl.int32)

    modulus = tl.load(table + 4 * plane).to(tl.uint32)
    positive = sums.to(tl.uint32) + (modulus << 23)
    # The quotient is at most one too small, and the minimum of two unsigned numbers mends that.
    rest = positive - modulus * tl.umulhi(positive, (tl.load(table + 4 * plane + 1) * 2**32).to(tl.uint32))
    products.store([top, left], tl.minimum(rest, rest - modulus).to(tl.uint8))


@triton.jit
def join(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    strides: tl.tuple,
    m: int,
    n: int,
    k: int,
    alpha: tl.float64,
    beta: tl.float64,
    products: tl.tensor,
    table: tl.tensor,
    a_measures: tl.tuple,
    b_measures: tl.tuple,
    allowed: tl.float64,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    a_row, a_column, b_row, b_column, c_row, c_column = strides
    rows = (tl.program_id(1) * ROWS + tl.arange(0, ROWS)).to(tl.int64)[:, None]
    columns = (tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)).to(tl.int64)[None, :]
    inside = (rows < m) & (columns < n)
    padded_n = tl.num_programs(0).to(tl.int64) * COLUMNS
    at, plane_size = products + rows * padded_n + columns, tl.num_programs(1) * ROWS * padded_n

    # The result over the moduli's product is the fractional part of a weighted sum of the residues.
    high = tl.zeros((ROWS, COLUMNS), tl.float64)
    low = tl.zeros((ROWS, COLUMNS), tl.float64)
    for plane in tl.static_range(PLANES):
        residues = tl.load(at + plane * plane_size).to(tl.float64)
        high += residues * tl.load(table + 4 * plane + 2)
        low += residues * tl.load(table + 4 * plane + 3)
    fraction = (high - ((high + ROUNDER) - ROUNDER)) + low
    unscale = (1 / tl.load(a_measures[0] + rows)) * (1 / tl.load(b_measures[0] + columns))
    sums = fraction * tl.load(table + 4 * PLANES) * unscale

    # Rounding moved each scaled value by at most a half, so the loss goes with the sums of magnitudes.
    a_cosine, b_cosine = tl.load(a_measures[1] + rows), tl.load(b_measures[1] + columns)
    sines = tl.load(a_measures[2] + rows) * tl.load(b_measures[2] + columns)
    proven = a_cosine + b_cosine <= allowed * (a_cosine * b_cosine - sines)
    if tl.max((inside & ~proven).to(tl.int32)) != 0:
        sums = tl.zeros((ROWS, COLUMNS), tl.float64)
        for inner in range(k):
            a_values = tl.load(a + rows * a_row + inner * a_column, mask=rows < m, other=0)
            sums += a_values * tl.load(b + inner * b_row + columns * b_column, mask=columns < n, other=0)

    results = c + rows * c_row + columns * c_column
    old = tl.load(results, mask=inside & (beta != 0), other=0)
    tl.store(results, sums * alpha + old * beta, mask=inside)


def to_planes(x: torch.Tensor) -> tuple[torch.Tensor, tuple[torch.Tensor, ...]]:
    count, k = x.shape
    padded_count, padded_k = (triton.cdiv(length, PADDING) * PADDING for length in x.shape)
    measures = x.new_empty(3, padded_count).unbind()
    planes = x.new_empty(len(MODULI), padded_count, padded_k, dtype=torch.int8)
    rows, depth = (2, 1024) if x.stride(1) == 1 else (16, 256)  # long along the axis that is contiguous
    measure[(padded_count // rows,)](x, x.stride(), count, k, measures, rows, depth, num_warps=8)
    grid = (padded_k // 128, padded_count // 16)
    split[grid](x, x.stride(), count, k, measures[0], planes, constants(x.device), 16, 128, num_warps=4)
    return planes, measures


def tiled(planes: torch.Tensor, rows: tl.constexpr, columns: tl.constexpr) -> TensorDescriptor:
    return TensorDescriptor.from_tensor(planes.flatten(end_dim=1), [rows.value, columns.value])


def stages(device: torch.device) -> int:
    """Each holds a slice of both operands in shared memory. An H100 has room for four, a GeForce two."""
    if device.type == "cpu":
        return 1
    card: Any = torch.cuda.get_device_properties(device)  # torch's stubs lack the attribute
    room: int = card.shared_memory_per_block_optin
    return min(room // int(((TILE_M + TILE_N) * TILE_K).value), 4)


def custom_kernel(data: input_t) -> output_t:
    a, b, c, alpha, beta = data
    (m, n), k = c.shape, a.shape[1]
    if k not in DEPTHS:
        return c.addmm_(a, b, alpha=alpha, beta=beta)

    a_planes, a_measures = to_planes(a)
    b_planes, b_measures = to_planes(b.T)
    planes, padded_m, padded_k = a_planes.shape
    products = c.new_empty(planes, padded_m, b_planes.shape[1], dtype=torch.uint8)
    tiles = (padded_m // TILE_M.value, products.shape[2] // TILE_N.value)
    operands = (
        tiled(a_planes, TILE_M, TILE_K),
        tiled(b_planes, TILE_N, TILE_K),
        tiled(products, TILE_M, TILE_N),
    )
    table = constants(c.device)
    multiply[math.prod(tiles), planes](
        *operands, table, *tiles, padded_k, num_warps=8, num_stages=stages(c.device)
    )

    # Half of the tolerance is left to the reference, and sixteen roundings to the scaling and the joining.
    allowed = (k + 2 - 16) * 2.0**-53 * LENGTH.value / (0.5 * math.sqrt(k))
    matrices = (a, b, c, (*a.stride(), *b.stride(), *c.stride()), m, n, k, alpha, beta)
    grid = (products.shape[2] // 256, padded_m // 4)
    join[grid](*matrices, products, table, a_measures, b_measures, allowed, 4, 256)
    return c
