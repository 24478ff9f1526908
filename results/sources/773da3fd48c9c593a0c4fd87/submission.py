"""Write the fused kernel in Triton: a block pointer for each channel, and an autotuned shape."""

# harness: requires triton<3.9  # tl.make_block_ptr is gone from 3.9 on

import triton
import triton.language as tl
from task import input_t, output_t

CONFIGS = [
    triton.Config({"BLOCK": block}, num_warps=warps, num_stages=stages)
    for block, warps in ((512, 4), (512, 8), (1024, 8), (2048, 8))
    for stages in (1, 3)
]


# Keyed on a size class rather than the size, so that the small test cases share one search.
@triton.autotune(CONFIGS, key=["size_class"], cache_results=True)
@triton.jit
def grayscale(x: tl.tensor, y: tl.tensor, pixels: int, size_class: int, BLOCK: tl.constexpr) -> None:
    first = tl.program_id(0) * BLOCK
    reds = tl.make_block_ptr(x, (pixels,), (3,), (first,), (BLOCK,), (0,))
    greens = tl.make_block_ptr(x + 1, (pixels,), (3,), (first,), (BLOCK,), (0,))
    blues = tl.make_block_ptr(x + 2, (pixels,), (3,), (first,), (BLOCK,), (0,))
    grays = tl.make_block_ptr(y, (pixels,), (1,), (first,), (BLOCK,), (0,))
    red = tl.load(reds, boundary_check=(0,))
    green = tl.load(greens, boundary_check=(0,))
    blue = tl.load(blues, boundary_check=(0,))
    tl.store(grays, 0.2989 * red + 0.5870 * green + 0.1140 * blue, boundary_check=(0,))


def custom_kernel(data: input_t) -> output_t:
    x, y = data
    pixels = y.numel()
    size_class = max(pixels.bit_length(), 22)
    grayscale[lambda config: (triton.cdiv(pixels, config["BLOCK"]),)](x, y, pixels, size_class)
    return y
