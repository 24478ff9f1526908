"""What a worker runs on the GPU just before a traced call.

After a switch of context, the first kernel to reach a multiprocessor reads up to 0.6 µs long, by an amount
that differs between processes. So an empty kernel visits them all first.

Calling the submission itself would also warm its code, but the worker could not then be sure to empty L2:
lines that were read with `evict_last` may outlive a flush.
"""

import torch
from cuda.bindings import driver

from harness.devices.cuda_driver import DEFAULT_STREAM, attribute, checked, load_kernel

LAUNCHES = 2  # the empty kernel and the pause, which the timer drops from its trace
BLOCKS_PER_MULTIPROCESSOR, THREADS = 2, 128
SETTLING_CYCLES = 4000  # a pause of about 2 µs before the call

_PTX = b"""
.version 6.0
.target sm_60
.address_size 64

.visible .entry visit() { ret; }
\0"""


class LeadIn:
    def __init__(self) -> None:
        self._kernel, self._sleep = load_kernel(_PTX, b"visit"), torch._C._cuda_sleep
        self._blocks = BLOCKS_PER_MULTIPROCESSOR * attribute(0, "MULTIPROCESSOR_COUNT")

    def launch(self) -> None:
        shape = self._blocks, 1, 1, THREADS, 1, 1
        checked(driver.cuLaunchKernel(self._kernel, *shape, 0, DEFAULT_STREAM, 0, 0))
        self._sleep(SETTLING_CYCLES)
