"""An evaluation: each submission goes to a judge, and its run into the records."""

import getpass
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

from harness.core.model import Run
from harness.evaluator.engine import Engine
from harness.evaluator.events import Listener
from harness.evaluator.unchanged import runs_that_stand
from harness.judge.messages import Evaluate
from harness.judge.request import Options, RunRequest
from harness.task.kernelbench import Baseline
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
    if not keeping.record:
        standings = None
    if standings:
        standings.store.check_writable("give --no-record")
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
            request = RunRequest(
                task,
                submission,
                _options_for(selection, options),
                author=selection.author or (past[-1].author if past else login_name()),
                earlier=runs_that_stand(past, task, submission) if keeping.pass_over_unchanged else (),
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
                    home.record(run, request.submission.sources)
                if keeping.elsewhere:
                    keeping.elsewhere(run)
            finally:
                listener.finished(run, unchanged)  # shown even when the disk is full
            yield place, run


def _options_for(selection: Selection, options: Options) -> Options:
    """TF32 and torch.compile may round past the tolerance, which says nothing of a problem or its answers."""
    if selection.baseline is None:
        return options
    is_the_reference = selection.baseline == Baseline.EAGER and not selection.task.habits.strict
    return replace(options, examines_task=True, checks_values=is_the_reference)


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
