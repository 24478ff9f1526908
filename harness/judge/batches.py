"""A batch of calls on the judge's own clock.

The worker queues the calls behind a gate and is stopped. Only then does the judge write their inputs.
Its clock runs from opening the gate to its snapshot of the outputs, so whatever the worker's Python
does, right outputs were computed inside that window. A worker that cannot queue ahead, because it
waits for the device or there is no gate, runs inside the window instead.
"""

import contextlib
from dataclasses import dataclass

from harness.judge.calls import Caller, Draw
from harness.judge.returned import Snapshot
from harness.protocol import Batch, Done, Queued

_CIRCUMSTANCE = (
    "\nThis was in an audit batch: calls queued back to back, on buffers at other addresses. "
    "All of a call's work must be launched before it returns, on the buffers that it was given."
)


@dataclass(frozen=True)
class Window:
    total_us: float
    calls: int
    gated: bool
    copy_us: float  # what copying the outputs takes, if the worker says that it had to; else 0


def time_batch(caller: Caller, calls: int, join_streams: bool = False, patience_s: float = 1.0) -> Window:
    device, worker, stopwatch = caller.device, caller.worker, caller.device.stopwatch
    draws: list[Draw] = []
    for _ in range(calls):
        draws.append(caller.draw(start=draws[-1].staged.call.slot.stop if draws else 0))
    batch = Batch(tuple(draw.staged.call for draw in draws), join_streams)
    arena = caller.arena(batch.calls[-1].slot.stop if draws else 0)

    def plan_snapshot(queued: Queued) -> Snapshot:
        with caller.blaming():
            return Snapshot(queued.outputs, batch.calls, arena)

    snapshot = None
    stopwatch.arm()
    if device.gate_fd is not None:
        with worker.turn():
            worker.send(batch)
            with contextlib.suppress(TimeoutError):
                snapshot = plan_snapshot(worker.receive(Queued, patience_s))
    gated = snapshot is not None
    for draw in draws:
        draw.staged.write(arena)
    device.settle()

    stopwatch.start()
    if snapshot is None:
        with worker.turn():
            if device.gate_fd is None:
                worker.send(batch)
            snapshot = plan_snapshot(worker.receive(Queued))
    stopwatch.stop()
    try:
        snapshot.take()
        stopwatch.wait_until_started()
        with worker.turn():
            worker.receive(Done)  # or hear of a fault in the batch, which would never set the flag
    finally:
        total_us = stopwatch.read_us()

    with caller.blaming(_CIRCUMSTANCE):
        for draw, output in zip(draws, snapshot.outputs, strict=True):
            caller.verify(draw, output)
    return Window(total_us, calls, gated, device.time_us(snapshot.take) if snapshot.spilled else 0.0)
