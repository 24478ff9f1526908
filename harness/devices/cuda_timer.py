"""The worker's timer on a GPU.

A sleep kernel holds the stream while Python launches the work, so launch latency is not timed. It
never waits for the host, which would deadlock on `.item()` or a JIT. A stream event misses work on
other streams; a context-wide event sees it, but trails by up to several microseconds. So both are
recorded, with a control pair that shows how far the wide one trails in this process.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter_ns
from typing import Any

import torch
from cuda.bindings import driver

from harness.devices.cuda_arena import CudaArena
from harness.devices.cuda_driver import DEFAULT_STREAM, Event, checked, cycles_per_us, has_context_events
from harness.devices.cuda_gate import FINISHED, RELEASED, Flags
from harness.protocol import Reading

# A worker that has just woken launches slowly: shorter sleeps let that into the samples.
SLEEP_BEFORE_CONTROL_US = 700
SLEEP_AFTER_CONTROL_US = 500
TICK_US = 0.032  # the events' resolution; a reading is never less


class CudaTimer:
    def __init__(self, gate_fd: int) -> None:
        torch.cuda.synchronize()  # creates the context
        self._context = checked(driver.cuCtxGetCurrent())
        self._sees_all_streams = has_context_events()
        self._flags = Flags(gate_fd)
        self._cycles_per_us = cycles_per_us(0)
        self._stream = torch.cuda.default_stream()
        # Bound now, so that a submission's changes to torch do not reach the timer.
        self._sleep, self._set_stream = torch._C._cuda_sleep, torch.cuda.set_stream
        self._start, self._end, self._context_end = Event(), Event(), Event()
        self._control, self._context_control = Event(), Event()

    def map_arena(self, fd: int, nbytes: int) -> CudaArena:
        return CudaArena.attach(fd, nbytes, 0)

    def measure(self, call: Callable[[], Any]) -> tuple[Any, Reading]:
        self._set_stream(self._stream)
        self._hold_all_streams(
            self._control
        )  # as the call will be held, so that the control is like for like
        self._sleep(SLEEP_BEFORE_CONTROL_US * self._cycles_per_us)
        self._control.record()
        self._record_all_streams(self._context_control)
        self._sleep(SLEEP_AFTER_CONTROL_US * self._cycles_per_us)
        self._hold_all_streams(self._start)

        entered = perf_counter_ns()
        result = call()
        host_us = max(perf_counter_ns() - entered, 1) / 1e3

        self._end.record()
        self._record_all_streams(self._context_end)
        late = self._start.has_fired()
        self.synchronize()
        reading = Reading(_between(self._start, self._end), host_us, late)
        if self._sees_all_streams:
            reading.context_us = _between(self._start, self._context_end)
            reading.idle_lag_us = _between(self._control, self._context_control)
        return result, reading

    @contextmanager
    def behind_gate(self) -> Iterator[None]:
        self._set_stream(self._stream)
        self._flags.queue_wait(RELEASED)
        self._hold_all_streams(self._start)
        yield
        self.join_streams()
        self._flags.queue_set(FINISHED)

    def join_streams(self) -> None:
        self._set_stream(self._stream)
        self._record_all_streams(self._context_end)
        checked(driver.cuStreamWaitEvent(DEFAULT_STREAM, self._context_end.handle, 0))
        self._hold_all_streams(self._end)

    def synchronize(self) -> None:
        checked(driver.cuCtxSynchronize())

    def _hold_all_streams(self, event: Event) -> None:
        event.record()
        if self._sees_all_streams:
            checked(driver.cuCtxWaitEvent(self._context, event.handle))

    def _record_all_streams(self, event: Event) -> None:
        if self._sees_all_streams:
            checked(driver.cuCtxRecordEvent(self._context, event.handle))
        else:
            event.record()


def _between(earlier: Event, later: Event) -> float:
    return round(max(later.us_since(earlier), TICK_US), 3)
