"""Load contiguous floats, 16 bytes at a time, and sort them into channels in registers.

Four pixels are twelve floats: three groups of four, which Triton can load as vectors.
"""

import triton
import triton.language as tl
from task import input_t, output_t

QUADS_PER_BLOCK = 256


@triton.jit
def load_four(first: tl.tensor, inside: tl.tensor, QUADS: tl.constexpr) -> tl.tensor:
    floats = tl.load(first[:, None] + tl.arange(0, 4)[None, :], mask=inside[:, None])
    even, odd = tl.split(tl.reshape(floats, (QUADS, 2, 2)))
    f0, f2 = tl.split(even)
    f1, f3 = tl.split(odd)
    return f0, f1, f2, f3


@triton.jit
def luma(red: tl.tensor, green: tl.tensor, blue: tl.tensor) -> tl.tensor:
    return 0.2989 * red + 0.5870 * green + 0.1140 * blue


@triton.jit
def grayscale(x: tl.tensor, y: tl.tensor, quads: int, QUADS: tl.constexpr) -> None:
    quad = tl.program_id(0) * QUADS + tl.arange(0, QUADS)
    inside = quad < quads
    r0, g0, b0, r1 = load_four(x + 12 * quad, inside, QUADS)
    g1, b1, r2, g2 = load_four(x + 12 * quad + 4, inside, QUADS)
    b2, r3, g3, b3 = load_four(x + 12 * quad + 8, inside, QUADS)
    even = tl.join(luma(r0, g0, b0), luma(r2, g2, b2))
    odd = tl.join(luma(r1, g1, b1), luma(r3, g3, b3))
    gray = tl.reshape(tl.join(even, odd), (QUADS, 4))
    tl.store(y + 4 * quad[:, None] + tl.arange(0, 4)[None, :], gray, mask=inside[:, None])


def custom_kernel(data: input_t) -> output_t:
    x, y = data
    quads = y.numel() // 4  # size is even, so there is no remainder
    grayscale[(triton.cdiv(quads, QUADS_PER_BLOCK),)](x, y, quads, QUADS_PER_BLOCK, num_warps=8)
    return y
