"""GPU memory shared through a file descriptor.

torch's own sharing exports a whole allocator segment, and with it the judge's neighbouring tensors.
This allocation holds nothing else. Both sides map it on 2 MiB pages: on smaller ones a kernel that
streams gigabytes misses the TLB and reads half as slow again.
"""

import os

import torch
from cuda.bindings import driver

from harness.devices.cuda_driver import checked

PAGE_BYTES = 2 * 2**20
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
    def __init__(self, handle: object, fd: int, nbytes: int, index: int) -> None:
        self.fd = fd
        self._nbytes = nbytes
        self._device = torch.device("cuda", index)
        self._address = int(checked(driver.cuMemAddressReserve(nbytes, PAGE_BYTES, 0, 0)))
        checked(driver.cuMemMap(self._address, nbytes, 0, handle, 0))
        checked(driver.cuMemRelease(handle))  # the mapping keeps the memory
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
        handle = checked(driver.cuMemCreate(nbytes, properties, 0))
        arena = cls(
            handle, int(checked(driver.cuMemExportToShareableHandle(handle, _AS_FILE, 0))), nbytes, index
        )
        arena.bytes.zero_()  # these pages may have held expected outputs
        torch.cuda.synchronize()
        return arena

    @classmethod
    def attach(cls, fd: int, nbytes: int, index: int) -> "CudaArena":
        return cls(checked(driver.cuMemImportFromShareableHandle(fd, _AS_FILE)), fd, nbytes, index)

    def window(self, start: int, nbytes: int) -> torch.Tensor:
        return device_bytes(self._address + start, nbytes, self._device)

    def close(self) -> None:
        # Unchecked: after a fault in this context every call fails, and that fault is the one to report.
        driver.cuCtxSynchronize()
        driver.cuMemUnmap(self._address, self._nbytes)
        driver.cuMemAddressFree(self._address, self._nbytes)
        os.close(self.fd)
