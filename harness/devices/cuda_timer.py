"""The worker's side of a GPU: its launches wait on the GPU for the gate, so their Python is not timed.

The judge's clock also counts the worker's events or tracing and its end signal: 6 to 12 µs that a cheating
worker could skip. So a lean call has none of these: it signals before it launches, and the judge gets the
GPU back as soon as this context is idle.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from cuda.bindings import driver

from harness.devices import cuda_lead_in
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
from harness.devices.cuda_trace import Trace
from harness.devices.metering import Metering

LEAST_US = 0.001  # two events may fall in one tick
# The first launch after a context switch reads up to 0.4 µs longer in some processes, so an empty kernel goes
# first. That lengthens the judge's window, so event timing does it only for kernels shorter than this.
LEAD_IN_UNDER_US = 1000.0


class CudaTimer:
    traced_launches = 0

    def __init__(self) -> None:
        torch.cuda.synchronize()  # creates the context
        self._context = checked(driver.cuCtxGetCurrent())
        self._sees_all_streams = has_context_events()
        self._stream = torch.cuda.default_stream()
        # Bound now, so that a submission's changes to torch do not reach the timer.
        self._sleep, self._set_stream = torch._C._cuda_sleep, torch.cuda.set_stream
        self._start, self._end = Event(), Event()
        self._opened, self._all_done = Event(timed=False), Event(timed=False)
        self._trace, self._lead_in = Trace(), cuda_lead_in.LeadIn()
        self._metering = Metering.WHOLE
        self._last_us = 0.0
        self._trace.turn_on()  # start CUPTI now, while a spare worker has time to wait
        self._lead_in.launch()  # load its kernels now: loading one behind a closed gate would block
        self.synchronize()
        self._trace.turn_off()
        self._exporter = Exporter()
        self._free_memory: FreeMemory | None = None

    def map_arena(self, fds: Sequence[int], nbytes: int) -> CudaArena:
        return CudaArena.attach(fds, nbytes, 0)

    def start(self, gate: Gate, metering: Metering) -> None:
        self._metering = metering
        self._exporter.release()
        self._set_stream(self._stream)
        if metering == Metering.TRACE:
            self._trace.turn_on()
        else:
            self._trace.turn_off()
        queue_wait(DEFAULT_STREAM, gate.released, gate.ticket)
        if metering == Metering.WHOLE:
            # The event fires as the gate opens, so Python starts while the empty kernel makes the GPU switch
            # to this context. That head start makes up for the cold caches of a process just woken.
            self._opened.record()
            return self.do_nothing()
        if metering == Metering.TRACE:
            self._lead_in.launch()
        elif metering == Metering.EVENTS and self._last_us < LEAD_IN_UNDER_US:
            self.do_nothing()
        opened = self._start if metering == Metering.EVENTS else self._opened
        opened.record()
        if self._sees_all_streams:
            checked(driver.cuCtxWaitEvent(self._context, opened.handle))
        if metering == Metering.LEAN:
            checked(driver.cuMemsetD32Async(gate.finished, gate.ticket, 1, DEFAULT_STREAM))

    def wait_for_gate(self, gate: Gate) -> None:
        checked(driver.cuEventSynchronize(self._opened.handle))

    def stop(self, gate: Gate) -> None:
        if self._metering == Metering.EVENTS:
            self._end.record()
        if self._metering != Metering.LEAN:
            if self._sees_all_streams:
                checked(driver.cuCtxRecordEvent(self._context, self._all_done.handle))
                checked(driver.cuStreamWaitEvent(DEFAULT_STREAM, self._all_done.handle, 0))
            checked(driver.cuStreamWriteValue32(DEFAULT_STREAM, gate.finished, gate.ticket, 0))
        send_queued(DEFAULT_STREAM)

    def read_us(self) -> float | None:
        spans = self._trace.take()[cuda_lead_in.LAUNCHES :]
        self.traced_launches = len(spans)
        if self._metering == Metering.EVENTS:
            self._last_us = round(max(self._end.us_since(self._start), LEAST_US), 3)
            return self._last_us
        return max((max(end for _, end in spans) - spans[0][0]) / 1e3, LEAST_US) if spans else None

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
