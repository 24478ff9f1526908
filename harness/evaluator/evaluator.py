"""An evaluation's steps: prepare a selection, judge it (or reuse a stored run), and store the run."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple, Self

from harness.core.errors import UsageError
from harness.core.machine import Machine
from harness.core.model import Run
from harness.core.toolchain import Tool
from harness.engine.engine import Engine
from harness.evaluator.comparison import MOST_SIDES, compare_stored
from harness.evaluator.events import Listener
from harness.evaluator.leaderboard import LeaderboardWriter
from harness.judge import messages
from harness.judge.messages import Answer, CaseReport, Description, Job, Turns
from harness.judge.request import Options, RunRequest
from harness.ranking.figures import at_present_peak
from harness.ranking.ratios import Comparison
from harness.sandbox.builds import open_cache
from harness.submission.files import Submission
from harness.task.task import Case, Task
from harness.workspace.folder import Workspace
from harness.workspace.names import NamedSubmission
from harness.workspace.people import checked_author, login_name, own_names
from harness.workspace.privacy import sandbox_for
from harness.workspace.selection import Selection
from harness.workspace.standings import Standings
from harness.workspace.store import Store

if TYPE_CHECKING:
    from harness.probes.session import Session


@dataclass(frozen=True)
class Keeping:
    """Whether stored runs and builds are reused, and where new runs are stored."""

    record: bool = True
    pass_over_unchanged: bool = False
    builds_on_last_version: bool = False
    elsewhere: Store | None = None  # stores the runs (not their sources) instead of a workspace


UNRECORDED = Keeping(record=False)


class Prepared(NamedTuple):
    request: RunRequest
    home: Standings | None  # the workspace that its run is entered in
    elsewhere: Store | None


class Evaluator:
    """Safe to use from many threads. No process starts before `start` or the first job."""

    def __init__(
        self,
        workspace: Workspace | None,
        notify: Callable[[str], None],
        device: str = "auto",
        ray: str | None = None,
        stays_warm: bool = False,
    ) -> None:
        self.workspace, self._notify = workspace, notify
        self.standings = Standings(workspace, notify) if workspace else None
        self._leaderboard = LeaderboardWriter(self.standings, notify) if self.standings else None
        self._engine = Engine(device, ray, stays_warm, workspace)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self, for_many: bool = False) -> None:
        self._engine.start(for_many)

    def close(self) -> None:
        """Returns when all of the evaluator's processes are gone, and leaderboard.yaml is current."""
        self._engine.close()
        if self._leaderboard:
            self._leaderboard.write()

    def machine(self, device_option: str | None = None) -> Machine | None:
        """None for a cluster."""
        return self._engine.machine(device_option)

    def device_names(self) -> list[str]:
        return self._engine.start().device_names()

    def builds_at_once(self) -> int:
        return self._engine.start().builds_at_once

    def under_rules(self, options: Options) -> Options:
        return replace(options, sandbox=self.workspace.competition().sandbox) if self.workspace else options

    # The steps. The server takes them one by one, in several threads.

    def prepare(self, selection: Selection, options: Options, keeping: Keeping) -> Prepared:
        """Read the submission, and find its author, its time sent, and stored runs that may be reused."""
        home = self.standings if keeping.record and not selection.unrecorded else None
        task, submission, earlier = selection.task, selection.load(), selection.earlier
        author, sent = _provenance(selection, submission, home)
        if home and keeping.pass_over_unchanged:
            earlier = _last_runs(home.entries.ledger.runs_of_entry(task.name, submission.name), sent)
        if selection.baseline:
            options = replace(options, is_the_reference=True, checks_values=selection.baseline.is_checked)
        lineage = str(selection.file.absolute()) if keeping.builds_on_last_version else None
        request = RunRequest(
            *(task, submission, options, author, sent, earlier, bool(selection.earlier), lineage),
            is_foreign=not options.sandbox.level and self._owner(selection, submission) not in own_names(),
            credited_to_login=not selection.author and author == login_name(),
        )
        return Prepared(request, home, keeping.elsewhere)

    def standing_run(self, prepared: Prepared) -> Run | None:
        """The stored run that `judge` would answer with, if that can be known ahead."""
        return self._engine.standing_run(prepared.request)

    def judge(
        self, prepared: Iterable[Prepared], listener: Listener, turn: int = 0
    ) -> Generator[tuple[int, Run], None, None]:
        """Yield (index, run) as each finishes. Callers with a lower `turn` are served first."""
        return self._engine.run((messages.Evaluate.of(each.request) for each in prepared), listener, turn)

    def append(self, prepared: Prepared, run: Run, listener: Listener) -> Run:
        """Store the run and return it, renamed if another author owns the submission's name."""
        home = prepared.home
        if not (store := home.store if home else prepared.elsewhere):
            return run
        with store.lock():
            run = home.entries.under_own_name(run, listener.notify) if home else run
            store.add(run, prepared.request.submission.sources if home else ())
        if home:
            home.entries.ledger.caught_up()
        return run

    # All the steps together, then the operations that record nothing

    def evaluate(
        self, selections: Iterable[Selection], options: Options, keeping: Keeping, listener: Listener
    ) -> Generator[tuple[int, Run], None, None]:
        """As `judge`, but each run is stored before the listener hears of it."""
        options, leaderboard = self.under_rules(options), self._leaderboard if keeping.record else None
        if self.standings and keeping.record:
            self.standings.store.check_writable("give --no-record")
            self.standings.entries.ledger.caught_up()
        unanswered: dict[int, Prepared] = {}
        told: set[str] = set()

        def each_prepared() -> Iterator[Prepared]:
            for place, selection in enumerate(selections):
                if keeping.record and selection.unrecorded and selection.unrecorded not in told:
                    told.add(selection.unrecorded)
                    listener.notify(selection.unrecorded)
                unanswered[place] = self.prepare(selection, options, keeping)
                yield unanswered[place]

        with (
            leaderboard.evaluation() if leaderboard else nullcontext(),
            closing(self.judge(each_prepared(), listener)) as runs,
        ):
            for place, run in runs:
                prepared = unanswered.pop(place)
                is_new = run not in prepared.request.earlier
                try:
                    if is_new:
                        run = self.append(prepared, run, listener)
                    else:
                        run = at_present_peak(run, prepared.request.task)
                    if is_new and prepared.home and leaderboard:
                        leaderboard.has_new_runs = True
                        for note in prepared.home.notes_on(run):
                            listener.notify(note)
                finally:
                    listener.finished(run, not is_new)  # shown even when the disk is full
                yield place, run

    def evaluate_all(
        self, selections: Sequence[Selection], options: Options, keeping: Keeping, listener: Listener
    ) -> list[Run]:
        """The runs are in the order of the selections."""
        listener.selected(selections)
        return [run for _, run in sorted(dict(self.evaluate(selections, options, keeping, listener)).items())]

    def try_out(
        self, selections: Iterable[Selection], options: Options, listener: Listener
    ) -> Generator[tuple[int, Run], None, None]:
        """Judge without recording. The listener gets progress, but no `finished` calls."""
        options = self.under_rules(options)
        return self.judge((self.prepare(each, options, UNRECORDED) for each in selections), listener)

    def compare(
        self, sides: Sequence[NamedSubmission], options: Options, listener: Listener
    ) -> list[Comparison]:
        """Compare each side with the first. With no GPU and no `--device`, use files' stored runs."""
        if not 2 <= len(sides) <= MOST_SIDES:
            raise UsageError(f"expected 2 to {MOST_SIDES} submissions to compare, got {len(sides)}")
        requests = self._requests([side.selection() for side in sides], options)
        machine = self.machine() if self._engine.device == "auto" else None
        if machine and machine.devices[0].info.kind == "cpu" and not any(side.given for side in sides):
            return compare_stored(sides, requests, listener)
        return self._only_answer(messages.Compare.of(*requests), listener)

    def race(self, sides: Sequence[Selection], options: Options, listener: Listener) -> Turns:
        """Time the sides interleaved. One side's failure is returned, and any other is raised."""
        return self._only_answer(messages.Race.of(*self._requests(sides, options)), listener)

    def check_cases(
        self, task: Task, cases: Sequence[Case], listener: Listener
    ) -> Iterator[tuple[int, CaseReport]]:
        return self._engine.run((messages.CheckCase(task, Options(), case=case) for case in cases), listener)

    def describe(self, task: Task, options: Options, listener: Listener) -> Description:
        return self._only_answer(messages.Describe(task, options), listener)

    @contextmanager
    def probing(
        self, selection: Selection, options: Options, tool: Tool | None = None
    ) -> Iterator["Session"]:
        """For `inspect`, `profile` and `sanitize`, which need no judge. `tool` is one that they do need."""
        from harness.probes.session import open_session  # late, to keep other commands quick

        if tool and tool.lack:
            raise UsageError(f"this command {tool.lack}")
        (request,), sandbox = self._requests([selection], options), sandbox_for(self.workspace, open_cache())
        with open_session(*self._engine.this_machine(), sandbox, request, self._notify) as session:
            yield session

    def _owner(self, selection: Selection, submission: Submission) -> str:
        """Whose code it is, even if its run is not recorded."""
        standings, path = self.standings, selection.path
        if selection.author or not (standings and path):
            return checked_author(selection.author) if selection.author else login_name()
        entry = selection.task.name, selection.entry or submission.name
        is_stored = any(map(path.resolve().is_relative_to, standings.workspace.entry_folders))
        ledger = standings.entries.ledger
        last = (ledger if ledger.run_count else ledger.caught_up()).last_sent(*entry) if is_stored else None
        return last.author if last else login_name()

    def _only_answer(self, job: Job[Answer], listener: Listener) -> Answer:
        ((_, answer),) = self._engine.run([job], listener)
        return answer

    def _requests(self, selections: Sequence[Selection], options: Options) -> tuple[RunRequest, ...]:
        options = self.under_rules(options)
        return tuple(self.prepare(each, options, UNRECORDED).request for each in selections)


def _provenance(selection: Selection, submission: Submission, home: Standings | None) -> tuple[str, datetime]:
    """The author and the time sent. A file in submissions/ keeps its author, and its time until edited."""
    last = home.entries.ledger.last_sent(selection.task.name, submission.name) if home else None
    file = home and home.workspace.submission_named(selection.task.name, submission.name)
    if selection.author:
        author = checked_author(selection.author)
    else:
        author = last.author if last and file else login_name()
    is_same = last and (last.author, last.source_hash) == (author, submission.source_hash)
    return author, selection.sent or (last.sent if last and is_same else datetime.now(UTC))


def _last_runs(of_entry: Sequence[Run], sent: datetime) -> tuple[Run, ...]:
    """This version's last run for each GPU model and method, if reusable. Older runs no longer rank."""
    telling = (run for run in of_entry if run.sent_at == sent and (run.setup or run.counts))
    last = {(run.device.name, run.device.method): run for run in telling}
    return tuple(run for run in last.values() if run.setup)
