"""One call on the judge's own clock.

The worker queues the call behind a gate and is stopped. Only then does the judge stage the inputs. Its
clock runs from opening the gate until the device is its own again, and then it copies the outputs. So
whatever the worker's code does, right outputs were computed inside that window. A worker that cannot
queue ahead, because it waits for the device or the device is the CPU, runs inside the window instead.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from harness.devices.base import Copy, Device, Gate
from harness.judge.snapshot import Snapshot
from harness.judge.worker_process import WorkerProcess
from harness.worker.protocol import Call, Done, Reading, ReadTimer, Returned

UNWATCHED_S = 0.05  # after this the worker is woken, since only it can tell a long kernel from a fault


@dataclass(frozen=True)
class Observation:
    open_us: float  # on the judge's clock
    whole_us: float  # from before the inputs were staged until the outputs were copied
    reading: Reading
    waited: bool  # its host ran inside the window, on a device where it need not
    intruded: bool  # something ran outside the window while the inputs or outputs were there


def observe_call(
    worker: WorkerProcess,
    device: Device,
    arena: torch.Tensor,
    call: Call,
    prepare: Callable[[], Sequence[Copy]],
    room_bytes: int,
    building: bool = False,
    written: Sequence[Copy] = (),
) -> tuple[Any, Observation]:
    """`prepare` gives the copies that stage the inputs. Returns the judge's own copy of the output too.

    The copies in `written` are made along with it, so that those buffers cannot be finished off the clock.
    """
    clock, gate = device.clock, Gate(arena, call.ticket)
    with worker.turn(building):
        worker.send(call)
        worker.receive(Done)
        returned = worker.receive_within(Returned, clock.patience_s) if clock.patience_s else None
    wakings, queued = worker.wakings, returned is not None

    with device.reading_worker(worker.memory_fd) as read_worker:
        snapshot = returned and Snapshot(returned.output, arena, call.slot, read_worker, room_bytes)
        inputs, started = prepare(), time.perf_counter()
        try:
            clock.open(gate, inputs)
            if not returned:
                with worker.turn(building):
                    returned = worker.receive(Returned, UNWATCHED_S if clock.patience_s else 0.0)
            if not clock.has_closed(UNWATCHED_S):
                with worker.turn(building):
                    while not clock.has_closed(0):
                        worker.receive_within(Done, 0)
            clock.take_back()
            snapshot = snapshot or Snapshot(returned.output, arena, call.slot, read_worker, room_bytes)
            snapshot.copies += written
            window = clock.read(snapshot.copies)
        except BaseException:
            worker.close()
            clock.abandon(gate)
            raise
        copied = time.perf_counter()
        reading = worker.ask(ReadTimer(), Reading)
        # A call without the timer signals first, so an honest one can be cut short.
        if unfinished := (returned.finishes_late or not call.with_timer) and snapshot.refresh():
            copied = time.perf_counter()

    return snapshot.output, Observation(
        open_us=window.open_us,
        whole_us=1e6 * (copied - started),
        reading=reading,
        waited=bool(clock.patience_s) and not queued,
        intruded=window.intruded or unfinished or worker.wakings > wakings,
    )
