"""Which runs count, and in what order."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from harness.core.model import Estimate, Run
from harness.ranking.ratios import indistinguishable
from harness.task.loading import Task


@dataclass(frozen=True)
class Entry:
    rank: int
    run: Run
    score: Estimate
    speedup: float | None  # over the baseline on the same board


@dataclass(frozen=True)
class Board:
    """One task version on one device model under one timing method."""

    task: str
    device: str
    task_version: str
    method: str
    stale: bool
    baseline: str | None
    entries: tuple[Entry, ...]

    def is_for(self, run: Run) -> bool:
        return (self.task, self.device, self.task_version, self.method) == run.board


def build_boards(runs: Iterable[Run], tasks: Mapping[str, Task]) -> list[Board]:
    """`runs` is oldest first. A task that is not in `tasks` counts its newest recorded version as current."""
    latest: dict[tuple[str, str, str, str], dict[str, Run]] = defaultdict(dict)
    versions: dict[str, str] = {}
    for run in runs:
        if run.counts:
            latest[run.board][run.submission] = run
            versions[run.task] = run.task_version
    versions |= {name: task.version for name, task in tasks.items()}

    run_on_current_version = {
        (task, device, submission)
        for (task, device, version, _), by_submission in latest.items()
        if version == versions[task]
        for submission in by_submission
    }
    boards = []
    for (task, device, version, method), by_submission in latest.items():
        stale = version != versions[task]
        baseline = tasks[task].baseline if task in tasks else None
        entries = rank_runs(by_submission.values(), baseline)
        if stale:
            entries = [e for e in entries if (task, device, e.run.submission) not in run_on_current_version]
        if entries:
            boards.append(Board(task, device, version, method, stale, baseline, tuple(entries)))
    return sorted(boards, key=_display_order)


def rank_runs(runs: Iterable[Run], baseline: str | None) -> list[Entry]:
    """Going down, an entry shares the rank of its group's leader when the two cannot be told apart."""
    scored = [(run, run.score) for run in runs if run.score]
    scored.sort(key=lambda pair: (pair[1].median_us, pair[0].submission))
    baseline_us = next((score.median_us for run, score in scored if run.submission == baseline), None)
    entries: list[Entry] = []
    rank = 1
    for place, (run, score) in enumerate(scored, 1):
        if not indistinguishable(scored[rank - 1][1], score):
            rank = place
        entries.append(Entry(rank, run, score, baseline_us and baseline_us / score.median_us))
    return entries


def _display_order(board: Board) -> tuple[str, bool, bool, str, str, str]:
    on_cpu = board.entries[0].run.device.kind == "cpu"
    return board.task, board.stale, on_cpu, board.device, board.method, board.task_version
