"""A program together with a way to draw its data, and the helpers that make words."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from task import Program

Data = tuple[torch.Tensor, torch.Tensor, torch.Tensor]  # alike, per_lane, band


class Workload(NamedTuple):
    program: Program
    draw: Callable[[int], Data]  # from a call's seed, on torch's default device


def pack(words: Sequence[int], limbs: int) -> torch.Tensor:
    """Python's integers, wrapped, as [word, limb]."""
    raw = b"".join((word % 2 ** (64 * limbs)).to_bytes(8 * limbs, "little") for word in words)
    return torch.tensor(np.frombuffer(raw, dtype="<i8").reshape(len(words), limbs))


def pack_lanes(lanes: Sequence[Sequence[int]], limbs: int) -> torch.Tensor:
    """Each lane's words, as [word, limb, lane]."""
    flat = pack([word for lane in lanes for word in lane], limbs)
    return flat.view(len(lanes), -1, limbs).permute(1, 2, 0).contiguous()


def hard_word(rng: random.Random, bits: int) -> int:
    """Mostly a value at which a carry, a borrow or a sign goes wrong."""
    edge = 1 << rng.choice([rng.randrange(bits), rng.randrange(31, bits, 32), rng.randrange(0, bits, 32)])
    anything = rng.getrandbits(rng.choice([3, bits, rng.randint(1, bits)]))
    return rng.choice([1, -1]) * rng.choice([edge, edge - 1, edge + 1, anything, anything, 1 << (bits - 1)])


def hard_factors(rng: random.Random, bits: int) -> tuple[int, int]:
    """Two words whose product is just inside a word's range, or just outside."""
    size = rng.randrange(bits)
    first = rng.choice([1 << size, (2 << size) - 1, rng.getrandbits(size) | 1 << size])
    limit = 1 << rng.choice([bits - 1, bits - 1, bits - 2, bits])
    second = limit // first + rng.choice([-1, 0, 0, 1])
    return rng.choice([1, -1]) * first, rng.choice([1, -1]) * second
