"""An evaluation: one turn on one device, in which each job gets a trial and a record."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from harness.isolation.builds import open_cache, prune_cache
from harness.isolation.nursery import start_nursery
from harness.model import DeviceInfo, Run
from harness.options import Options
from harness.selection import Job
from harness.standings import Standings
from harness.submissions import load_submission


class Listener(Protocol):
    def notify(self, message: str) -> None: ...

    def started(self, device: DeviceInfo) -> None: ...

    def progress(self, job: Job, step: str) -> None: ...

    def finished(self, run: Run) -> None: ...


def evaluate(jobs: Sequence[Job], options: Options, standings: Standings | None, listener: Listener) -> None:
    """Each run goes to the listener as it ends, and into `standings` if it can be recorded."""
    cache = open_cache()
    if standings and options.record:
        standings.check_writable()
    with start_nursery() as nursery:
        # Imported late, while the nursery imports torch too.
        from harness.devices.choice import use_device
        from harness.judge.problem import open_problem
        from harness.judge.record import make_record
        from harness.judge.trial import Trial

        with use_device(options.device, listener.notify) as device:
            for job in jobs:
                options.select(job.task, device.info.kind)  # a wrong --case stops everything, at once
            listener.started(device.info)
            for reason in dict.fromkeys(job.unrecorded for job in jobs if job.unrecorded and options.record):
                listener.notify(reason)
            for task, task_jobs in itertools.groupby(jobs, lambda job: job.task):
                with open_problem(task, device) as problem:
                    for job in task_jobs:
                        submission = load_submission(job.path)
                        progress = partial(listener.progress, job)
                        trial = Trial(nursery, device, problem, submission, cache, options, progress)
                        home = standings if options.record and not job.unrecorded else None
                        author = home.last_author(task, submission.name) if home else None
                        run = make_record(trial, trial.run(), author)
                        try:
                            if home:
                                home.record(run, submission.sources)
                        finally:
                            listener.finished(run)  # shown even when the disk is full
    prune_cache(cache)
