"""Who led a board, and when: the board's own rules, replayed run by run."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from harness.core.model import Estimate, Run
from harness.ranking.boards import in_sent_order
from harness.ranking.ratios import indistinguishable


@dataclass(frozen=True)
class Step:
    since: datetime
    holder: Run | None  # None while every entry has failed
    reason: str


def latest_judgements(runs: Iterable[Run]) -> list[Run]:
    """The runs that put an entry on the board or take it off. A rejudged upload keeps its latest run."""
    counting = (run for run in in_sent_order(runs) if run.counts)
    return in_sent_order({(run.submission, run.source_hash, run.sent_at): run for run in counting}.values())


def record_steps(runs: Iterable[Run]) -> list[Step]:
    """`runs` are the runs of one board, in the order sent. A tie leaves the record with its holder."""
    standing: dict[str, tuple[Estimate, Run]] = {}
    fastest: list[tuple[float, int, Run]] = []  # a heap. A replaced run is dropped on reaching the top
    steps: list[Step] = []
    holder: Run | None = None
    for number, run in enumerate(runs):
        if run.score:
            standing[run.submission] = run.score, run
            heapq.heappush(fastest, (run.score.median_us, number, run))
        elif run.counts:
            standing.pop(run.submission, None)
        best = None
        while fastest and not best:
            candidate = fastest[0][2]
            if (own := standing.get(candidate.submission)) and own[1] is candidate:
                best = own
            else:
                heapq.heappop(fastest)
        held = standing.get(holder.submission) if holder else None
        if best and held and indistinguishable(best[0], held[0]):
            best = held
        leader = best[1] if best else None
        if leader is not holder:
            steps.append(Step(run.sent_at, leader, _reason(run, holder, leader)))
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
