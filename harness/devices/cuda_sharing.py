"""The judge reads a worker's own tensors in place, by CUDA IPC. None of the judge's memory is exposed."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from cuda.bindings import driver

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.devices.base import ReadMemory, SharedMemory, Unreadable
from harness.devices.cuda_arena import device_bytes
from harness.devices.cuda_driver import DEFAULT_STREAM, ON_WSL, checked

HANDLE_BYTES = 64
_SUCCESS = driver.CUresult.CUDA_SUCCESS
_CANNOT_SHARE = (
    "returns its own tensor, and this driver cannot share one (CUDA IPC); fill the out-buffer instead"
)


class Exporter:
    """The worker's side."""

    def __init__(self) -> None:
        self._copies: list[int] = []

    def share(self, address: int, nbytes: int) -> SharedMemory:
        if shared := _export(address, nbytes):
            return shared
        # Only cudaMalloc memory has an IPC handle. Copy managed, pooled or mapped memory; the copy is timed.
        self._copies.append(int(checked(driver.cuMemAlloc(nbytes))))
        checked(driver.cuMemcpyAsync(self._copies[-1], address, nbytes, DEFAULT_STREAM))
        if shared := _export(self._copies[-1], nbytes):
            return shared._replace(copied=True)
        raise Failure(Verdict.SKIPPED, _CANNOT_SHARE)

    def release(self) -> None:
        while self._copies:
            checked(driver.cuMemFree(self._copies.pop()))


@contextmanager
def importing(device: torch.device) -> Iterator[ReadMemory]:
    """The judge's side. An allocation's size comes from the driver, never from the worker."""
    opened: dict[bytes, int] = {}

    def read(handle: bytes, start: int, nbytes: int) -> torch.Tensor:
        if handle not in opened:
            opened[handle] = _open(handle)
        status, base, size = driver.cuMemGetAddressRange(opened[handle])
        if status != _SUCCESS or opened[handle] + start + nbytes > int(base) + size:
            raise Unreadable
        return device_bytes(opened[handle] + start, nbytes, device)

    try:
        yield read
    finally:
        if opened:
            driver.cuCtxSynchronize()  # a copy from the worker's memory may still be queued
        for address in opened.values():
            driver.cuIpcCloseMemHandle(address)


def _export(address: int, nbytes: int) -> SharedMemory | None:
    status, base, size = driver.cuMemGetAddressRange(address)
    if status != _SUCCESS or address + nbytes > int(base) + size:
        return None
    status, handle = driver.cuIpcGetMemHandle(base)
    if status != _SUCCESS:
        return None
    return SharedMemory(ctypes.string_at(handle.getPtr(), HANDLE_BYTES), address - int(base))


def _open(raw: bytes) -> int:
    handle = driver.CUipcMemHandle()
    ctypes.memmove(handle.getPtr(), raw.ljust(HANDLE_BYTES, b"\0"), HANDLE_BYTES)
    status, address = driver.cuIpcOpenMemHandle(
        handle, driver.CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS
    )
    if status != _SUCCESS:
        # On WSL2 even a valid handle may fail to open, so do not blame the submission.
        raise Failure(Verdict.SKIPPED, _CANNOT_SHARE) if ON_WSL else Unreadable
    return int(address)
