"""An evaluation: each submission goes to a judge, and its run into the records."""

import getpass
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache

from harness.core.model import Run
from harness.evaluator.engine import Engine
from harness.evaluator.events import Listener
from harness.evaluator.unchanged import runs_that_stand
from harness.judge.messages import Evaluate
from harness.judge.request import Options, RunRequest
from harness.submission.files import Submission
from harness.task.kernelbench import Baseline
from harness.workspace.entering import checked_author
from harness.workspace.folder import Workspace
from harness.workspace.selection import Selection
from harness.workspace.standings import Standings


@dataclass(frozen=True)
class Keeping:
    """What is done with earlier runs, and with the new ones."""

    record: bool = True
    pass_over_unchanged: bool = False
    builds_on_last_version: bool = False
    elsewhere: Callable[[Run], None] | None = None  # stores each run outside any workspace


def evaluate(
    engine: Engine,
    selections: Iterable[Selection],
    options: Options,
    keeping: Keeping,
    standings: Standings | None,
    listener: Listener,
) -> Generator[tuple[int, Run], None, None]:
    """Each run with its place in the list, as they finish. One that can be is recorded first."""
    options = under_rules(options, standings.workspace if standings else None)
    if not keeping.record:
        standings = None
    if standings:
        standings.store.check_writable("give --no-record")
        standings.entries.ledger.caught_up()
    recorded = cache(standings.runs_by_submission) if standings else dict
    unanswered: dict[int, tuple[RunRequest, Standings | None]] = {}
    told: set[str] = set()

    def works() -> Iterator[Evaluate]:
        for place, selection in enumerate(selections):
            if keeping.record and selection.unrecorded and selection.unrecorded not in told:
                told.add(selection.unrecorded)
                listener.notify(selection.unrecorded)
            home, task, submission = (
                None if selection.unrecorded else standings,
                selection.task,
                selection.load(),
            )
            past = recorded().get((task.name, submission.name), []) if home else []
            author, sent = _provenance(selection, submission, home)
            past = [run for run in past if run.sent_at == sent]
            request = RunRequest(
                task,
                submission,
                _options_for(selection, options),
                author=author,
                sent=sent,
                earlier=runs_that_stand(past, task, submission)
                if keeping.pass_over_unchanged
                else selection.earlier,
                lineage=str(selection.path.absolute()) if keeping.builds_on_last_version else None,
            )
            unanswered[place] = request, home
            yield Evaluate(request)

    with closing(engine.run(works(), listener)) as answers:
        for place, run in answers:
            request, home = unanswered.pop(place)
            unchanged = run in request.earlier
            try:
                if home and not unchanged:
                    run = home.record(run, request.submission.sources)
                if keeping.elsewhere and not unchanged:
                    keeping.elsewhere(run)
            finally:
                listener.finished(run, unchanged)  # shown even when the disk is full
            yield place, run


def evaluate_all(
    selections: Sequence[Selection],
    options: Options,
    keeping: Keeping,
    standings: Standings | None,
    device: str,
    ray: str | None,
    listener: Listener,
) -> list[Run]:
    """With an engine of its own. The runs are in the order of the selections."""
    listener.selected(selections)
    with Engine(device, ray, workspace=standings.workspace if standings else None) as engine:
        runs = dict(evaluate(engine, selections, options, keeping, standings, listener))
    return [runs[place] for place in sorted(runs)]


def under_rules(options: Options, workspace: Workspace | None) -> Options:
    return replace(options, sandbox=workspace.competition().sandbox) if workspace else options


def _provenance(selection: Selection, submission: Submission, home: Standings | None) -> tuple[str, datetime]:
    """Who sent it, and when. An entry's own file keeps its author, and until it is edited, its time."""
    last = home.entries.ledger.last_sent(selection.task.name, submission.name) if home else None
    file = home and home.workspace.submission_named(selection.task.name, submission.name)
    if selection.author:
        author = checked_author(selection.author)
    else:
        author = last.author if last and file else login_name()
    is_same = last and (last.author, last.source_hash) == (author, submission.source_hash)
    return author, selection.sent or (last.sent if last and is_same else datetime.now(UTC))


def _options_for(selection: Selection, options: Options) -> Options:
    """TF32 and torch.compile may round past the tolerance, which says nothing of a problem or its answers."""
    if selection.baseline is None:
        return options
    is_the_reference = selection.baseline == Baseline.EAGER and not selection.task.habits.strict
    return replace(options, examines_task=True, checks_values=is_the_reference)


def login_name() -> str:
    try:
        return checked_author(getpass.getuser())
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
