"""A call's seed. It is one number, so that one `--seed` reproduces the call.

The low bits are new for every call. In a task with `case_seed`, the bits above them stay the same for
all of one submission's calls of one case.
"""

import random
from collections.abc import Iterator

SEED_BITS = 31  # every common generator takes this many
LARGEST_SEED = 2 ** (2 * SEED_BITS) - 1


def secret_seed(bits: int, with_case_seed: bool) -> int:
    source = random.SystemRandom()
    return source.getrandbits(SEED_BITS * with_case_seed) << SEED_BITS | source.getrandbits(bits)


def draw_seeds(first: int | None, bits: int, with_case_seed: bool) -> Iterator[int]:
    """Never the same twice, and odd and even in turn, since that bit chooses the out-buffers' poison.

    They are otherwise secret and unrelated, unless a failure is being reproduced from `first`.
    """
    source = random.SystemRandom() if first is None else random.Random(first)
    seed = secret_seed(bits, with_case_seed) if first is None else first
    parity = seed & 1
    used: set[int] = set()
    while len(used) < 2**bits:
        if seed not in used:
            used.add(seed)
            yield seed
        seed = sibling_seed(seed, bits, source) & ~1 | (parity ^ len(used)) & 1


def sibling_seed(seed: int, bits: int, source: random.Random) -> int:
    """For another call of the same case."""
    return seed >> SEED_BITS << SEED_BITS | source.getrandbits(bits)


def split_seed(seed: int) -> tuple[int, int]:
    """The case's seed and the call's own."""
    return divmod(seed, 1 << SEED_BITS)
