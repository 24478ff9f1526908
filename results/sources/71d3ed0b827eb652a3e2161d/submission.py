"""Take out of the loop whatever keeps the tensor cores waiting.

TMA does the addressing and the ragged edge, only blocks on the diagonal are masked, and a weight costs one
multiply-add and one exp2. The longest blocks start first, so that short ones fill the end of the run.
"""

# harness: requires sm>=90,<120  # later cards have too little shared memory for these tiles

import triton
import triton.language as tl
from task import input_t, output_t
from triton.tools.tensor_descriptor import TensorDescriptor

# Queries, keys, warps and stages, by the length that they are meant for.
TILE = {1024: (64, 64, 4, 3), 8192: (128, 128, 8, 3)}
# Heads whose blocks are sorted by length together. Their keys and values should fit in L2.
GROUP = {1024: 32, 8192: 4}
HEAD_SIZE = tl.constexpr(128)
SCALE = tl.constexpr(128**-0.5 * 1.4426950409)  # with log2(e), for exp2


@triton.jit
def head_and_block(heads: int, blocks: tl.tensor, group: int) -> tl.tensor:
    """Programs go through one group of heads after another, from its last blocks to its first."""
    in_group = group * blocks
    first, place = tl.program_id(0) // in_group * group, tl.program_id(0) % in_group
    members = tl.minimum(heads - first, group)
    return first + place % members, blocks - 1 - place // members


@triton.jit(do_not_specialize=["heads", "length", "group"])
def attend(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    heads: int,
    length: int,
    group: int,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
) -> None:
    head, block = head_and_block(heads, tl.cdiv(length, QUERIES), group)
    first = block * QUERIES
    queries = q.load([head, first, 0]).reshape(QUERIES, HEAD_SIZE)
    largest = tl.full((QUERIES,), -float("inf"), tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, HEAD_SIZE), tl.float32)
    for start in range(0, tl.minimum(first + QUERIES, length), KEYS):
        scores = tl.dot(queries, k.load([head, start, 0]).reshape(KEYS, HEAD_SIZE).T)
        # A second loop for the diagonal would have to fill the pipeline of loads again.
        if start + KEYS > first:
            seen = tl.arange(0, KEYS)[None, :] <= (first - start + tl.arange(0, QUERIES))[:, None]
            scores = tl.where(seen, scores, -float("inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 1) * SCALE)
        weights, decay = tl.exp2(scores * SCALE - new_largest[:, None]), tl.exp2(largest - new_largest)
        largest, total = new_largest, total * decay + tl.sum(weights, 1)
        values = v.load([head, start, 0]).reshape(KEYS, HEAD_SIZE)
        sums = tl.dot(weights.to(tl.bfloat16), values, sums * decay[:, None])
    results = (sums * (1 / total)[:, None]).to(tl.bfloat16)
    out.store([head, first, 0], results.reshape(1, QUERIES, HEAD_SIZE))


def custom_kernel(data: input_t) -> output_t:
    q, k, v, out = data
    heads, length = q.shape[0] * q.shape[1], q.shape[2]
    nearest = min(TILE, key=lambda tuned: abs(tuned - length))
    queries, keys, warps, stages = TILE[nearest]
    descriptors = (
        TensorDescriptor.from_tensor(tensor.view(heads, length, -1), [1, rows, HEAD_SIZE.value])
        for tensor, rows in ((q, queries), (k, keys), (v, keys), (out, queries))
    )
    attend[(heads * triton.cdiv(length, queries),)](
        *descriptors, heads, length, GROUP[nearest], queries, keys, num_warps=warps, num_stages=stages
    )
    return out
