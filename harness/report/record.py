"""Who led a board, and when: the board's own rules, replayed run by run."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from harness.core.model import Estimate, Run
from harness.ranking.ratios import indistinguishable


@dataclass(frozen=True)
class Step:
    since: datetime
    holder: Run | None  # None while every entry has failed
    reason: str


def record_steps(runs: Iterable[Run]) -> list[Step]:
    """`runs` is one board's, oldest first. A tie leaves the record with its holder."""
    standing: dict[str, tuple[Estimate, Run]] = {}
    steps: list[Step] = []
    holder: Run | None = None
    for run in runs:
        if run.score:
            standing[run.submission] = run.score, run
        elif run.verdict.blames_submission:
            standing.pop(run.submission, None)
        best = min(standing.values(), key=lambda pair: pair[0].median_us, default=None)
        held = standing.get(holder.submission) if holder else None
        if best and held and indistinguishable(best[0], held[0]):
            best = held
        leader = best[1] if best else None
        if leader is not holder:
            steps.append(Step(run.finished, leader, _reason(run, holder, leader)))
            holder = leader
    return steps


def _reason(run: Run, holder: Run | None, leader: Run | None) -> str:
    if holder is None:
        return "first entry"
    if leader is not run:
        return f"{run.submission} {'ran slower' if run.score else 'failed'}"
    if run.submission != holder.submission:
        return f"beat {holder.submission}"
    return "run again" if run.source_hash == holder.source_hash else "new version"
