"""`harness eval --watch`: a verdict on each save, and the change from the version before."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import watchfiles

from harness.cli.evaluating import Terminal
from harness.cli.output import err, notify, out
from harness.core.errors import UsageError
from harness.core.model import Run
from harness.evaluator.evaluator import Evaluator, Keeping
from harness.judge.request import Options
from harness.ranking.figures import change
from harness.views.tables import print_hidden, say
from harness.workspace.selection import Selection

QUIET_MS = 50  # an editor's save is several writes
LOOK_ANYWAY_MS = 1000  # a network mount reports no changes


def watch(
    evaluator: Evaluator,
    select: Callable[[], Sequence[Selection]],
    device: str,
    options: Options,
    keeping: Keeping,
    show_hidden: bool,
) -> None:
    """Evaluate on each save until Ctrl-C. `select` is called each time, as the task may be edited too."""
    selections = select()
    evaluated: dict[Path, tuple[str, str]] = {}
    scored = [run for run in evaluator.standings.store.runs() if run.score] if evaluator.standings else []
    complaint = ""
    with evaluator:
        for _ in _saves(selections):
            try:
                evaluator.under_rules(options)
                states = {selection.file: (selection, _state(selection)) for selection in select()}
            except UsageError as error:  # half an edit to the task or the rules, or a file being replaced
                if complaint != (complaint := str(error)):
                    notify(complaint)
                continue
            complaint = ""
            if changed := [
                selection for path, (selection, state) in states.items() if evaluated.get(path) != state
            ]:
                with Terminal(device, as_json=False, introduce=not evaluated) as terminal:
                    runs = evaluator.evaluate_all(changed, options, keeping, terminal)
                for run in runs if show_hidden else ():
                    print_hidden(out, run)
                evaluated = {path: state for path, (_, state) in states.items()}
                for run in filter(lambda run: run.score, runs):
                    _show_change(run, scored)
                    scored.append(run)
                say(err, "Watching for a save; Ctrl-C stops.", "dim")


def _saves(selections: Sequence[Selection]) -> Iterator[object]:
    yield None
    # Folders, since many editors save by replacing the file.
    folders = {
        selection.file if selection.file.is_dir() else selection.file.parent for selection in selections
    }
    yield from watchfiles.watch(
        *folders, step=QUIET_MS, recursive=False, rust_timeout=LOOK_ANYWAY_MS, yield_on_timeout=True
    )


def _state(selection: Selection) -> tuple[str, str]:
    return selection.task.version, selection.load().source_hash


def _show_change(run: Run, scored: Sequence[Run]) -> None:
    for before in reversed(scored):
        same_board = (before.board, before.submission) == (run.board, run.submission)
        if same_board and before.source_hash != run.source_hash and before.score and run.score:
            say(out, f"    {run.submission}: {change(before.score, run.score)} the previous version", "bold")
            return
