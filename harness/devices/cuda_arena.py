"""GPU memory shared through file descriptors.

torch's own sharing exports a whole allocator segment, and with it the judge's neighbouring tensors.
This allocation holds nothing else. Both sides map it on 2 MiB pages: on smaller pages a kernel that
streams gigabytes misses the TLB and takes 1.5 times as long.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from cuda.bindings import driver

from harness.devices.cuda_driver import checked

PAGE_BYTES = 2 * 2**20
PIECE_BYTES = 2 * 2**30  # mapped side by side, since WSL2 refuses to share one allocation of 4 GiB
_AS_FILE = driver.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
_ON_DEVICE = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE


class _DeviceBytes:
    def __init__(self, address: int, nbytes: int) -> None:
        self.__cuda_array_interface__ = {
            "shape": (nbytes,),
            "typestr": "|u1",
            "data": (address, False),
            "version": 2,
        }


def device_bytes(address: int, nbytes: int, device: torch.device) -> torch.Tensor:
    return torch.as_tensor(_DeviceBytes(address, nbytes), device=device)


class CudaArena:
    def __init__(self, fds: Sequence[int], nbytes: int, index: int, handles: Sequence[object]) -> None:
        self.fds = fds
        self._nbytes = nbytes
        self._device = torch.device("cuda", index)
        self._address = int(checked(driver.cuMemAddressReserve(nbytes, PAGE_BYTES, 0, 0)))
        for (start, size), handle in zip(_pieces(nbytes), handles, strict=True):
            checked(driver.cuMemMap(self._address + start, size, 0, handle, 0))
        access = driver.CUmemAccessDesc()
        access.location.type, access.location.id = _ON_DEVICE, index
        access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        checked(driver.cuMemSetAccess(self._address, nbytes, [access], 1))
        self.bytes = self.window(0, nbytes)

    @classmethod
    def create(cls, nbytes: int, index: int) -> "CudaArena":
        nbytes += -nbytes % PAGE_BYTES
        properties = driver.CUmemAllocationProp()
        properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type, properties.location.id = _ON_DEVICE, index
        properties.requestedHandleTypes = _AS_FILE
        with _held(driver.cuMemCreate(size, properties, 0) for _, size in _pieces(nbytes)) as handles:
            fds = [int(checked(driver.cuMemExportToShareableHandle(each, _AS_FILE, 0))) for each in handles]
            arena = cls(fds, nbytes, index, handles)
        arena.bytes.zero_()  # these pages may have held expected outputs
        torch.cuda.synchronize()
        return arena

    @classmethod
    def attach(cls, fds: Sequence[int], nbytes: int, index: int) -> "CudaArena":
        with _held(driver.cuMemImportFromShareableHandle(fd, _AS_FILE) for fd in fds) as handles:
            return cls(fds, nbytes, index, handles)

    def window(self, start: int, nbytes: int) -> torch.Tensor:
        return device_bytes(self._address + start, nbytes, self._device)

    def close(self) -> None:
        # Unchecked: after a fault in this context every call fails, and that fault is the one to report.
        driver.cuCtxSynchronize()
        for start, size in _pieces(self._nbytes):
            driver.cuMemUnmap(self._address + start, size)
        driver.cuMemAddressFree(self._address, self._nbytes)
        for fd in self.fds:
            os.close(fd)


def _pieces(nbytes: int) -> list[tuple[int, int]]:
    return [(start, min(PIECE_BYTES, nbytes - start)) for start in range(0, nbytes, PIECE_BYTES)]


@contextmanager
def _held(results: Iterable[tuple[Any, ...]]) -> Iterator[list[object]]:
    """Yield the calls' allocation handles, then release them. Only memory that was mapped stays allocated."""
    handles: list[object] = []
    try:
        for result in results:
            handles.append(checked(result))
        yield handles
    finally:
        for handle in handles:
            driver.cuMemRelease(handle)
