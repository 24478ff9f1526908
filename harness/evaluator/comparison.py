"""Comparing submissions with the first of them: measured now, or from the records where there is no GPU."""

from collections.abc import Sequence

from harness.core.errors import UsageError
from harness.core.model import BoardKey, Run
from harness.evaluator.engine import Engine
from harness.evaluator.events import Listener
from harness.evaluator.local import LocalBackend
from harness.judge.messages import Compare
from harness.judge.request import Options, RunRequest
from harness.ranking.ratios import Comparison, stored_ratios
from harness.workspace.names import NamedSubmission

MOST_SIDES = 8  # each holds a worker and its own buffers


def compare(
    engine: Engine, submissions: Sequence[NamedSubmission], options: Options, listener: Listener
) -> list[Comparison]:
    if not 2 <= len(submissions) <= MOST_SIDES:
        raise UsageError(f"expected 2 to {MOST_SIDES} submissions to compare, got {len(submissions)}")
    requests = tuple(RunRequest(named.task, named.load(), options) for named in submissions)
    backend = engine.start(for_many=False)
    if engine.device != "auto" or not isinstance(backend, LocalBackend) or backend.has_gpu():
        ((_, comparisons),) = engine.run([Compare(requests)], listener)
        return list(comparisons)
    if options.case is not None:
        raise UsageError("--case needs a measurement, and no GPU was found; drop it, or give --device cpu")
    return _compare_stored(submissions, requests, listener)


def _compare_stored(
    submissions: Sequence[NamedSubmission], requests: Sequence[RunRequest], listener: Listener
) -> list[Comparison]:
    sides: list[dict[BoardKey, Run]] = []
    for named, request in zip(submissions, requests, strict=True):
        same = (
            version for version in named.versions if version.source_hash == request.submission.source_hash
        )
        latest = {run.board: run for version in same for run in version.runs if run.counts}
        sides.append(
            {board: run for board, run in latest.items() if run.score and board.is_timed_as(request.timing)}
        )
    shared = [run for board, run in sides[0].items() if all(board in side for side in sides)]
    if not shared:
        unranked = [named.label for named, side in zip(submissions, sides, strict=True) if not side]
        lack = (
            f"no ranked run of {unranked[0]} as it is now" if unranked else "no board that all of them are on"
        )
        raise UsageError(
            f"no GPU was found, and results/ has {lack}; run `harness eval`, or give --device cpu"
        )
    current = submissions[0].task.version
    first = max(
        shared, key=lambda run: (run.task_version == current, run.device.kind == "cuda", run.finished)
    )
    stale = "" if first.task_version == current else ", and on an older version of the task"
    listener.notify(f"No GPU was found, so this compares stored runs, which were not interleaved{stale}.")
    return [
        Comparison(
            first.task,
            first.device.name,
            submissions[0].label,
            named.label,
            True,
            stored_ratios(first, side[first.board]),
        )
        for named, side in zip(submissions[1:], sides[1:], strict=True)
    ]
