"""The judge's side of a GPU."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

import torch

from harness.core.model import ONE_STREAM_METHOD, Conditions, DeviceInfo
from harness.devices.base import Clock, ReadMemory
from harness.devices.cuda_arena import CudaArena
from harness.devices.cuda_clock import CudaClock
from harness.devices.cuda_driver import attribute, has_context_events
from harness.devices.cuda_monitor import Monitor
from harness.devices.cuda_sharing import importing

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
        method="judge-clock/1" if has_context_events() else ONE_STREAM_METHOD,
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
    def __init__(self, index: int, label: str) -> None:
        super().__init__(index)
        self.label = label
        self._index = index
        torch.cuda.set_device(index)
        self.cache_bytes = attribute(index, "L2_CACHE_SIZE")
        self._monitor = Monitor(self.identity)
        self.clock: Clock = CudaClock(index, self.cache_bytes, (self.info.architecture or 0) >= 80)

    def new_arena(self, nbytes: int) -> CudaArena:
        return CudaArena.create(nbytes, self._index)

    def reading_worker(self, memory_fd: int) -> AbstractContextManager[ReadMemory]:
        return importing(self.torch_device)

    def free_bytes(self) -> int:
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(self._index)[0]

    def throttling(self) -> Iterator[str]:
        return iter(self._monitor.throttling())

    def conditions(self) -> Conditions:
        return Conditions(*self._monitor.clocks_mhz())
