"""Which of a task's seeds get a call's secret mixed in. random_streams.py does the mixing."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from harness.judge import random_streams
from harness.task.seeds import SeedLayout, SeedParts

# A draw with this seed shows which values the task passes to `manual_seed` and its kin. Any that it passes
# again under another seed is fixed, such as the seed of a model's weights, and is never salted.
PLAIN_SEED = 1

Generate = Callable[[int, random_streams.Mixer | None], Any]  # one case's generate_input, given a whole seed


class Salting:
    """Draws one case's inputs, and remembers which of the task's seeds must be left unsalted."""

    def __init__(self, layout: SeedLayout) -> None:
        self._layout = layout
        self._case_seed: int | None = None
        self._fixed = set[str]()  # the seeding arguments under PLAIN_SEED and that case_seed

    def draw(self, generate: Generate, seed: int) -> Any:
        parts = self._layout.split(seed)
        if parts == (plain := SeedParts(PLAIN_SEED, parts.case_seed)):
            # Under the same case_seed the set only grows, since a task may seed once and keep the result.
            if self._case_seed != parts.case_seed:
                self._case_seed, self._fixed = parts.case_seed, set()
            return generate(seed, random_streams.noting(self._fixed))
        if parts.salt:
            if self._case_seed != parts.case_seed:
                self.draw(generate, self._layout.join(plain))
            salted = set[str]()
            data = generate(seed, random_streams.salting(seed, self._fixed, salted))
            # If the input holds the seed, the kernel must draw the same values from it: do not salt.
            if salted.isdisjoint(map(repr, _integers_in(data))):
                return data
            del data
        return generate(seed, None)


def _integers_in(tree: Any) -> Iterator[int]:
    if isinstance(tree, tuple | list | dict):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from _integers_in(item)
    elif isinstance(tree, int):
        yield tree
    elif isinstance(tree, torch.Tensor) and tree.dtype in (torch.int32, torch.int64) and tree.numel() == 1:
        yield int(tree)
