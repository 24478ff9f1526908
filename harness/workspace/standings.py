"""A workspace's boards, grades and leaderboard.yaml, each built from the records when it is asked for."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from harness.core.errors import UsageError
from harness.core.files import tree_state
from harness.core.model import Run
from harness.ranking.authors import Grade, author_boards, grades
from harness.ranking.boards import Board, Entry, FileState, build_boards
from harness.ranking.eligibility import Eligibility
from harness.submission.files import load_submission
from harness.task.task import Task
from harness.workspace.entering import Entries
from harness.workspace.folder import Workspace
from harness.workspace.leaderboard import leaderboard_yaml
from harness.workspace.store import Store


class Standings:
    """Tasks and rules are read each time, since they may be edited during a long evaluation."""

    def __init__(self, workspace: Workspace, notify: Callable[[str], None]) -> None:
        self.store = Store(workspace.root, notify)
        self.entries = Entries(workspace, self.store)
        self._notify = notify
        self.workspace = workspace
        self.broken_tasks: list[UsageError] = []
        self._hashes: dict[tuple[str, str], tuple[object, str]] = {}  # each with the state of its files

    def tasks(self) -> dict[str, Task]:
        tasks, broken = {}, []
        for name in self.workspace.task_names():
            try:
                tasks[name] = self.workspace.task(name)
            except UsageError as error:  # one broken task must not block the others' records
                broken.append(error)
        self.broken_tasks = broken
        return tasks

    def eligibility(self) -> Eligibility:
        return self._eligibility(self.tasks())

    def boards(self) -> list[Board]:
        return self._with_files(build_boards(*self._entered()))

    def by_author(self, boards: list[Board]) -> list[Board]:
        """Speed-ups are over the baselines of `boards`, which have every entry."""
        baselines_us = {board.key: board.baseline_us for board in boards}
        chosen = author_boards(*self._entered(), by_latest=self.workspace.competition().counts == "latest")
        return self._with_files([board.over_baseline(baselines_us.get(board.key)) for board in chosen])

    def grades(self, roster: Iterable[tuple[str, str]] = ()) -> list[Grade]:
        return grades(self.store.runs(), self.by_author(self.boards()), self.eligibility(), roster)

    def of_task(self, boards: list[Board], task: str | None) -> list[Board]:
        """The task's boards, or all boards if no task is named."""
        chosen = [board for board in boards if task in (None, board.task)]
        if task and not chosen:
            self.workspace.task(task)  # a misspelt name is an error, not an empty board
        return chosen

    def notes_on(self, run: Run) -> list[str]:
        """What the author of a run that was just recorded should be told of its place on the board."""
        eligibility = self._eligibility(tasks := self.tasks())
        notes = [eligibility.note(run)]
        if run.counts and not run.score:
            own = self.entries.ledger.runs_of_entry(run.task, run.submission)
            after = [each for each in own if not eligibility.why_out(each)]
            before = [each for each in after if each.id != run.id]
            if _is_on(build_boards(before, tasks), run) and not _is_on(build_boards(after, tasks), run):
                notes.append(
                    f"{run.task}/{run.submission} is off the board until it passes a ranked run again"
                )
        return list(filter(None, notes))

    def withdraw(self, task: str, submission: str) -> None:
        self.store.check_writable("ask its owner")
        with self.store.lock():
            sent = [run.sent_at for run in self.entries.ledger.caught_up().runs_of_entry(task, submission)]
            self.store.add_withdrawal(task, submission, max([datetime.now(UTC), *sent]))
        self.write_leaderboard()

    def refresh(self) -> list[Board]:
        """The boards, with leaderboard.yaml rebuilt if it says anything else."""
        boards, written = self.boards(), self.store.leaderboard()
        if (boards or written) and written != leaderboard_yaml(boards):
            self.write_leaderboard()
        return boards

    def write_leaderboard(self) -> None:
        try:
            with self.store.lock():  # the boards are built inside, or an older set could be written last
                self.store.write_leaderboard(leaderboard_yaml(self.boards()))
        except OSError as error:
            self._notify(f"leaderboard.yaml is out of date and cannot be rewritten: {error.strerror}")

    def _entered(self) -> tuple[list[Run], dict[str, Task]]:
        eligibility = self._eligibility(tasks := self.tasks())
        return [run for run in self.store.runs() if not eligibility.why_out(run)], tasks

    def _eligibility(self, tasks: Mapping[str, Task]) -> Eligibility:
        competition, withdrawn = self.workspace.competition(), self.store.withdrawals()
        since = {
            (each.task, each.submission, each.sent)
            for each in (self.store.receipts() if withdrawn else ())
            if each.at > withdrawn.get((each.task, each.submission), each.at)
        }
        baselines = {(task.name, task.baseline) for task in tasks.values()}
        return Eligibility(lambda task: competition.terms(task).deadline, baselines, withdrawn, since)

    def _with_files(self, boards: list[Board]) -> list[Board]:
        def marked(entry: Entry) -> Entry:
            return replace(entry, file=self._file_of(entry.run))

        return [replace(board, entries=tuple(map(marked, board.entries))) for board in boards]

    def _file_of(self, run: Run) -> FileState:
        """A file is read again only if it has changed, since a server asks this of every entry all day."""
        entry = run.task, run.submission
        stem = f"{self.workspace.root}/submissions/{run.task}/{run.submission}"
        state = tree_state(stem), tree_state(f"{stem}.py")
        if entry not in self._hashes or self._hashes[entry][0] != state:
            path = self.workspace.submission_named(*entry)
            self._hashes[entry] = state, load_submission(path).source_hash if path else ""
        source_hash = self._hashes[entry][1]
        return "missing" if not source_hash else "current" if source_hash == run.source_hash else "edited"


def _is_on(boards: list[Board], run: Run) -> bool:
    entries = (entry for board in boards if board.is_for(run) for entry in board.entries)
    return any(entry.run.submission == run.submission for entry in entries)
