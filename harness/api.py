"""The Python interface, which the command line uses too. docs/api.md lists what is promised."""

import os
import weakref
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from harness.core.errors import Failure, UsageError
from harness.core.machine import check_device_option
from harness.core.model import Mode, Run, Timing, Verdict
from harness.evaluator import evaluator
from harness.evaluator.arguments import PathText, check_argument, check_arguments, save_folder, wrong_type
from harness.evaluator.candidates import Candidate, CandidateLike, select_candidates
from harness.evaluator.evaluator import Keeping
from harness.evaluator.events import Listener
from harness.judge.request import Options
from harness.ranking.boards import Board
from harness.ranking.ratios import Comparison
from harness.task.task import Baseline
from harness.workspace.folder import find_workspace, require_workspace
from harness.workspace.names import resolve_names
from harness.workspace.selection import select, select_baseline
from harness.workspace.standings import Standings

__all__ = [
    "Board",
    "Candidate",
    "Comparison",
    "Evaluator",
    "Failure",
    "Listener",
    "Run",
    "UsageError",
    "Verdict",
    "boards",
    "compare",
    "evaluate",
]

ModeName = Literal["ranked", "test"] | Mode
TimingName = Literal["device", "call"] | Timing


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
        mode: ModeName = "ranked",
        case: int | None = None,
        seed: int | None = None,
        timeout: float | None = None,
        build_timeout: float | None = None,
        record: bool = True,
        from_case: int | None = None,
        save: PathText | None = None,
        timing: TimingName | None = None,
    ) -> Run:
        (run,) = self.evaluate_many(
            [Candidate(source=source, path=path, task=task, name=name, author=author)],
            mode=mode,
            case=case,
            seed=seed,
            timeout=timeout,
            build_timeout=build_timeout,
            record=record,
            from_case=from_case,
            save=save,
            timing=timing,
        )
        return run

    def evaluate_many(
        self,
        candidates: Iterable[CandidateLike],
        *,
        task: PathText | None = None,
        mode: ModeName = "ranked",
        case: int | None = None,
        seed: int | None = None,
        timeout: float | None = None,
        build_timeout: float | None = None,
        record: bool = True,
        from_case: int | None = None,
        save: PathText | None = None,
        timing: TimingName | None = None,
    ) -> Generator[Run, None, None]:
        """Yield each run as it finishes. Candidates are read a few at a time, so any number will do."""
        if isinstance(candidates, str | bytes | Mapping) or not isinstance(candidates, Iterable):
            raise wrong_type("candidates", "a list or another iterable of them", candidates)
        check_arguments(task=task, record=record)
        options = _options(
            mode, case, seed, timeout, build_timeout, from_case, save_folder(save, self._ray), timing
        )

        def runs() -> Generator[Run, None, None]:
            selections = select_candidates(self._workspace, candidates, task, self._listener.notify)
            placed = self._evaluator.evaluate(selections, options, Keeping(record), self._listener)
            with closing(placed):
                yield from (run for _, run in placed)

        return runs()

    def compare(
        self,
        *submissions: PathText,
        task: PathText | None = None,
        case: int | None = None,
        timing: TimingName | None = None,
    ) -> list[Comparison]:
        return _compare(self._evaluator, submissions, task, case, timing, self._listener)


def evaluate(
    *paths: PathText,
    task: PathText | None = None,
    workspace: PathText | None = None,
    mode: ModeName = "ranked",
    device: str = "auto",
    case: int | None = None,
    seed: int | None = None,
    timeout: float | None = None,
    build_timeout: float | None = None,
    author: str | None = None,
    record: bool = True,
    rerun: bool = False,
    ray: str | None = None,
    listener: Listener | None = None,
    baseline: Literal["eager", "compile"] | Baseline | None = None,
    from_case: int | None = None,
    save: PathText | None = None,
    timing: TimingName | None = None,
) -> list[Run]:
    """`harness eval`: a run for each submission, in the order of the paths, and last the baseline's."""
    check_arguments(task=task, workspace=workspace, device=device, author=author)
    check_arguments(record=record, rerun=rerun, ray=ray, listener=listener)
    if baseline not in (None, *Baseline):
        raise UsageError(f"baseline: expected eager or compile, got {baseline!r}")
    for path in paths:
        check_argument("path", path)
    check_device_option(device, on_cluster=ray is not None)
    listener, home = listener or Listener(), find_workspace(workspace)
    options = _options(mode, case, seed, timeout, build_timeout, from_case, save_folder(save, ray), timing)
    keeping = Keeping(record, pass_over_unchanged=not (rerun or save) and (ray is not None or not paths))
    found = select(home, list(map(Path, paths)), _text(task), listener.notify)
    if own := baseline and options.ranks and select_baseline(found[0].task, Baseline(baseline)):
        found.append(own)
    elif baseline == Baseline.COMPILE:
        raise UsageError("--baseline compile is for a ranked run on a KernelBench problem; drop it")
    selections = [replace(selection, author=author) for selection in found]
    with evaluator.Evaluator(home, listener.notify, device, ray) as judging:
        return judging.evaluate_all(selections, options, keeping, listener)


def compare(
    *submissions: PathText,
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
    submissions: tuple[PathText, ...],
    task: PathText | None,
    case: int | None,
    timing: TimingName | None,
    listener: Listener,
) -> list[Comparison]:
    check_arguments(task=task)
    for submission in submissions:
        check_argument("submission", submission)
    options = _options("ranked", case, None, None, None, timing=timing)
    names = [os.fspath(each) for each in submissions]
    return judging.compare(
        resolve_names(judging.workspace, names, _text(task), listener.notify), options, listener
    )


def _options(
    mode: ModeName,
    case: int | None,
    seed: int | None,
    timeout: float | None,
    build_timeout: float | None,
    from_case: int | None = None,
    save_to: Path | None = None,
    timing: TimingName | None = None,
) -> Options:
    check_arguments(mode=mode, case=case, seed=seed, timeout=timeout, build_timeout=build_timeout)
    check_arguments(from_case=from_case)
    if mode not in tuple(Mode):
        raise UsageError(f"mode: expected ranked or test, got {mode!r}")
    if timing not in (None, *Timing):
        raise UsageError(f"timing: expected device or call, got {timing!r}")
    # NumPy's numbers become Python's, which a record can hold.
    case, seed, from_case = (None if number is None else int(number) for number in (case, seed, from_case))
    return Options(
        Mode(mode), case, seed, timeout, build_timeout, from_case, save_to, Timing(timing) if timing else None
    )


def _text(path: PathText | None) -> str | None:
    return None if path is None else os.fspath(path)
