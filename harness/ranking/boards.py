"""Which runs count, and in what order."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from harness.core.model import BoardKey, CaseResult, Estimate, Run
from harness.ranking import figures
from harness.ranking.ratios import indistinguishable
from harness.task.loading import Task

FileState = Literal["current", "edited", "missing"]  # of an entry's file in submissions/, since it was run
_FILE_MARKS: dict[FileState, list[str]] = {"current": [], "edited": ["edited"], "missing": ["no file"]}


@dataclass(frozen=True)
class Entry:
    rank: int
    run: Run
    score: Estimate
    speedup: float | None  # over the baseline on the same board
    file: FileState = "current"

    @property
    def marks(self) -> list[str]:
        return figures.marks(self.run) + _FILE_MARKS[self.file]


@dataclass(frozen=True)
class Board:
    """The same cases of one task version, on one device model, under one timing method."""

    task: str
    device: str
    task_version: str
    method: str
    left_out: tuple[str, ...]  # the labels of benchmarks that were too large for the card
    stale: bool
    baseline: str | None
    entries: tuple[Entry, ...]

    @property
    def cases(self) -> tuple[CaseResult, ...]:
        """The leader's. Every entry has the same ones."""
        return self.entries[0].run.cases

    def is_for(self, run: Run) -> bool:
        return _moves(run, BoardKey(self.task, self.device, self.task_version, self.method, self.left_out))


def build_boards(
    runs: Iterable[Run], tasks: Mapping[str, Task], file_of: Callable[[Run], FileState] = lambda _: "current"
) -> list[Board]:
    """`runs` is oldest first. A task that is not in `tasks` counts its newest recorded version as current."""
    latest: dict[BoardKey, dict[str, Run]] = defaultdict(dict)
    versions: dict[str, str] = {}
    for run in (run for run in runs if run.counts):
        latest[run.board][run.submission] = run
        versions[run.task] = run.task_version
        for key in () if run.score else latest:
            if _moves(run, key):
                latest[key][run.submission] = run
    versions |= {name: task.version for name, task in tasks.items()}

    run_on_current_version = {
        (key.task, key.device, submission)
        for key, by_submission in latest.items()
        if key.task_version == versions[key.task]
        for submission in by_submission
    }
    boards = []
    for key, by_submission in latest.items():
        stale = key.task_version != versions[key.task]
        baseline = tasks[key.task].baseline if key.task in tasks else None
        entries = tuple(
            replace(entry, file=file_of(entry.run))
            for entry in rank_runs(by_submission.values(), baseline)
            if not (stale and (key.task, key.device, entry.run.submission) in run_on_current_version)
        )
        if entries:
            boards.append(Board(*key, stale, baseline, entries))
    return sorted(boards, key=_display_order)


def _moves(run: Run, board: BoardKey) -> bool:
    """A failure holds whichever cases were left out."""
    return board == (run.board if run.score else run.board._replace(left_out=board.left_out))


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


def _display_order(board: Board) -> tuple[str, bool, bool, str, str, str, tuple[str, ...]]:
    on_cpu = board.entries[0].run.device.kind == "cpu"
    return board.task, board.stale, on_cpu, board.device, board.method, board.task_version, board.left_out
