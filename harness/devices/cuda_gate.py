"""Two flags in shared host memory, by which the judge's stream releases a batch and waits for its end.

Both waits happen on the GPU, so neither side's Python is inside the judge's measurement. The flags
are in host memory so that the judge can always free its own stream with a plain store.
"""

import ctypes
import mmap

import torch
from cuda.bindings import driver

from harness.devices.cuda_driver import DEFAULT_STREAM, Event, checked

GATE_BYTES = mmap.PAGESIZE
RELEASED, FINISHED = 0, 64  # byte offsets, a cache line apart
LEAD_US = 1000  # time for the judge to queue its wait and snapshot before the batch is released


class Flags:
    def __init__(self, fd: int) -> None:
        self._page = mmap.mmap(fd, GATE_BYTES)
        host_address = ctypes.addressof(ctypes.c_char.from_buffer(self._page))
        checked(driver.cuMemHostRegister(host_address, GATE_BYTES, driver.CU_MEMHOSTREGISTER_DEVICEMAP))
        self._address = int(checked(driver.cuMemHostGetDevicePointer(host_address, 0)))

    def store(self, flag: int, value: int) -> None:
        self._page[flag : flag + 4] = value.to_bytes(4, "little")

    def queue_set(self, flag: int) -> None:
        checked(driver.cuStreamWriteValue32(DEFAULT_STREAM, self._address + flag, 1, 0))

    def queue_wait(self, flag: int) -> None:
        equal = driver.CUstreamWaitValue_flags.CU_STREAM_WAIT_VALUE_EQ
        checked(driver.cuStreamWaitValue32(DEFAULT_STREAM, self._address + flag, 1, equal))


class CudaStopwatch:
    def __init__(self, gate_fd: int, cycles_per_us: int) -> None:
        self._flags = Flags(gate_fd)
        self._lead_cycles = LEAD_US * cycles_per_us
        self._start, self._end = Event(), Event()

    def arm(self) -> None:
        self._flags.store(RELEASED, 0)
        self._flags.store(FINISHED, 0)

    def start(self) -> None:
        torch.cuda._sleep(self._lead_cycles)
        self._start.record()
        self._flags.queue_set(RELEASED)

    def stop(self) -> None:
        self._flags.queue_wait(FINISHED)
        # A kernel needs the judge's context back on the GPU. A worker that set the flag early and
        # kept computing is therefore still on the clock.
        torch.cuda._sleep(1)
        self._end.record()

    def wait_until_started(self) -> None:
        self._start.wait()

    def read_us(self) -> float:
        while not self._end.has_fired():
            self._flags.store(FINISHED, 1)
        return self._end.us_since(self._start)
