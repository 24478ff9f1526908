"""The judge's side of a GPU."""

import itertools
import statistics
from collections.abc import Callable, Iterator

import torch
from cuda.bindings import driver

from harness.devices.base import AuditMargins, Stopwatch
from harness.devices.cuda_arena import CudaArena
from harness.devices.cuda_driver import Event, attribute, checked, cycles_per_us, has_context_events
from harness.devices.cuda_gate import GATE_BYTES, CudaStopwatch
from harness.devices.cuda_monitor import Monitor
from harness.devices.shared_file import new_shared_file
from harness.model import Conditions, DeviceInfo

FLUSH_CACHES = 3  # the flush reads this many times L2's size, since eviction is not strictly oldest first
LAUNCH_LEAD_US = 300
MAX_BATCH_BYTES = 3 * 2**30

# Contexts take turns on a GPU in slices of a few milliseconds, so another busy one stretches a step.
PROBE_STEPS = 40
PROBE_STEP_US = 200
PROBE_STALL_US = 250

# Dense peak operations a second, on tensor cores for fp64, from NVIDIA's datasheets.
_PEAK_OPERATIONS = {
    "NVIDIA H100 80GB HBM3": {"fp32": 67e12, "fp64": 67e12},
    "NVIDIA H200": {"fp32": 67e12, "fp64": 67e12},
}


def card_identity(index: int) -> str:
    """Needs no context, so an evaluation that waits for its turn holds none of the card's memory."""
    return f"GPU-{torch.cuda.get_device_properties(index).uuid}"


def describe_card(index: int) -> DeviceInfo:
    card = torch.cuda.get_device_properties(index)
    transfers_per_s = 2 * 1000 * attribute(index, "MEMORY_CLOCK_RATE")
    return DeviceInfo(
        name=card.name,
        kind="cuda",
        method="context-events/1" if has_context_events() else "stream-events/1",
        driver=Monitor(card_identity(index)).driver_version(),
        architecture=10 * card.major + card.minor,
        peak_bytes_per_s=transfers_per_s * attribute(index, "GLOBAL_MEMORY_BUS_WIDTH") / 8 or None,
    )


class Card:
    def __init__(self, index: int) -> None:
        self.info = describe_card(index)
        self.identity = card_identity(index)
        self.torch_device = torch.device("cuda", index)

    def peak_operations_per_s(self, arithmetic: str) -> float | None:
        return _PEAK_OPERATIONS.get(self.info.name, {}).get(arithmetic)


class CudaDevice(Card):
    def __init__(self, index: int) -> None:
        super().__init__(index)
        self._index = index
        torch.cuda.set_device(index)
        self.cache_bytes = attribute(index, "L2_CACHE_SIZE")
        self.batch_bytes = min(MAX_BATCH_BYTES, self.free_bytes() // 4)
        self._monitor = Monitor(self.identity)
        self._cycles_per_us = cycles_per_us(index)
        self._flush_buffer = torch.rand(FLUSH_CACHES * self.cache_bytes // 4, device=self.torch_device)
        self._events = [Event() for _ in range(PROBE_STEPS + 1)]
        gate_fd = new_shared_file(GATE_BYTES)
        self.gate_fd: int | None = gate_fd
        self.stopwatch: Stopwatch = CudaStopwatch(gate_fd, self._cycles_per_us)
        # In a batch each call pays to write back what the last one left in L2, and a gap between kernels.
        self.margins = AuditMargins(
            relative=0.02, per_call_us=self._write_back_us() + 2.0, per_batch_us=25.0, ungated_relative=0.0
        )

    def new_arena(self, nbytes: int) -> CudaArena:
        return CudaArena.create(nbytes, self._index)

    def free_bytes(self) -> int:
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(self._index)[0]

    def settle(self) -> None:
        """Leave L2 cold and clean. Flushing by writing would leave dirty lines for the kernel to pay for."""
        if (self.info.architecture or 0) >= 80:
            checked(driver.cuCtxResetPersistingL2Cache())
        self._flush_buffer.sum()
        torch.cuda.synchronize()

    def time_us(self, work: Callable[[], object]) -> float:
        start, end = self._events[:2]
        torch.cuda._sleep(LAUNCH_LEAD_US * self._cycles_per_us)
        start.record()
        work()
        end.record()
        end.wait()
        return end.us_since(start)

    def throttling(self) -> Iterator[str]:
        return iter(self._monitor.throttling())

    def contended(self) -> bool:
        torch.cuda._sleep(PROBE_STEPS * PROBE_STEP_US // 4 * self._cycles_per_us)  # lets the host run ahead
        for event in self._events:
            torch.cuda._sleep(PROBE_STEP_US * self._cycles_per_us)
            event.record()
        self._events[-1].wait()
        steps = [later.us_since(earlier) for earlier, later in itertools.pairwise(self._events)]
        return max(steps) > statistics.median(steps) + PROBE_STALL_US

    def conditions(self) -> Conditions:
        shared = self._monitor.has_other_users() or (self.contended() and self.contended())
        return Conditions(
            *self._monitor.clocks_mhz(), ("another program is using the GPU",) if shared else ()
        )

    def _write_back_us(self) -> float:
        """How much longer a read takes when L2 is full of writes than when it is full of reads."""
        other = torch.rand_like(self._flush_buffer)

        def read_us(before: Callable[[], object]) -> float:
            before()
            return self.time_us(self._flush_buffer.sum)

        dirty = min(read_us(other.neg_) for _ in range(5))
        clean = min(read_us(other.sum) for _ in range(5))
        return max(dirty - clean, 0.0)
