"""The CUDA driver's calls, with errors raised."""

from typing import Any

import torch
from cuda.bindings import driver

DEFAULT_STREAM = 0  # the legacy default stream, which is torch's too
CONTEXT_EVENTS_SINCE = 12050  # CUDA 12.5


def checked(result: tuple[Any, ...]) -> Any:
    status, *values = result
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise torch.OutOfMemoryError("CUDA out of memory")
    if status != driver.CUresult.CUDA_SUCCESS:
        _, description = driver.cuGetErrorString(status)
        raise RuntimeError(f"CUDA error: {(description or b'').decode()} ({status.name})")
    return values[0] if values else None


def has_context_events() -> bool:
    return bool(checked(driver.cuDriverGetVersion()) >= CONTEXT_EVENTS_SINCE)


def attribute(index: int, name: str) -> int:
    key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(checked(driver.cuDeviceGetAttribute(key, checked(driver.cuDeviceGet(index)))))


def cycles_per_us(index: int) -> int:
    """At the highest clock, so that a sleep is never shorter than asked."""
    return attribute(index, "CLOCK_RATE") // 1000


class Event:
    def __init__(self) -> None:
        self.handle = checked(driver.cuEventCreate(0))

    def record(self) -> None:
        checked(driver.cuEventRecord(self.handle, DEFAULT_STREAM))

    def has_fired(self) -> bool:
        result = driver.cuEventQuery(self.handle)
        if result[0] == driver.CUresult.CUDA_ERROR_NOT_READY:
            return False
        checked(result)
        return True

    def wait(self) -> None:
        checked(driver.cuEventSynchronize(self.handle))

    def us_since(self, earlier: "Event") -> float:
        return float(checked(driver.cuEventElapsedTime(earlier.handle, self.handle))) * 1e3
