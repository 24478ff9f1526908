"""The CPU as a device: one thread, the host clock, and caches left as they are."""

import mmap
import os
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from time import perf_counter_ns, thread_time_ns
from typing import Any

import psutil
import torch

from harness.devices.base import AuditMargins, Stopwatch
from harness.devices.shared_file import new_shared_file
from harness.model import Conditions, DeviceInfo
from harness.protocol import Reading

PROBE_NS = 10_000_000  # several of the scheduler's time slices
LEAST_SHARE_OF_A_CORE = 0.7


class CpuArena:
    def __init__(self, fd: int, nbytes: int) -> None:
        self.fd = fd
        self._memory = mmap.mmap(fd, nbytes, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self.bytes = self.window(0, nbytes)

    def window(self, start: int, nbytes: int) -> torch.Tensor:
        return torch.frombuffer(self._memory, dtype=torch.uint8, offset=start, count=nbytes)

    def close(self) -> None:
        os.close(self.fd)  # the mapping goes with the last tensor that views it


class CpuTimer:
    def __init__(self) -> None:
        torch.set_num_threads(1)  # waking a thread pool would take longer than the kernels

    def map_arena(self, fd: int, nbytes: int) -> CpuArena:
        return CpuArena(fd, nbytes)

    def measure(self, call: Callable[[], Any]) -> tuple[Any, Reading]:
        started = perf_counter_ns()
        result = call()
        elapsed_us = max(perf_counter_ns() - started, 1) / 1e3
        return result, Reading(elapsed_us, elapsed_us)

    def behind_gate(self) -> AbstractContextManager[None]:
        return nullcontext()

    def join_streams(self) -> None:
        """The CPU has no streams."""

    def synchronize(self) -> None:
        """Work on the CPU is done when its call returns."""


class CpuStopwatch:
    _started = _stopped = 0

    def arm(self) -> None:
        """There is no gate: the worker is stopped until the clock runs."""

    def start(self) -> None:
        self._started = perf_counter_ns()

    def stop(self) -> None:
        self._stopped = perf_counter_ns()

    def wait_until_started(self) -> None:
        """`start` does not return before the clock runs."""

    def read_us(self) -> float:
        return (self._stopped - self._started) / 1e3


class CpuDevice:
    identity = "cpu"
    gate_fd: int | None = None
    cache_bytes = 0
    batch_bytes = 256 * 2**20
    # A batch runs through more memory than the caches hold, which can triple an honest time.
    margins = AuditMargins(relative=0.1, per_call_us=100.0, per_batch_us=100.0, ungated_relative=2.0)

    def __init__(self) -> None:
        self.info = DeviceInfo(name=f"CPU ({_model_name()})", kind="cpu", method="host-clock/1")
        self.torch_device = torch.device("cpu")
        self.stopwatch: Stopwatch = CpuStopwatch()
        torch.set_num_threads(1)  # the judge's idle pool would spin while the worker is timed

    def new_arena(self, nbytes: int) -> CpuArena:
        return CpuArena(new_shared_file(nbytes), nbytes)

    def free_bytes(self) -> int:
        return psutil.virtual_memory().available

    def settle(self) -> None:
        """Nothing is queued, and the caches are not flushed."""

    def time_us(self, work: Callable[[], object]) -> float:
        started = perf_counter_ns()
        work()
        return (perf_counter_ns() - started) / 1e3

    def peak_operations_per_s(self, arithmetic: str) -> float | None:
        return None

    def throttling(self) -> Iterator[str]:
        return iter(())

    def contended(self) -> bool:
        started, cpu_started = perf_counter_ns(), thread_time_ns()
        while (elapsed := perf_counter_ns() - started) < PROBE_NS:
            pass
        return thread_time_ns() - cpu_started < LEAST_SHARE_OF_A_CORE * elapsed

    def conditions(self) -> Conditions:
        return Conditions(disturbances=("other programs are using the CPU",) if self.contended() else ())


def _model_name() -> str:
    named = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1].strip() if named else platform.machine()
