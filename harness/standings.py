"""A workspace's records and the leaderboard.yaml derived from them, kept in step."""

from collections.abc import Callable

from harness.errors import UsageError
from harness.model import Run
from harness.ranking.boards import Board, build_boards
from harness.sources import Sources
from harness.store import Store
from harness.tasks import Task
from harness.views.leaderboard import leaderboard_yaml
from harness.workspace import Workspace


class Standings:
    def __init__(self, workspace: Workspace, notify: Callable[[str], None]) -> None:
        self._store = Store(workspace.root, notify)
        self._notify = notify
        self.tasks: dict[str, Task] = {}
        # A broken task must not keep the others from being recorded.
        self.broken_tasks: list[UsageError] = []
        for name in workspace.task_names():
            try:
                self.tasks[name] = workspace.task(name)
            except UsageError as error:
                self.broken_tasks.append(error)

    def boards(self) -> list[Board]:
        return build_boards(self._store.runs(), self.tasks)

    def holds(self, task: Task) -> bool:
        return task.name in self.tasks and self.tasks[task.name].folder.samefile(task.folder)

    def last_author(self, task: Task, submission: str) -> str | None:
        runs = (
            run
            for run in reversed(self._store.runs())
            if (run.task, run.submission) == (task.name, submission)
        )
        return next((run.author for run in runs), None)

    def check_writable(self) -> None:
        """Fail before the GPU's time is spent."""
        with self._store.lock():
            pass

    def record(self, run: Run, sources: Sources) -> None:
        with self._store.lock():
            self._store.add(run, sources)
            self._store.write_leaderboard(leaderboard_yaml(self.boards()))

    def refresh(self) -> list[Board]:
        """The boards, with leaderboard.yaml rebuilt if it says anything else."""
        boards = self.boards()
        if not self._store.has_leaderboard(leaderboard_yaml(boards)):
            try:
                with self._store.lock():
                    self._store.write_leaderboard(leaderboard_yaml(self.boards()))
            except OSError as error:
                self._notify(f"leaderboard.yaml is out of date and cannot be rewritten: {error.strerror}")
        return boards
