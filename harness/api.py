"""The Python interface, which the command line uses too. docs/api.md lists what is promised."""

import os
import weakref
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

from harness.core.errors import Failure, UsageError
from harness.core.machine import check_device_option
from harness.core.model import Mode, Run, Timing, Verdict
from harness.core.toolchain import CUOBJDUMP, SANITIZER, Tool
from harness.evaluator import evaluator
from harness.evaluator.arguments import PathText, check_argument, check_arguments, save_folder, wrong_type
from harness.evaluator.candidates import Candidate, CandidateLike, name_subjects, select_candidates
from harness.evaluator.evaluator import UNRECORDED, Keeping
from harness.evaluator.events import Listener
from harness.judge.request import Options
from harness.ranking.boards import Board
from harness.ranking.ratios import Comparison
from harness.task.task import Baseline
from harness.views.runs import Runs
from harness.workspace.folder import find_workspace, profiles_folder, require_workspace, resolve_task
from harness.workspace.selection import select, select_baseline
from harness.workspace.standings import Standings

if TYPE_CHECKING:
    from harness.probes.session import Session

__all__ = [
    "Board",
    "Candidate",
    "Comparison",
    "Evaluator",
    "Failure",
    "Listener",
    "Run",
    "Runs",
    "UsageError",
    "Verdict",
    "bench",
    "boards",
    "compare",
    "evaluate",
]

ModeName = Literal["ranked", "test"] | Mode
TimingName = Literal["device", "call"] | Timing
Function = Callable[..., Any]
Arguments = Mapping[str, Any]
Subject = PathText | Candidate  # a name from the board, NAME@N, a path, or text


class RunOptions(TypedDict, total=False):
    """The keywords that every way to evaluate takes. Each is as the flag of that name in `harness eval`."""

    mode: ModeName
    case: int | None
    seed: int | None
    timeout: float | None
    build_timeout: float | None
    from_case: int | None
    save: PathText | None
    timing: TimingName | None


class ProbeOptions(TypedDict, total=False):
    task: PathText | None
    case: int | None
    timeout: float | None


