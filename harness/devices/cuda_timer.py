"""The worker's side of a GPU: its calls wait on the GPU for the gate, so their Python is not timed.

The judge's clock also runs through the timer's events and the end's signal, 6 to 9 µs that a forger could
save. So a call without the timer is as lean as a forger's: it signals first, and the judge gets the GPU
back the moment that this context is idle.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from cuda.bindings import driver

from harness.devices.base import Gate, SharedMemory
from harness.devices.cuda_arena import CudaArena
from harness.devices.cuda_driver import (
    DEFAULT_STREAM,
    Event,
    checked,
    has_context_events,
    queue_wait,
    send_queued,
)
from harness.devices.cuda_free_memory import FreeMemory
from harness.devices.cuda_sharing import Exporter

LEAST_US = 0.001  # two events may fall in one tick
# The first launch after a switch of context reads up to 0.4 µs longer in some processes than in others. An
# empty kernel takes that on itself. It lengthens the judge's window, which only a short kernel needs to bear.
LEAD_IN_UNDER_US = 1000.0


class CudaTimer:
    def __init__(self) -> None:
        torch.cuda.synchronize()  # creates the context
        self._context = checked(driver.cuCtxGetCurrent())
        self._sees_all_streams = has_context_events()
        self._stream = torch.cuda.default_stream()
        # Bound now, so that a submission's changes to torch do not reach the timer.
        self._sleep, self._set_stream = torch._C._cuda_sleep, torch.cuda.set_stream
        self._start, self._end = Event(), Event()
        self._opened, self._all_done = Event(timed=False), Event(timed=False)
        self._with_timer = False
        self._last_us = 0.0
        self.do_nothing()  # loading a kernel behind the gate would wait for it
        self._exporter = Exporter()
        self._free_memory: FreeMemory | None = None

    def map_arena(self, fds: Sequence[int], nbytes: int) -> CudaArena:
        return CudaArena.attach(fds, nbytes, 0)

    def start(self, gate: Gate, with_timer: bool) -> None:
        self._with_timer = with_timer
        self._exporter.release()
        self._set_stream(self._stream)
        queue_wait(DEFAULT_STREAM, gate.released, gate.ticket)
        if with_timer and self._last_us < LEAD_IN_UNDER_US:
            self.do_nothing()
        opened = self._start if with_timer else self._opened
        opened.record()
        if self._sees_all_streams:
            checked(driver.cuCtxWaitEvent(self._context, opened.handle))
        if not with_timer:
            checked(driver.cuMemsetD32Async(gate.finished, gate.ticket, 1, DEFAULT_STREAM))

    def stop(self, gate: Gate) -> None:
        if self._with_timer:
            self._end.record()
            if self._sees_all_streams:
                checked(driver.cuCtxRecordEvent(self._context, self._all_done.handle))
                checked(driver.cuStreamWaitEvent(DEFAULT_STREAM, self._all_done.handle, 0))
            checked(driver.cuStreamWriteValue32(DEFAULT_STREAM, gate.finished, gate.ticket, 0))
        send_queued(DEFAULT_STREAM)

    def read_us(self, host_us: float) -> float | None:
        if not self._with_timer:
            return None
        self._last_us = round(max(self._end.us_since(self._start), LEAST_US), 3)
        return self._last_us

    def share(self, address: int, nbytes: int) -> SharedMemory:
        return self._exporter.share(address, nbytes)

    @contextmanager
    def poisoned_free_memory(self) -> Iterator[None]:
        self._free_memory = FreeMemory()
        self.synchronize()
        yield

    def stray_write(self) -> str | None:
        free_memory, self._free_memory = self._free_memory, None
        return free_memory.stray_write() if free_memory else None

    def do_nothing(self) -> None:
        self._sleep(1)

    def synchronize(self) -> None:
        checked(driver.cuCtxSynchronize())
