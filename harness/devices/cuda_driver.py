"""The CUDA driver's calls, with errors raised."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import UUID

import torch
from cuda.bindings import driver

DEFAULT_STREAM = 0  # the legacy default stream, which is torch's too
CONTEXT_EVENTS_SINCE = 12050  # CUDA 12.5
ON_WSL = Path("/dev/dxg").exists()


class NotSupported(RuntimeError):
    """This card or driver lacks the call."""


def checked(result: tuple[Any, ...]) -> Any:
    status, *values = result
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise torch.OutOfMemoryError("CUDA out of memory")
    if status != driver.CUresult.CUDA_SUCCESS:
        _, description = driver.cuGetErrorString(status)
        kind = NotSupported if status == driver.CUresult.CUDA_ERROR_NOT_SUPPORTED else RuntimeError
        raise kind(f"CUDA error: {(description or b'').decode()} ({status.name})")
    return values[0] if values else None


def driver_version() -> int:
    return int(checked(driver.cuDriverGetVersion()))


def has_context_events() -> bool:
    return driver_version() >= CONTEXT_EVENTS_SINCE


def slice_uuid(index: int) -> UUID:
    """The UUID of a MIG slice. In CUDA 12, plain cuDeviceGetUuid gives that of the whole GPU."""
    ask = driver.cuDeviceGetUuid if driver.CUDA_VERSION >= 13000 else driver.cuDeviceGetUuid_v2
    return UUID(bytes=checked(ask(checked(driver.cuDeviceGet(index)))).bytes)


def attribute(index: int, name: str) -> int:
    key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(checked(driver.cuDeviceGetAttribute(key, checked(driver.cuDeviceGet(index)))))


def load_kernel(ptx: bytes, name: bytes) -> object:
    """Into the current context."""
    return checked(driver.cuModuleGetFunction(checked(driver.cuModuleLoadData(ptx)), name))


def new_stream() -> object:
    """Create a stream that does not synchronise with the default stream."""
    return checked(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))


def send_queued(stream: object) -> None:
    """Submit work that we await without CUDA. WSL2's driver holds launches until the stream is queried."""
    if ON_WSL:
        driver.cuStreamQuery(stream)


def queue_set(stream: object, words: Mapping[int, int]) -> None:
    """Write each value to its address, in order."""
    writes = [driver.CUstreamBatchMemOpParams() for _ in words]
    for write, (address, value) in zip(writes, words.items(), strict=True):
        write.operation = driver.CUstreamBatchMemOpType.CU_STREAM_MEM_OP_WRITE_VALUE_32
        write.writeValue.address, write.writeValue.value = address, value
    checked(driver.cuStreamBatchMemOp(stream, len(writes), writes, 0))
    send_queued(stream)


def queue_wait(stream: object, address: int, value: int) -> None:
    """Make the stream wait until `address` holds `value`. The wait does not occupy the GPU."""
    equal = driver.CUstreamWaitValue_flags.CU_STREAM_WAIT_VALUE_EQ
    checked(driver.cuStreamWaitValue32(stream, address, value, equal))


class SpareContext:
    """A second context in this process, which is current inside `with`."""

    def __init__(self, index: int) -> None:
        parameters = (None,) if driver.CUDA_VERSION >= 13000 else ()
        self._handle = checked(driver.cuCtxCreate(*parameters, 0, checked(driver.cuDeviceGet(index))))
        # This context's kernels need no stack, which would take half of its memory.
        checked(driver.cuCtxSetLimit(driver.CUlimit.CU_LIMIT_STACK_SIZE, 0))
        checked(driver.cuCtxPopCurrent())

    def __enter__(self) -> None:
        checked(driver.cuCtxPushCurrent(self._handle))

    def __exit__(self, *_: object) -> None:
        driver.cuCtxPopCurrent()


class Event:
    def __init__(self, timed: bool = True) -> None:
        flags = 0 if timed else driver.CUevent_flags.CU_EVENT_DISABLE_TIMING
        self.handle = checked(driver.cuEventCreate(flags))

    def record(self) -> None:
        checked(driver.cuEventRecord(self.handle, DEFAULT_STREAM))

    def us_since(self, earlier: "Event") -> float:
        return float(checked(driver.cuEventElapsedTime(earlier.handle, self.handle))) * 1e3