class Evaluator:
    """Stays warm until it is closed, and is safe to call from many threads."""

    def __init__(
        self,
        workspace: PathText | None = None,
        device: str = "auto",
        *,
        ray: str | None = None,
        listener: Listener | None = None,
    ) -> None:
        check_arguments(workspace=workspace, device=device, ray=ray, listener=listener)
        self._workspace, self._listener = find_workspace(workspace), listener or Listener()
        self._ray = ray
        self._evaluator = evaluator.Evaluator(
            self._workspace, self._listener.notify, device, ray, stays_warm=True
        )
        self._evaluator.start()
        self._close = weakref.finalize(self, self._evaluator.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End all of this evaluator's processes. Calls that are under way raise UsageError."""
        self._close()

    def evaluate(
        self,
        path: PathText | None = None,
        *,
        source: str | bytes | None = None,
        task: PathText | None = None,
        name: str | None = None,
        author: str | None = None,
        record: bool = True,
        **options: Unpack[RunOptions],
    ) -> Run:
        candidate = Candidate(source=source, path=path, task=task, name=name, author=author)
        (run,) = self.evaluate_many([candidate], record=record, **options)
        return run

    def evaluate_many(
        self,
        candidates: Iterable[CandidateLike],
        *,
        task: PathText | None = None,
        record: bool = True,
        **options: Unpack[RunOptions],
    ) -> Generator[Run, None, None]:
        """Yield each run as it finishes. Candidates are read a few at a time, so any number will do."""
        if isinstance(candidates, str | bytes | Mapping) or not isinstance(candidates, Iterable):
            raise wrong_type("candidates", "a list or another iterable of them", candidates)
        check_arguments(task=task, record=record)
        checked = _options(self._ray, **options)

        def runs() -> Generator[Run, None, None]:
            selections = select_candidates(self._workspace, candidates, task, self._listener.notify)
            placed = self._evaluator.evaluate(selections, checked, Keeping(record), self._listener)
            with closing(placed):
                yield from (run for _, run in placed)

        return runs()

    def compare(
        self,
        *submissions: Subject,
        task: PathText | None = None,
        case: int | None = None,
        timing: TimingName | None = None,
    ) -> list[Comparison]:
        return _compare(self._evaluator, submissions, task, case, timing, self._listener)

    def bench(
        self,
        *functions: Function,
        reference: Function,
        inputs: Function,
        cases: Iterable[Arguments] | None = None,
        cpu_cases: Iterable[Arguments] | None = None,
        tolerance: Any = "auto",
        constants: Sequence[int] = (),
        time_reference: bool = True,
        **options: Unpack[RunOptions],
    ) -> Runs:
        """Check each function against `reference` on the arguments from `inputs(**case)`, and time it."""
        # Here and below, modules load late, since few callers need them.
        from harness.evaluator.functions import select_functions

        checked = _options(self._ray, **options)
        times_it = bool(time_reference) and checked.mode == Mode.RANKED
        selections = select_functions(
            functions, reference, inputs, cases, cpu_cases, times_it, tolerance=tolerance, constants=constants
        )
        runs = self._evaluator.evaluate_all(selections, checked, UNRECORDED, self._listener)
        return Runs(runs[: len(functions)], runs[-1] if times_it else None)

    def describe(self, task: PathText, *, case: int | None = None) -> dict[str, Any]:
        """`harness task show --json`."""
        from harness.views.task_facts import facts_document, gather_facts

        check_argument("task", task)
        found, options = resolve_task(self._workspace, os.fspath(task)), _options(None, case=case)
        return facts_document(gather_facts(self._evaluator, found, options, self._listener))

    def tune(
        self,
        submission: Subject,
        values: Mapping[str, Iterable[Any]],
        *,
        task: PathText | None = None,
        budget: int | None = None,
        timing: TimingName | None = None,
        timeout: float | None = None,
        build_timeout: float | None = None,
    ) -> dict[str, Any]:
        """`harness tune --json`. `values` has those to try for each constant. No file is changed."""
        from harness.tuning.rounds import Rounds, SweepListener
        from harness.tuning.space import USUAL_BUDGET, sets_of, space_of
        from harness.views.sweeps import sweep_document

        check_arguments(budget=budget)
        options = _options(self._ray, timing=timing, timeout=timeout, build_timeout=build_timeout)
        (named,) = name_subjects(self._workspace, [submission], task, self._listener.notify)
        space, listener = space_of(named.load(), sets_of(values)), SweepListener()
        vars(listener).update(notify=self._listener.notify, progress=self._listener.progress)
        settings = space.chosen(USUAL_BUDGET if budget is None else budget)
        sweep = Rounds(self._evaluator, named.task, space, options, listener).sweep(settings)
        return sweep_document(sweep, applied=False)

    def inspect(
        self, submission: Subject, *, ptx: bool = False, sass: bool = False, **options: Unpack[ProbeOptions]
    ) -> dict[str, Any]:
        """`harness inspect`. Raises Failure if the submission fails, as `profile` does."""
        from harness.probes import findings
        from harness.views.probes import inspection_document

        with self._probing(submission, Mode.RANKED, CUOBJDUMP, **options) as session:
            return inspection_document(findings.inspect(session), ptx, sass)

    def profile(self, submission: Subject, **options: Unpack[ProbeOptions]) -> dict[str, Any]:
        """`harness profile`."""
        from harness.probes import findings
        from harness.views.probes import profile_document

        with self._probing(submission, Mode.RANKED, None, **options) as session:
            folder = profiles_folder(self._workspace)
            return profile_document(findings.profile(session, folder, self._listener.notify))

    def sanitize(
        self, submission: Subject, *, tools: Sequence[str] = (), **options: Unpack[ProbeOptions]
    ) -> dict[str, Any]:
        """`harness sanitize`. A submission's failure is returned, beside the findings that explain it."""
        from harness.probes import findings
        from harness.views.probes import sanitizer_document

        if not isinstance(tools, list | tuple) or any(tool not in findings.CHECKS for tool in tools):
            raise wrong_type("tools", f"a list of any of {', '.join(findings.CHECKS)}", tools)
        with self._probing(submission, Mode.TEST, SANITIZER, **options) as session:
            return sanitizer_document(list(findings.sanitize(session, tools)))

    def _probing(
        self,
        submission: Subject,
        mode: Mode,
        tool: Tool | None,
        task: PathText | None = None,
        case: int | None = None,
        timeout: float | None = None,
    ) -> AbstractContextManager["Session"]:
        options = _options(None, mode=mode, case=case, timeout=timeout)
        (named,) = name_subjects(self._workspace, [submission], task, self._listener.notify)
        return self._evaluator.probing(named.selection(), options, tool)


def bench(*functions: Function, device: str = "auto", **keywords: Any) -> Runs:
    """`Evaluator.bench`, on an evaluator of its own."""
    with Evaluator(device=device) as judging:
        return judging.bench(*functions, **keywords)


def evaluate(
    *paths: PathText,
    task: PathText | None = None,
    workspace: PathText | None = None,
    device: str = "auto",
    author: str | None = None,
    record: bool = True,
    rerun: bool = False,
    ray: str | None = None,
    listener: Listener | None = None,
    baseline: Literal["eager", "compile"] | Baseline | None = None,
    **options: Unpack[RunOptions],
) -> Runs:
    """`harness eval`: a run for each submission, in the order of the paths, and last the baseline's."""
    check_arguments(task=task, workspace=workspace, device=device, author=author)
    check_arguments(record=record, rerun=rerun, ray=ray, listener=listener)
    if baseline not in (None, *Baseline):
        raise UsageError(f"baseline: expected eager or compile, got {baseline!r}")
    for path in paths:
        check_argument("path", path)
    check_device_option(device, on_cluster=ray is not None)
    listener, home = listener or Listener(), find_workspace(workspace)
    checked = _options(ray, **options)
    again = rerun or checked.save_to
    keeping = Keeping(record, pass_over_unchanged=not again and (ray is not None or not paths))
    found = select(home, list(map(Path, paths)), _text(task), listener.notify)
    # In a workspace, the baseline is a file in submissions/ like any other.
    needs_baseline = checked.ranks and not (home and home.holds(found[0].task))
    if own := baseline and needs_baseline and select_baseline(found[0].task, Baseline(baseline)):
        found.append(own)
    elif baseline == Baseline.COMPILE:
        raise UsageError("--baseline compile is for a ranked run on a problem outside a workspace; drop it")
    selections = [replace(selection, author=author) for selection in found]
    with evaluator.Evaluator(home, listener.notify, device, ray) as judging:
        return Runs(judging.evaluate_all(selections, checked, keeping, listener))


def compare(
    *submissions: Subject,
    task: PathText | None = None,
    workspace: PathText | None = None,
    device: str = "auto",
    case: int | None = None,
    timing: TimingName | None = None,
    listener: Listener | None = None,
) -> list[Comparison]:
    """`harness compare`: each submission after the first, against the first. Raises Failure if one fails."""
    check_arguments(workspace=workspace, device=device, listener=listener)
    listener = listener or Listener()
    with evaluator.Evaluator(find_workspace(workspace), listener.notify, device) as judging:
        return _compare(judging, submissions, task, case, timing, listener)


def boards(
    task: str | None = None, *, workspace: PathText | None = None, listener: Listener | None = None
) -> list[Board]:
    """`harness board`, without writing anything."""
    check_arguments(task=task, workspace=workspace, listener=listener)
    standings = Standings(require_workspace(workspace), (listener or Listener()).notify)
    return standings.of_task(standings.boards(), _text(task))


def _compare(
    judging: evaluator.Evaluator,
    submissions: tuple[Subject, ...],
    task: PathText | None,
    case: int | None,
    timing: TimingName | None,
    listener: Listener,
) -> list[Comparison]:
    options = _options(None, case=case, timing=timing)
    return judging.compare(
        name_subjects(judging.workspace, submissions, task, listener.notify), options, listener
    )


def _options(ray: str | None, /, **given: Unpack[RunOptions]) -> Options:
    if unknown := [name for name in given if name not in RunOptions.__annotations__]:
        raise UsageError(
            f"there is no keyword `{unknown[0]}`. Beside the call's own, which help() shows, there are "
            + ", ".join(RunOptions.__annotations__)
        )
    mode, timing = given.pop("mode", Mode.RANKED), given.pop("timing", None)
    check_arguments(mode=mode, **given)
    if mode not in tuple(Mode):
        raise UsageError(f"mode: expected ranked or test, got {mode!r}")
    if timing not in (None, *Timing):
        raise UsageError(f"timing: expected device or call, got {timing!r}")
    # NumPy's numbers become Python's, which a record can hold.
    numbers = given.get("case"), given.get("seed"), given.get("from_case")
    case, seed, from_case = (None if number is None else int(number) for number in numbers)
    limits, save_to = (given.get("timeout"), given.get("build_timeout")), save_folder(given.get("save"), ray)
    return Options(Mode(mode), case, seed, *limits, from_case, save_to, Timing(timing) if timing else None)


def _text(path: PathText | None) -> str | None:
    return None if path is None else os.fspath(path)
