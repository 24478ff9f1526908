"""How two texts differ, as a unified diff from difflib, with a limit on the work."""

from collections import Counter
from dataclasses import dataclass
from difflib import Match, SequenceMatcher

CONTEXT = 3  # unchanged lines on each side of a change
# difflib's time can grow with the cube of the line count, so a limit on size would not bound it.
MAX_COMPARISONS = 5_000_000
LINE_COST = 3  # visiting a line takes difflib about as long as this many comparisons


class DiffTooCostly(Exception):
    """The diff would need more line comparisons than its budget has left."""


@dataclass
class Budget:
    """The line comparisons that are left. Several diffs may share a budget."""

    left: int = MAX_COMPARISONS


class _LimitedMatcher(SequenceMatcher[str]):
    """Charges each of difflib's searches to the budget before it runs."""

    def __init__(self, old: list[str], new: list[str], budget: Budget) -> None:
        # autojunk ignores frequent lines, and unrolled code has no others.
        super().__init__(None, old, new, autojunk=False)
        copies = Counter(new)
        self._costs, self._budget = [LINE_COST + copies[line] for line in old], budget

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        if (cost := sum(self._costs[alo:ahi])) > self._budget.left:
            raise DiffTooCostly
        self._budget.left -= cost
        return super().find_longest_match(alo, ahi, blo, bhi)


def unified_diff(old: list[str], new: list[str], budget: Budget | None = None) -> list[str]:
    """The diff's lines, without the two that name the files. Raises DiffTooCostly past the budget."""
    lines = []
    for hunk in _LimitedMatcher(old, new, budget or Budget()).get_grouped_opcodes(CONTEXT):
        (_, old_first, _, new_first, _), (_, _, old_last, _, new_last) = hunk[0], hunk[-1]
        lines.append(f"@@ -{_range(old_first, old_last)} +{_range(new_first, new_last)} @@")
        for tag, old_start, old_end, new_start, new_end in hunk:
            if tag == "equal":
                lines += [" " + line for line in old[old_start:old_end]]
            else:
                lines += ["-" + line for line in old[old_start:old_end]]
                lines += ["+" + line for line in new[new_start:new_end]]
    return lines


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
