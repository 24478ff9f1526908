"""Comparing submissions by their records, where there is no GPU to time them on."""

from collections.abc import Sequence

from harness.core.errors import UsageError
from harness.core.model import BoardKey, Run
from harness.evaluator.events import Listener
from harness.judge.request import RunRequest
from harness.ranking.ratios import Comparison, stored_ratios
from harness.workspace.names import NamedSubmission

MOST_SIDES = 8  # each holds a worker and its own buffers


def compare_stored(
    submissions: Sequence[NamedSubmission], requests: Sequence[RunRequest], listener: Listener
) -> list[Comparison]:
    if requests[0].options.case is not None:
        raise UsageError("--case needs a measurement, and no GPU was found; drop it, or give --device cpu")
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
