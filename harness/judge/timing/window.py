"""One call on the judge's own clock.

The worker queues the call behind a gate and is stopped. Only then does the judge stage the inputs. Its
clock runs from opening the gate until the device is its own again, and then it copies the outputs. So
whatever the worker's code does, right outputs were computed inside that window. For a whole call, as
on the CPU, the worker is woken as the gate opens, and its Python runs inside the window too.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from harness.devices.base import Copy, Device, Gate
from harness.devices.metering import Metering
from harness.judge.snapshot import Snapshot
from harness.judge.worker_process import WorkerProcess
from harness.worker.protocol import Call, Done, Reading, ReadTimer, Returned

# A quick reply is awaited without sleeping. For longer, the judge could slow a worker that shares its core.
EAGER_S = 0.001
UNWATCHED_S = 0.05  # after this the worker is woken, since only it can tell a long kernel from a fault


@dataclass(frozen=True)
class Observation:
    open_us: float  # on the judge's clock
    whole_us: float  # from before the inputs were staged until the outputs were copied
    reading: Reading
    queued: bool  # the call returned before the gate opened
    intruded: bool  # something ran outside the window while the inputs or outputs were there


def observe_call(
    worker: WorkerProcess,
    device: Device,
    arena: torch.Tensor,
    call: Call,
    prepare: Callable[[], Sequence[Copy]],
    room_bytes: int,
    patience_s: float,
    building: bool = False,
    written: Sequence[Copy] = (),
) -> tuple[Any, Observation]:
    """`prepare` gives the copies that stage the inputs. Returns the judge's own copy of the output too.

    The gate stays shut for up to `patience_s` while the worker queues the call.
    The copies in `written` are made with the output's, so those buffers cannot be finished off the clock.
    """
    clock, gate = device.clock, Gate(arena, call.ticket)
    eagerly_s = EAGER_S if clock.can_queue else 0.0  # on the CPU, the worker may need the judge's core
    with worker.turn(building):
        worker.send(call)
        worker.receive(Done, eagerly_s)
        is_whole = call.metering == Metering.WHOLE
        is_late = is_whole and not worker.receive_within(Done, patience_s, eagerly_s)
        returned = None if is_whole else worker.receive_within(Returned, patience_s, eagerly_s)
    wakings, queued = worker.wakings, returned is not None

    with device.reading_worker(worker.memory_fd) as read_worker:
        snapshot = returned and Snapshot(returned.output, arena, call.slot, read_worker, room_bytes)
        inputs, started = prepare(), time.perf_counter()
        try:
            with ExitStack() as awake:
                wake = partial(awake.enter_context, worker.turn(building))
                clock.open(gate, inputs, None if returned else wake)
                if is_late:
                    worker.receive(Done)
                returned = returned or worker.receive(Returned, eagerly_s)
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
        reading = worker.ask(ReadTimer(), Reading, eagerly_s=eagerly_s)
        # A lean call signals its end first, so an honest one can be cut short.
        if unfinished := (returned.finishes_late or call.metering == Metering.LEAN) and snapshot.refresh():
            copied = time.perf_counter()

    return snapshot.output, Observation(
        open_us=window.open_us,
        whole_us=1e6 * (copied - started),
        reading=reading,
        queued=queued,
        intruded=window.intruded or unfinished or worker.wakings > wakings,
    )
