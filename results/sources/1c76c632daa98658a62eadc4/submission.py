"""Fit the launch to the number of rows: a few are bound by latency, and many by bandwidth.

All three loads go out together, so a row waits for memory once. With few rows, more warps share each one.
With many, the loads carry the cache hint that `harness tune` found fastest on an H200.
"""

# harness: requires sm>=80 or cpu

import triton
import triton.language as tl
from task import input_t, output_t

# By the number of rows that they were tuned for. A policy is "", "evict_first" or "evict_last".
WARPS = {1: 16, 64: 16, 8192: 8}
LOAD_POLICY = {1: "", 64: "", 8192: "evict_last"}
STORE_POLICY = {1: "", 64: "", 8192: ""}
EPSILON = tl.constexpr(1e-6)
# With fewer elements than threads, two warps would hold one, and the later could read it already updated.
LEAST_BLOCK = 1024


@triton.jit
def add_rmsnorm(
    x: tl.tensor,
    residual: tl.tensor,
    weight: tl.tensor,
    y: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
    LOADS: tl.constexpr,
    STORES: tl.constexpr,
) -> None:
    columns = tl.arange(0, BLOCK)
    row, inside = tl.program_id(0).to(tl.int64) * WIDTH + columns, columns < WIDTH
    added = tl.load(x + row, mask=inside, other=0, eviction_policy=LOADS)
    old = tl.load(residual + row, mask=inside, other=0, eviction_policy=LOADS)
    gains = tl.load(weight + columns, mask=inside)
    rounded = added + old
    tl.store(residual + row, rounded, mask=inside, eviction_policy=STORES)
    r = rounded.to(tl.float32)
    factor = tl.rsqrt(tl.sum(r * r) * (1 / WIDTH) + EPSILON)
    tl.store(y + row, r * factor * gains.to(tl.float32), mask=inside, eviction_policy=STORES)


def custom_kernel(data: input_t) -> output_t:
    x, residual, weight, y = data
    rows, width = x.shape
    nearest = min(WARPS, key=lambda tuned: abs(tuned - rows))
    block = max(triton.next_power_of_2(width), LEAST_BLOCK)
    policies = LOAD_POLICY[nearest], STORE_POLICY[nearest]
    add_rmsnorm[(rows,)](x, residual, weight, y, width, block, *policies, num_warps=WARPS[nearest])
    return y
