"""Comparing submissions with the first of them: measured now, or from the records where there is no GPU."""

from collections.abc import Sequence

from harness.core.errors import UsageError
from harness.core.model import Run
from harness.evaluator.evaluation import local_bench
from harness.evaluator.orders import Listener, Order
from harness.judge.options import Options
from harness.ranking.ratios import Comparison, stored_ratios
from harness.workspace.names import NamedSubmission

MOST_SIDES = 8  # each holds a worker and its own buffers


def compare(references: Sequence[NamedSubmission], options: Options, listener: Listener) -> list[Comparison]:
    if not 2 <= len(references) <= MOST_SIDES:
        raise UsageError(f"expected 2 to {MOST_SIDES} submissions to compare, got {len(references)}")
    orders = [Order(reference.task, reference.load(), author="") for reference in references]
    with local_bench() as bench:
        from harness.devices.choice import choose_gpu

        if options.device != "auto" or choose_gpu(options.device) is not None:
            return bench.compare(orders, options, listener)
    if options.case is not None:
        raise UsageError("--case needs a measurement, and no GPU was found; drop it, or give --device cpu")
    return _compare_stored(references, orders, listener)


def _compare_stored(
    references: Sequence[NamedSubmission], orders: Sequence[Order], listener: Listener
) -> list[Comparison]:
    sides: list[dict[tuple[str, ...], Run]] = []
    for reference, order in zip(references, orders, strict=True):
        same = (
            version for version in reference.versions if version.source_hash == order.submission.source_hash
        )
        latest = {run.board: run for version in same for run in version.runs if run.counts}
        sides.append({board: run for board, run in latest.items() if run.score})
    shared = [run for board, run in sides[0].items() if all(board in side for side in sides)]
    if not shared:
        unranked = [reference.label for reference, side in zip(references, sides, strict=True) if not side]
        lack = (
            f"no ranked run of {unranked[0]} as it is now" if unranked else "no board that all of them are on"
        )
        raise UsageError(
            f"no GPU was found, and results/ has {lack}; run `harness eval`, or give --device cpu"
        )
    current = references[0].task.version
    first = max(
        shared, key=lambda run: (run.task_version == current, run.device.kind == "cuda", run.finished)
    )
    stale = "" if first.task_version == current else ", and on an older version of the task"
    listener.notify(f"No GPU was found, so this compares stored runs, which were not interleaved{stale}.")
    return [
        Comparison(
            first.task,
            first.device.name,
            references[0].label,
            reference.label,
            True,
            stored_ratios(first, side[first.board]),
        )
        for reference, side in zip(references[1:], sides[1:], strict=True)
    ]
