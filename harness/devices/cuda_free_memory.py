"""Poisons the free memory in torch's allocator, which then acts as guard bands for a kernel's tensors."""

import ctypes
from collections.abc import Iterator

import torch
from cuda.bindings import driver

from harness.devices.base import POISON_BYTE
from harness.devices.cuda_driver import DEFAULT_STREAM, checked

BAND_BYTES = 32 * 2**10  # checked at each end of a free range that the call never allocated
MOST_STRETCHES = 128
MOST_EVENTS = 200_000
_DEFAULT_POOL = (0, 0)  # the others belong to captured graphs
_RETURNS_MEMORY = ("segment_free", "segment_unmap")


class FreeMemory:
    """Create before a call. Poisons all free blocks, which include the last call's outputs."""

    def __init__(self) -> None:
        segments = torch.cuda.memory_snapshot() if torch.cuda.get_allocator_backend() == "native" else []
        self._poisoned = [
            range(block["address"], block["address"] + block["size"])
            for segment in segments
            if segment["segment_pool_id"] == _DEFAULT_POOL
            for block in segment["blocks"]
            if block["state"] == "inactive"
        ]
        for free in self._poisoned:
            checked(driver.cuMemsetD8Async(free.start, POISON_BYTE, len(free), DEFAULT_STREAM))
        if self._poisoned:
            torch.cuda.memory._record_memory_history("all", None, "python", MOST_EVENTS)

    def stray_write(self) -> str | None:
        """After the call: where it wrote to memory that was never given to one of its tensors."""
        if not self._poisoned:
            return None
        events = torch.cuda.memory._snapshot()["device_traces"][0]
        torch.cuda.memory._record_memory_history(None)
        if not 0 < len(events) < MOST_EVENTS or any(event["action"] in _RETURNS_MEMORY for event in events):
            return None  # the allocation history is incomplete, or some memory went back to the driver
        given = sorted({(e["addr"], e["addr"] + e["size"]) for e in events if e["action"] == "alloc"})
        ends, starts = ({span[side]: span[1] - span[0] for span in given} for side in (1, 0))
        for stretch in list(_never_given(self._poisoned, given))[:MOST_STRETCHES]:
            if not _holds_poison(stretch[:BAND_BYTES]):
                return _beside("past the end", ends.get(stretch.start))
            if not _holds_poison(stretch[-BAND_BYTES:]):
                return _beside("before the start", starts.get(stretch.stop))
        return None


def _never_given(poisoned: list[range], given: list[tuple[int, int]]) -> Iterator[range]:
    for free in poisoned:
        start = free.start
        for given_start, given_stop in given:
            if given_stop > start and given_start < free.stop:
                if given_start > start:
                    yield range(start, given_start)
                start = given_stop
        if start < free.stop:
            yield range(start, free.stop)


def _holds_poison(addresses: range) -> bool:
    """Read on the host, since a temporary on the GPU would be carved out of this very memory."""
    copy = ctypes.create_string_buffer(len(addresses))
    checked(driver.cuMemcpyDtoH(ctypes.addressof(copy), addresses.start, len(addresses)))
    return copy.raw == bytes([POISON_BYTE]) * len(addresses)


def _beside(side: str, tensor_bytes: int | None) -> str:
    if tensor_bytes is None:
        return "into memory that none of its tensors holds"
    return f"{side} of a tensor of {tensor_bytes:,} bytes that it allocated"
