"""Host memory shared through a file descriptor."""

import fcntl
import mmap
import os

import torch


class CpuArena:
    def __init__(self, fd: int, nbytes: int) -> None:
        self.fd = fd
        self._memory = mmap.mmap(fd, nbytes, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self.bytes = self.window(0, nbytes)

    @classmethod
    def create(cls, nbytes: int) -> "CpuArena":
        fd = os.memfd_create("kernel-harness", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        os.ftruncate(fd, nbytes)
        # A worker that shrank the file would crash the judge with SIGBUS.
        fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
        return cls(fd, nbytes)

    def window(self, start: int, nbytes: int) -> torch.Tensor:
        return torch.frombuffer(self._memory, dtype=torch.uint8, offset=start, count=nbytes)

    def close(self) -> None:
        os.close(self.fd)  # the mapping goes with the last tensor that views it
