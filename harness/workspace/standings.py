"""A workspace's records and the leaderboard.yaml derived from them, kept in step."""

from collections.abc import Callable

from harness.core.errors import UsageError
from harness.core.model import Run
from harness.core.sources import Sources
from harness.ranking.boards import Board, FileState, build_boards
from harness.submission.files import load_submission
from harness.task.loading import Task
from harness.workspace.folder import Workspace
from harness.workspace.leaderboard import leaderboard_yaml
from harness.workspace.store import Store


class Standings:
    def __init__(self, workspace: Workspace, notify: Callable[[str], None]) -> None:
        self.store = Store(workspace.root, notify)
        self._notify = notify
        self._workspace = workspace
        self.broken_tasks: list[UsageError] = []

    def boards(self) -> list[Board]:
        """The tasks are read each time, since one may be edited during a long evaluation."""
        tasks: dict[str, Task] = {}
        self.broken_tasks = []
        for name in self._workspace.task_names():
            try:
                tasks[name] = self._workspace.task(name)
            except UsageError as error:  # it must not keep the others from being recorded
                self.broken_tasks.append(error)
        return build_boards(self.store.runs(), tasks, self._file_of)

    def _file_of(self, run: Run) -> FileState:
        path = self._workspace.submission_named(run.task, run.submission)
        if path is None:
            return "missing"
        return "current" if load_submission(path).source_hash == run.source_hash else "edited"

    def of_task(self, boards: list[Board], task: str | None) -> list[Board]:
        """All of them if no task is named."""
        chosen = [board for board in boards if task in (None, board.task)]
        if task and not chosen:
            self._workspace.task(task)  # a misspelt name is an error, not an empty board
        return chosen

    def runs_by_submission(self) -> dict[tuple[str, str], list[Run]]:
        """By task and name, oldest first."""
        grouped: dict[tuple[str, str], list[Run]] = {}
        for run in self.store.runs():
            grouped.setdefault((run.task, run.submission), []).append(run)
        return grouped

    def record(self, run: Run, sources: Sources) -> None:
        with self.store.lock():
            was_ranked = run.counts and not run.score and _is_on(self.boards(), run)
            self.store.add(run, sources)
            self.store.write_leaderboard(leaderboard_yaml(self.boards()))
        if was_ranked:
            self._notify(f"{run.task}/{run.submission} is off the board until it passes a ranked run again")

    def refresh(self) -> list[Board]:
        """The boards, with leaderboard.yaml rebuilt if it says anything else."""
        boards = self.boards()
        written = self.store.leaderboard()
        if (boards or written) and written != leaderboard_yaml(boards):
            try:
                with self.store.lock():
                    self.store.write_leaderboard(leaderboard_yaml(self.boards()))
            except OSError as error:
                self._notify(f"leaderboard.yaml is out of date and cannot be rewritten: {error.strerror}")
        return boards


def _is_on(boards: list[Board], run: Run) -> bool:
    entries = (entry for board in boards if board.is_for(run) for entry in board.entries)
    return any(entry.run.submission == run.submission for entry in entries)
