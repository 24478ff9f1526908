"""Compiling several submissions at once, before any is timed.

Each is imported in a worker that sees no GPU. Only torch's extension folder is kept, where ninja later
checks every command again. So a file that acts differently without a GPU, or fails, loses only time.
"""

import os
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.core.errors import Failure
from harness.core.model import DeviceInfo
from harness.evaluator.orders import Listener, Order
from harness.judge.options import Limits
from harness.judge.worker_process import WorkerProcess
from harness.sandbox.builds import claim_folder, is_built
from harness.sandbox.nursery import Nursery
from harness.submission.files import Submission
from harness.submission.requirements import check_can_run
from harness.worker.protocol import Done, Load

BYTES_PER_BUILD = 4 * 2**30  # nvcc and g++ side by side, each on torch's headers


@dataclass(frozen=True)
class Build:
    order: Order
    limits: Limits


def worth_prebuilding(submission: Submission, device: DeviceInfo) -> bool:
    if not submission.mentions("cpp_extension"):
        return False
    try:
        check_can_run(submission, device)
    except Failure:
        return False
    return True


def prebuild(
    nursery: Nursery, cache: Path, device: DeviceInfo, builds: Mapping[str, Build], listener: Listener
) -> dict[str, float]:
    """`builds` is keyed by build folder. Returns about how long each took."""
    due = [key for key in builds if not is_built(cache, key)]
    at_once = min(
        len(os.sched_getaffinity(0)), psutil.virtual_memory().available // BYTES_PER_BUILD, len(due)
    )
    seconds: dict[str, float] = {}
    running: deque[tuple[str, Iterator[float]]] = deque()

    def finish_oldest() -> None:
        key, steps = running.popleft()
        listener.progress(builds[key].order.submission.name, f"building, {at_once} at a time")
        seconds[key] = max(steps, default=0.0)

    with ExitStack() as interrupted:
        for key in due if at_once > 1 else ():
            if len(running) == at_once:
                finish_oldest()
            steps = _build(nursery, cache, key, builds[key], device)
            interrupted.enter_context(closing(steps))
            next(steps)
            running.append((key, steps))
        while running:
            finish_oldest()
    return seconds


def _build(
    nursery: Nursery, cache: Path, key: str, build: Build, device: DeviceInfo
) -> Generator[float, None, None]:
    """Yields once when the import has started, and then the time that it took."""
    order, started = build.order, time.monotonic()
    load = Load(order.task.sources, order.submission.sources, _architecture_list(device))
    with claim_folder(cache, key) as folder:
        folder.open()
        worker = WorkerProcess(nursery, "cpu" if device.kind == "cpu" else "", folder, order.submission)
        with closing(worker), suppress(Failure):
            worker.wait_until_ready()
            worker.impose(build.limits)
            with worker.turn(building=True):
                worker.send(load)
                yield 0.0
                worker.receive(Done)
        folder.keep_only("extensions")
        folder.close(reusable=not worker.was_cut_short)
    yield time.monotonic() - started


def _architecture_list(device: DeviceInfo) -> str | None:
    """What torch would choose if it saw the card."""
    return f"{device.architecture // 10}.{device.architecture % 10}+PTX" if device.architecture else None
