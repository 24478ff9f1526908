"""What judge and worker say to each other.

Requests are pickled. Replies never are: they are JSON of bounded size, checked against these types.
"""

import signal
import struct
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, Struct

from harness.model import Verdict
from harness.sources import Sources

LENGTH_PREFIX = struct.Struct("<Q")
MAX_REPLY_BYTES = 2**20
MAX_OUTPUT_DEPTH = 16
SPILL_ALIGNMENT = 512
MAX_MESSAGE_CHARACTERS = 4000
SHOW_STACK_SIGNAL = signal.SIGUSR1  # the worker then writes where it is to its log

Index = Annotated[int, Meta(ge=0, le=2**48)]
Dimensions = Annotated[tuple[Index, ...], Meta(max_length=64)]
Microseconds = Annotated[float, Meta(gt=0, le=1e12)]
Name = Annotated[str, Meta(max_length=200)]


# Requests


@dataclass(frozen=True)
class Load:
    task: Sources
    submission: Sources
    architectures: str | None = None  # to build for, in a worker that sees no GPU
    inherits_builds: bool = False  # from another version of the submission


@dataclass(frozen=True)
class Attach:
    """Map the arena whose file descriptor comes with this request, in place of the last one."""

    nbytes: int


@dataclass(frozen=True)
class InputPlace:
    """Stands for a tensor in a pickled input."""

    start: int
    nbytes: int
    dtype: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Call:
    """Call the kernel once and time it. Returned tensors that lie elsewhere are copied to the spill."""

    pickled_input: bytes
    slot: range
    spill: range


@dataclass(frozen=True)
class Batch:
    """Queue the calls behind the judge's gate. Answered twice: `Queued`, then `Done`."""

    calls: tuple[Call, ...]
    join_streams: bool


Request = Load | Attach | Call | Batch


# Replies


class TensorOutput(Struct, tag=True):
    dtype: Name
    shape: Dimensions
    device: Name
    start: Index | None = None  # None when it is on another device, or too large for the spill
    strides: Dimensions = ()


class SequenceOutput(Struct, tag=True):
    items: list["Output"]
    is_list: bool = False  # a task's own checker may tell lists from tuples


class DictOutput(Struct, tag=True):
    items: dict[str, "Output"]


class PlainOutput(Struct, tag=True):
    """A value that no task can ask for, such as None: only its type is sent."""

    type_name: Name


Output = TensorOutput | SequenceOutput | DictOutput | PlainOutput


class Reading(Struct):
    """One call on the worker's timer."""

    stream_us: Microseconds
    host_us: Microseconds
    late: bool = False  # the start event had fired when the call returned
    context_us: Microseconds | None = None  # until every stream was idle
    idle_lag_us: Microseconds | None = None  # how far a context-wide event trails with no other stream busy


class Done(Struct, tag=True):
    pass


class Returned(Struct, tag=True):
    output: Output
    reading: Reading
    interpreted: bool


class Queued(Struct, tag=True):
    outputs: list[Output]


class Failed(Struct, tag=True):
    verdict: Verdict
    message: Annotated[str, Meta(max_length=MAX_MESSAGE_CHARACTERS)]

    def __post_init__(self) -> None:
        if self.verdict in (Verdict.ACCEPTED, Verdict.TASK_ERROR):
            raise ValueError(f"a worker cannot declare {self.verdict}")


Reply = Done | Returned | Queued | Failed
