"""What the judge and the worker ask of a device."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from harness.model import Conditions, DeviceInfo
from harness.protocol import Reading


class Arena(Protocol):
    """Memory that judge and worker both map. It holds nothing but the current calls' buffers."""

    fd: int
    bytes: torch.Tensor

    def window(self, start: int, nbytes: int) -> torch.Tensor:
        """These bytes as a tensor with a storage of its own, so that torch sees no aliasing."""

    def close(self) -> None: ...


class Timer(Protocol):
    """The worker's side of a device."""

    def map_arena(self, fd: int, nbytes: int) -> Arena: ...

    def measure(self, call: Callable[[], Any]) -> tuple[Any, Reading]: ...

    def behind_gate(self) -> AbstractContextManager[None]:
        """Work queued inside waits for the judge's `Stopwatch`, and tells it when all is done."""

    def join_streams(self) -> None: ...

    def synchronize(self) -> None: ...


class Stopwatch(Protocol):
    """The judge's own clock around a batch."""

    def arm(self) -> None:
        """Close the gate, before the worker queues a batch."""

    def start(self) -> None:
        """Start the clock and open the gate."""

    def stop(self) -> None:
        """Stop the clock once the batch is done. What the judge queues next runs straight after."""

    def wait_until_started(self) -> None: ...

    def read_us(self) -> float:
        """Stop waiting for the worker, and read the clock."""


@dataclass(frozen=True)
class AuditMargins:
    """How much longer than its timed call an honest kernel may take in a batch."""

    relative: float
    per_call_us: float
    per_batch_us: float
    ungated_relative: float  # on top of the rest, before the judge suspects a batch that ran with the host


class Hardware(Protocol):
    """What is known of a device without using it."""

    info: DeviceInfo
    torch_device: torch.device
    identity: str  # this very card, as CUDA_VISIBLE_DEVICES takes it; "cpu" for the CPU

    def peak_operations_per_s(self, arithmetic: str) -> float | None: ...


class Device(Hardware, Protocol):
    """The judge's side of a device."""

    gate_fd: int | None  # None where work cannot be queued behind a gate
    cache_bytes: int
    batch_bytes: int  # the most arena that an audit batch may take
    stopwatch: Stopwatch
    margins: AuditMargins

    def new_arena(self, nbytes: int) -> Arena: ...

    def free_bytes(self) -> int:
        """Give back what the judge has cached, and say how much memory there is to use."""

    def settle(self) -> None:
        """Finish the judge's work and leave the caches as every timed call finds them."""

    def time_us(self, work: Callable[[], object]) -> float: ...

    def throttling(self) -> Iterator[str]: ...

    def contended(self) -> bool:
        """Whether something else is taking time on the device right now. The worker must be stopped."""

    def conditions(self) -> Conditions: ...
