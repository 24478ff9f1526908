"""The worker's timer and the judge's clock on the CPU. Nothing can be queued, so Python is timed too."""

import ctypes
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter_ns

import torch

from harness.devices.base import POISON_BYTE, Copy, Gate, SharedMemory, Window
from harness.devices.cpu_arena import CpuArena
from harness.devices.metering import Metering

_KEPT_BYTES, _LARGEST_KEPT_BLOCK = 2**30, 2**25  # the latter is the most that glibc allows
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # mallopt's names for those two settings
_M_PERTURB = -6  # glibc then fills what malloc returns with the complement of the byte given


class CpuTimer:
    traced_launches = 0

    def __init__(self) -> None:
        torch.set_num_threads(1)  # waking a thread pool would take longer than the kernels
        # Left alone, glibc gives freed tensors back to the system in some processes and not in others. Their
        # page faults then make one kernel read several times longer from one run to the next.
        self._mallopt = ctypes.CDLL(None).mallopt
        self._mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        self._mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK)

    def map_arena(self, fds: Sequence[int], nbytes: int) -> CpuArena:
        return CpuArena(fds[0], nbytes)

    def start(self, gate: Gate, metering: Metering) -> None:
        """Nothing can be queued."""

    def wait_for_gate(self, gate: Gate) -> None:
        released = ctypes.c_uint32.from_address(gate.released)
        while released.value != gate.ticket:
            os.sched_yield()

    def stop(self, gate: Gate) -> None:
        """The worker's reply to the judge signals the end of the call."""

    def read_us(self) -> None:
        """The CPU has no device time apart from the host's."""

    def share(self, address: int, nbytes: int) -> SharedMemory:
        return SharedMemory(b"", address)

    @contextmanager
    def poisoned_free_memory(self) -> Iterator[None]:
        self._mallopt(_M_PERTURB, POISON_BYTE ^ 0xFF)
        try:
            yield
        finally:
            self._mallopt(_M_PERTURB, 0)

    def stray_write(self) -> None:
        """malloc keeps no free memory that could be watched."""

    def do_nothing(self) -> None:
        pass

    def synchronize(self) -> None:
        """Work on the CPU is done when its call returns."""


class CpuClock:
    can_queue = False
    typical_share = 0.25  # other programs often lengthen a window, and never shorten one
    _opened = _closed = 0

    def open(self, gate: Gate, inputs: Sequence[Copy], wake_worker: Callable[[], None] | None) -> None:
        _copy(inputs)
        ctypes.c_uint32.from_address(gate.released).value = gate.ticket
        self._opened = perf_counter_ns()
        if wake_worker:
            wake_worker()

    def has_closed(self, within_s: float) -> bool:
        return True

    def take_back(self) -> None:
        self._closed = perf_counter_ns()

    def read(self, outputs: Sequence[Copy]) -> Window:
        _copy(outputs)
        return Window((self._closed - self._opened) / 1e3, intruded=False)

    def abandon(self, gate: Gate) -> None:
        """Nothing is queued."""


def _copy(copies: Sequence[Copy]) -> None:
    for target, source in copies:
        target.copy_(source)
