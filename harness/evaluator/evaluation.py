"""An evaluation: each job goes to a judge, and its run into the records."""

import functools
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from harness.core.model import Run
from harness.evaluator.orders import Judge, Listener, Order
from harness.evaluator.unchanged import runs_that_stand
from harness.judge.options import Options, login_name
from harness.sandbox.builds import open_cache
from harness.sandbox.nursery import collection_paused, start_nursery
from harness.submission.files import load_submission
from harness.workspace.selection import Job
from harness.workspace.standings import Standings

if TYPE_CHECKING:
    from harness.evaluator.bench import Bench


@functools.cache
def _bench_type() -> type["Bench"]:
    with collection_paused():
        from harness.evaluator.bench import Bench  # late, while the nursery imports torch too

        gc.freeze()  # or the collector would catch up in the middle of a trial
    return Bench


@contextmanager
def local_bench() -> Iterator["Bench"]:
    """It stays warm between evaluations, and takes its turn on the device only during one."""
    cache = open_cache()
    with start_nursery() as nursery:
        yield _bench_type()(nursery, cache)


def evaluate(
    jobs: Sequence[Job], options: Options, standings: Standings | None, judge: Judge, listener: Listener
) -> list[Run]:
    """Each run goes to the listener as it ends, and into `standings` if it can be recorded."""
    listener.selected(jobs)
    homes = [standings if options.record and not job.unrecorded else None for job in jobs]
    if standings and options.record:
        standings.check_writable()
    for reason in dict.fromkeys(job.unrecorded for job in jobs if job.unrecorded and options.record):
        listener.notify(reason)
    recorded = standings.runs_by_submission() if standings and any(homes) else {}
    orders = []
    for job, home in zip(jobs, homes, strict=True):
        submission = load_submission(job.path)
        past = recorded.get((job.task.name, submission.name), []) if home else []
        author = options.author or (past[-1].author if past else login_name())
        earlier = runs_that_stand(past, job.task, submission) if options.pass_over_unchanged else ()
        lineage = str(job.path.absolute()) if options.incremental else None
        orders.append(Order(job.task, submission, author, earlier, lineage))

    runs: dict[int, Run] = {}

    def deliver(place: int, run: Run) -> None:
        runs[place] = run
        unchanged = run in orders[place].earlier
        try:
            if (home := homes[place]) and not unchanged:
                home.record(run, orders[place].submission.sources)
        finally:
            listener.finished(run, unchanged)  # shown even when the disk is full

    judge(orders, options, listener, deliver)
    return [runs[place] for place in sorted(runs)]
