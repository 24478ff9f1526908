"""A call's seed. It is one number, so that one `--seed` reproduces the call. From the low bits up it holds:

- the generator's `seed`, which is new for every call;
- in a task with `case_seed`, that seed, which stays the same for all of a submission's calls of one case;
- a salt, which judge/random_streams.py mixes into every random generator that the task seeds. The
  generator's seeds alone are few enough to try them all. A salt of 0 changes nothing.
"""

import random
from collections.abc import Iterator
from typing import NamedTuple

SEED_BITS = 31  # every common generator takes this many
SECRET_BITS = 53  # the generator's seed and the salt together. A JSON reader's double holds this many
LARGEST_SEED = 2 ** (SECRET_BITS + SEED_BITS) - 1


class SeedParts(NamedTuple):
    own: int
    case_seed: int = 0
    salt: int = 0


class SeedLayout(NamedTuple):
    """A task's way to pack the parts into one number."""

    own_bits: int
    has_case_seed: bool

    def split(self, seed: int) -> SeedParts:
        rest, own = divmod(seed, 1 << self.own_bits)
        salt, case_seed = divmod(rest, 1 << self._case_bits)
        return SeedParts(own, case_seed, salt)

    def join(self, parts: SeedParts) -> int:
        return (parts.salt << self._case_bits | parts.case_seed) << self.own_bits | parts.own

    def secret(self) -> int:
        source = random.SystemRandom()
        return self.sibling(self.join(SeedParts(0, source.getrandbits(self._case_bits), salt=1)), source)

    def sibling(self, seed: int, source: random.Random) -> int:
        """A new seed for another call of the same case, with the same case_seed."""
        _, case_seed, salt = self.split(seed)
        salt = salt and source.randrange(1, 1 << (SECRET_BITS - self.own_bits))
        return self.join(SeedParts(source.getrandbits(self.own_bits), case_seed, salt))

    @property
    def _case_bits(self) -> int:
        return SEED_BITS * self.has_case_seed


def draw_seeds(first: int | None, layout: SeedLayout) -> Iterator[int]:
    """Yield seeds whose `own` part never repeats. Odd and even alternate, as that bit chooses the poison.

    They are otherwise secret and unrelated, unless a failure is being reproduced from `first`.
    """
    source = random.SystemRandom() if first is None else random.Random(first)
    seed = layout.secret() if first is None else first
    parity = seed & 1
    used: set[int] = set()
    while len(used) < 2**layout.own_bits:
        if (own := layout.split(seed).own) not in used:
            used.add(own)
            yield seed
        seed = layout.sibling(seed, source) & ~1 | (parity ^ len(used)) & 1
