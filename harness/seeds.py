"""A call's seed. It is one number, so that one `--seed` reproduces the call.

The low bits are new for every call. In a task with `case_seed`, the bits above them stay the same for
all of one submission's calls of one case.
"""

import random
from collections.abc import Iterator

SEED_BITS = 31  # every common generator takes this many
LARGEST_SEED = 2 ** (2 * SEED_BITS) - 1


def draw_seeds(first: int | None, with_case_seed: bool) -> Iterator[int]:
    """Secret and unrelated, unless a failure is being reproduced from `first`."""
    source = random.SystemRandom() if first is None else random.Random(first)
    if first is None:
        first = source.getrandbits(2 * SEED_BITS if with_case_seed else SEED_BITS)
    yield first
    while True:
        yield sibling_seed(first, source)


def sibling_seed(seed: int, source: random.Random) -> int:
    """For another call of the same case."""
    return seed >> SEED_BITS << SEED_BITS | source.getrandbits(SEED_BITS)


def split_seed(seed: int) -> tuple[int, int]:
    """The case's seed and the call's own."""
    return divmod(seed, 1 << SEED_BITS)
