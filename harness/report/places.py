"""A board with cached look-ups, so that rendering a row does not search the whole board."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from harness.ranking.boards import Board, Entry

ALL_PAIRS_UP_TO = 8  # entries, which make 28 pages


@dataclass(frozen=True)
class ShownBoard(Board):
    @classmethod
    def of(cls, board: Board) -> "ShownBoard":
        return cls(**vars(board))

    @cached_property
    def shared_ranks(self) -> set[int]:
        return {rank for rank, many in Counter(entry.rank for entry in self.entries).items() if many > 1}

    @cached_property
    def least_us(self) -> float:
        return min(entry.score.low_us for entry in self.entries)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {entry.run.submission: position for position, entry in enumerate(self.entries)}

    def marks_down_to(self, most: int | None) -> set[str]:
        return {mark for entry in self.entries[:most] for mark in entry.marks}

    def entry_of(self, submission: str) -> Entry | None:
        return self.entries[self._positions[submission]] if submission in self._positions else None

    def pairs_of(self, entry: Entry) -> list[tuple[Entry, Entry]]:
        """The entry's pairs that have a page, as (lower, upper). Any pair with the leader comes first."""
        own, size = self._positions[entry.run.submission], len(self.entries)
        others = {0, self._positions.get(self.baseline or "", 0), max(own - 1, 0), min(own + 1, size - 1)}
        chosen = () if self.stale else range(size) if size <= ALL_PAIRS_UP_TO else sorted(others)
        return [(self.entries[max(own, n)], self.entries[min(own, n)]) for n in chosen if n != own]
