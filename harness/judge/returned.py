"""From a worker's description of its output to tensors that the judge can read. Every number is checked."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from harness.errors import Failure
from harness.judge.trees import children, named_tensors
from harness.model import Verdict
from harness.protocol import (
    MAX_OUTPUT_DEPTH,
    SPILL_ALIGNMENT,
    Call,
    DictOutput,
    Output,
    SequenceOutput,
    TensorOutput,
)

_DTYPES = {str(value): value for value in vars(torch).values() if isinstance(value, torch.dtype)}


def read_output(output: Output, call: Call, arena: torch.Tensor) -> Any:
    """Tensors view the arena. What has no place there stays a description."""
    return _rebuild(output, lambda tensor: _view(tensor, arena[_extent(tensor, call)]))


@dataclass(frozen=True)
class _Copy:
    source: torch.Tensor
    target: torch.Tensor


class Snapshot:
    """A batch's outputs as they stand when the judge's clock stops."""

    def __init__(self, outputs: Sequence[Output], calls: Sequence[Call], arena: torch.Tensor) -> None:
        if len(outputs) != len(calls):
            raise _forged(f"{len(outputs)} outputs for {len(calls)} calls")
        self._arena = arena
        self._copies: list[_Copy] = []
        self._room = sum(len(call.slot) for call in calls)
        self.spilled = False
        self.outputs = [self._plan(output, call) for output, call in zip(outputs, calls, strict=True)]

    def take(self) -> None:
        """Plain copies into memory that is already allocated: nothing here waits for the device."""
        for copy in self._copies:
            copy.target.copy_(copy.source)

    def _plan(self, output: Output, call: Call) -> Any:
        def reserve(tensor: TensorOutput) -> torch.Tensor:
            extent = _extent(tensor, call)
            source = self._arena[extent]
            self._room -= len(source)
            if self._room < 0:
                raise _forged("more output than its buffers hold")
            self.spilled |= extent.start in call.spill
            self._copies.append(_Copy(source, torch.empty_like(source)))
            return _view(tensor, self._copies[-1].target)

        return _rebuild(output, reserve)


def output_bytes(tree: Any, at_least: torch.dtype = torch.uint8) -> int:
    tensors = (tensor for _, tensor in named_tensors(tree, ""))
    return sum(max(tensor.nbytes, tensor.numel() * at_least.itemsize) + SPILL_ALIGNMENT for tensor in tensors)


def overflowed(output: Output, arena: torch.Tensor, depth: int = 0) -> bool:
    """Whether a tensor on the device found no room in the spill."""
    if isinstance(output, SequenceOutput | DictOutput) and depth < MAX_OUTPUT_DEPTH:
        return any(overflowed(item, arena, depth + 1) for item in children(output.items).values())
    return isinstance(output, TensorOutput) and output.start is None and output.device == arena.device.type


def _rebuild(output: Output, read: Callable[[TensorOutput], torch.Tensor], depth: int = 0) -> Any:
    if depth > MAX_OUTPUT_DEPTH:
        raise _forged(f"an output nested deeper than {MAX_OUTPUT_DEPTH} levels")
    if isinstance(output, SequenceOutput):
        items = [_rebuild(item, read, depth + 1) for item in output.items]
        return items if output.is_list else tuple(items)
    if isinstance(output, DictOutput):
        return {key: _rebuild(item, read, depth + 1) for key, item in output.items.items()}
    if isinstance(output, TensorOutput) and output.start is not None:
        return read(output)
    return output


def _extent(tensor: TensorOutput, call: Call) -> slice:
    assert tensor.start is not None
    if tensor.dtype not in _DTYPES or len(tensor.strides) != len(tensor.shape):
        raise _forged("a tensor that torch cannot have made")
    size = _DTYPES[tensor.dtype].itemsize
    last = sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.strides, strict=True))
    stop = tensor.start + ((last + 1) * size if math.prod(tensor.shape) else 0)
    if tensor.start < call.slot.start or stop > call.slot.stop or tensor.start % size:
        raise _forged("a tensor outside this call's buffers")
    return slice(tensor.start, stop)


def _view(tensor: TensorOutput, raw: torch.Tensor) -> torch.Tensor:
    try:
        return raw.view(_DTYPES[tensor.dtype]).as_strided(tensor.shape, tensor.strides)
    except RuntimeError:
        raise _forged("a tensor that torch cannot have made") from None


def _forged(what: str) -> Failure:
    return Failure(Verdict.REJECTED, f"the worker described {what}; leave the harness's code alone")
