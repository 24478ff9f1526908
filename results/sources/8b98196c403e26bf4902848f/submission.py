"""Walk along the keys with a running softmax, as FlashAttention does, so that no score reaches memory.

Each program has one block of queries. When a row's largest score grows, what it has summed is scaled down.
"""

# harness: requires sm>=80 or cpu

import triton
import triton.language as tl
from task import input_t, output_t

QUERIES, KEYS = 64, 64
WARPS, STAGES = 4, 2
HEAD_SIZE = tl.constexpr(128)
SCALE = tl.constexpr(128**-0.5)


@triton.jit(do_not_specialize=["length"])
def attend(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: int,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    first = tl.program_id(0) * QUERIES
    rows = (first + tl.arange(0, QUERIES))[:, None]
    head = tl.program_id(1).to(tl.int64) * length * HEAD_SIZE + tl.arange(0, HEAD_SIZE)[None, :]
    queries = tl.load(q + head + rows * HEAD_SIZE, mask=rows < length, other=0)
    largest = tl.full((QUERIES,), -float("inf"), tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, HEAD_SIZE), tl.float32)
    for start in range(0, tl.minimum(first + QUERIES, length), KEYS):
        places = start + tl.arange(0, KEYS)
        block, inside = head + places[:, None] * HEAD_SIZE, places[:, None] < length
        scores = tl.dot(queries, tl.load(k + block, mask=inside, other=0).T) * SCALE
        scores = tl.where(places[None, :] <= rows, scores, -float("inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_largest[:, None]), tl.exp(largest - new_largest)
        values = tl.load(v + block, mask=inside, other=0)
        sums = tl.dot(weights.to(tl.bfloat16), values, sums * decay[:, None])
        largest, total = new_largest, total * decay + tl.sum(weights, 1)
    tl.store(out + head + rows * HEAD_SIZE, sums / total[:, None], mask=rows < length)


def custom_kernel(data: input_t) -> output_t:
    q, k, v, out = data
    batch, heads, length, _ = q.shape
    grid = (triton.cdiv(length, QUERIES), batch * heads)
    attend[grid](q, k, v, out, length, QUERIES, KEYS, num_warps=WARPS, num_stages=STAGES)
    return out
