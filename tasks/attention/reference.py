import torch
from task import input_t, output_t
from torch.nn import functional

HEAD_SIZE = 128
MOST_SCORES = 2**27  # in one call: where torch has no fused kernel, as on a T4, it stores them all


def generate_input(batch: int, heads: int, length: int, seed: int, scores: str = "normal") -> input_t:
    generator = torch.Generator(torch.get_default_device()).manual_seed(seed)
    shape = batch, heads, length, HEAD_SIZE
    q, k, v = (torch.randn(shape, dtype=torch.bfloat16, generator=generator) for _ in range(3))
    if scores == "large":  # many are over 89, whose exponential overflows float32
        q *= 64
    elif scores == "negative":  # all are near -180, whose exponential is 0 in float32
        q += 4
        k -= 4
    return q, k, v, torch.empty_like(q)


def ref_kernel(data: input_t) -> output_t:
    q, k, v, out = data
    length = q.shape[2]
    heads_at_once = max(MOST_SCORES // length**2, 1)
    groups = (each.view(1, -1, length, HEAD_SIZE).split(heads_at_once, 1) for each in (q, k, v, out))
    for queries, keys, values, results in zip(*groups, strict=True):
        results.copy_(functional.scaled_dot_product_attention(queries, keys, values, is_causal=True))
    return out


def least_bytes(batch: int, heads: int, length: int, **_: object) -> int:
    return 2 * 4 * batch * heads * length * HEAD_SIZE


def operations(batch: int, heads: int, length: int, **_: object) -> int:
    """Two products, each with a multiply and an add, over the pairs that the mask leaves."""
    return 4 * batch * heads * HEAD_SIZE * (length * (length + 1) // 2)
