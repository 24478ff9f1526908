"""Where each author stands: one version of theirs on each board, and one grade for each task."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from harness.core.model import BoardKey, Run, Verdict
from harness.ranking.boards import Board, Entry, assemble, in_sent_order, standing_runs
from harness.ranking.eligibility import Eligibility
from harness.ranking.history import deciding_run
from harness.task.task import Task


@dataclass(frozen=True)
class Grade:
    author: str
    task: str
    status: str  # ranked, stale, late, withdrawn, missing, unranked, or the verdict of a failure
    run: Run | None  # the run that decided the status
    entry: Entry | None
    submissions: int


def author_boards(runs: Sequence[Run], tasks: Mapping[str, Task], by_latest: bool) -> list[Board]:
    """Boards with each author's fastest or latest version. Versions go by source hash, not by name, so
    sending a source twice gives no second chance of a lucky time."""
    runs = [run for run in runs if not run.other_timing]
    last_sent = {(run.task, run.person, run.source_hash): run.sent_at for run in in_sent_order(runs)}

    def merit(run: Run) -> float:
        if not run.score:
            return -math.inf
        sent = last_sent[run.task, run.person, run.source_hash]
        return sent.timestamp() if by_latest else -run.score.median_us

    chosen: dict[BoardKey, dict[str, Run]] = {}
    for key, versions in standing_runs(runs, lambda run: (run.person, run.source_hash)).items():
        chosen[key] = {run.person: run for run in sorted(versions.values(), key=merit)}
    return assemble(chosen, runs, tasks)


def grades(
    runs: Sequence[Run],
    boards: Iterable[Board],
    eligibility: Eligibility,
    roster: Iterable[tuple[str, str]] = (),
) -> list[Grade]:
    """A grade for every author and task in `runs` or `roster`. An author who is on several of a task's
    boards is graded on the one with the most entries, current boards before stale ones."""
    sent: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in in_sent_order(runs):
        sent[run.person, run.task].append(run)
    places: dict[tuple[str, str], tuple[Board, Entry]] = {}
    for board in sorted(boards, key=lambda board: (board.stale, -len(board.entries))):
        for entry in board.entries:
            places.setdefault((entry.run.person, board.task), (board, entry))

    def grade(author: str, task: str) -> Grade:
        own = sent.get((author, task), [])
        submissions = len({run.sent_at for run in own})
        if place := places.get((author, task)):
            board, entry = place
            return Grade(author, task, "stale" if board.stale else "ranked", entry.run, entry, submissions)
        if not own:
            return Grade(author, task, "missing", None, None, 0)
        run = deciding_run([run for run in own if not eligibility.why_out(run)] or own)
        status = eligibility.why_out(run) or ("unranked" if run.verdict == Verdict.ACCEPTED else run.verdict)
        return Grade(author, task, status, run, None, submissions)

    pairs = {*sent, *roster}
    authors = sorted({author for author, _ in pairs}, key=lambda name: (name.casefold(), name))
    tasks = sorted({task for _, task in pairs})
    return [grade(author, task) for author in authors for task in tasks]
