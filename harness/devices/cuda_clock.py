"""The judge's clock on a GPU. docs/trust.md gives the reasoning.

    spare context   lead                                 closing
    judge's context       staging: inputs, flush                copying: outputs
    worker                                       the call

`lead`, `staging`, `closing` and `copying` are watches: kernels that hold the GPU and read its clock.
The window runs from the end of `staging` to `closing`, and includes two context switches. Their cost varies
with the GPU's clocks, so each call measures the switch after `lead`. The window closes in a spare context
because the flush always evicts that context's saved state from L2. Whether the judge's own state is evicted
depends on the kernel, and changes the time by 4 µs.
"""

import time
from collections.abc import Callable, Sequence

import torch
from cuda.bindings import driver

from harness.core.errors import UsageError
from harness.devices.base import Copy, Gate, Window
from harness.devices.cuda_driver import (
    DEFAULT_STREAM,
    SpareContext,
    checked,
    new_stream,
    queue_set,
    queue_wait,
)
from harness.devices.cuda_watch import Watch
from harness.devices.switch_cost import SwitchCost

FLUSH_CACHES = 3  # the flush reads this many times L2's size, since eviction is not strictly oldest first
LAUNCH_S = 20e-6  # for a launch to reach the GPU
WAKING_S = 150e-6  # for a stopped worker to be running again
STOPPING_US = 1000.0  # for a worker that was awake to reply and be stopped. Any longer is charged
STALLED_S = 30.0


class CudaClock:
    can_queue = True
    typical_share = 0.5

    def __init__(self, index: int, cache_bytes: int, can_pin_cache: bool) -> None:
        self._can_pin_cache = can_pin_cache
        self._flush_buffer = torch.ones(FLUSH_CACHES * cache_bytes // 4, dtype=torch.float32, device=index)
        self._stream, self._default_stream = new_stream(), torch.cuda.default_stream()
        self._staging, self._copying = Watch(self._stream), Watch(self._stream)
        self._spare = SpareContext(index)
        with self._spare:
            self._spare_stream = new_stream()
            self._lead, self._closing = Watch(self._spare_stream), Watch(self._spare_stream)
        self._switch = SwitchCost()

    def open(self, gate: Gate, inputs: Sequence[Copy], wake_worker: Callable[[], None] | None) -> None:
        self._flush()  # so that the measured context switch always starts from the same L2 state
        checked(driver.cuCtxSynchronize())
        with self._spare:
            self._lead.launch()
        _wait_for(lambda: self._lead.notes.running)
        if self._can_pin_cache:
            checked(driver.cuCtxResetPersistingL2Cache())
        _hand_over(self._lead, self._staging)
        with self._spare:
            queue_wait(self._spare_stream, gate.finished, gate.ticket)
            self._closing.launch()
        _copy(inputs)
        self._flush()
        if wake_worker:
            checked(driver.cuStreamSynchronize(DEFAULT_STREAM))  # so the worker sleeps through a long copy
            wake_worker()
            _spin_until(lambda: False, WAKING_S)
        # Queue both writes in one batch: once another context can run, the GPU takes no new work from ours.
        queue_set(DEFAULT_STREAM, {gate.released: gate.ticket, self._staging.stop_flag: 1})
        _wait_for(lambda: self._staging.notes.ended_ns)

    def has_closed(self, within_s: float) -> bool:
        return _spin_until(lambda: self._closing.notes.running, within_s)

    def take_back(self) -> None:
        _hand_over(self._closing, self._copying)

    def read(self, outputs: Sequence[Copy]) -> Window:
        _copy(outputs)
        queue_set(DEFAULT_STREAM, {self._copying.stop_flag: 1})
        checked(driver.cuCtxSynchronize())

        self._switch.add(self._staging.us_since(self._lead), self._lead.was_unbroken)
        watches = (self._lead, self._staging, self._closing, self._copying)
        unbroken = all(watch.was_unbroken for watch in watches)
        detour = self._switch.is_detour(self._copying.us_since(self._closing))
        overstayed_us = max(self._closing.duration_us - STOPPING_US, 0.0)
        open_us = self._closing.us_since(self._staging) - 2 * self._switch.us + overstayed_us
        return Window(open_us, intruded=detour or not unbroken)

    def abandon(self, gate: Gate) -> None:
        for watch in (self._lead, self._staging, self._closing, self._copying):
            watch.notes.stop = True
        # Unchecked: after a fault in this context every call fails, and that fault is the one to report.
        driver.cuStreamWriteValue32(DEFAULT_STREAM, gate.finished, gate.ticket, 0)
        if driver.cuCtxSynchronize()[0] == driver.CUresult.CUDA_SUCCESS:
            driver.cuStreamSynchronize(self._spare_stream)

    def _flush(self) -> None:
        """Flush L2 by reading, since writing would leave dirty lines for the timed kernel to pay for."""
        torch.cuda.set_stream(self._default_stream)  # a task may have changed the current stream
        self._flush_buffer.sum()


def _hand_over(holder: Watch, successor: Watch) -> None:
    """Pass the GPU from the spare context to the judge's own, with no idle gap for a worker to use."""
    successor.launch()
    _spin_until(lambda: False, LAUNCH_S)
    holder.notes.stop = True
    _wait_for(lambda: successor.notes.running)


def _copy(copies: Sequence[Copy]) -> None:
    for target, source in copies:
        checked(driver.cuMemcpyDtoDAsync(target.data_ptr(), source.data_ptr(), len(target), DEFAULT_STREAM))


def _spin_until(holds: Callable[[], object], within_s: float) -> bool:
    deadline = time.perf_counter() + within_s
    while not holds():
        if time.perf_counter() > deadline:
            return False
    return True


def _wait_for(holds: Callable[[], object]) -> None:
    if not _spin_until(holds, STALLED_S):
        raise UsageError(f"the GPU gave the judge no turn in {STALLED_S:g} s; look at it with nvidia-smi")
