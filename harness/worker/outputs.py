"""Putting what a kernel returned where the judge can read it."""

import numpy as np
import torch

from harness.devices.base import Arena
from harness.errors import Failure
from harness.model import Verdict
from harness.protocol import (
    MAX_OUTPUT_DEPTH,
    SPILL_ALIGNMENT,
    Call,
    DictOutput,
    Output,
    PlainOutput,
    SequenceOutput,
    TensorOutput,
)

MAX_ITEMS = 4096
_PLAIN_TYPES = (type(None), bool, int, float, complex, str, bytes, np.ndarray, np.generic)
_TENSOR_TYPES = (torch.Tensor, torch.nn.Parameter)


class OutputWriter:
    def __init__(self, call: Call, arena: Arena) -> None:
        self._call = call
        self._arena = arena
        self._next_free = call.spill.start
        self._items = 0

    def describe(self, value: object, depth: int = 0) -> Output:
        self._items += 1
        if depth > MAX_OUTPUT_DEPTH or self._items > MAX_ITEMS:
            limits = f"{MAX_ITEMS:,} items or {MAX_OUTPUT_DEPTH} levels"
            raise Failure(Verdict.WRONG_ANSWER, f"returned more than {limits}; return the task's tensors")
        if type(value) in _TENSOR_TYPES:
            assert isinstance(value, torch.Tensor)
            return self._describe_tensor(value)
        if isinstance(value, tuple | list):
            return SequenceOutput([self.describe(item, depth + 1) for item in value], isinstance(value, list))
        if isinstance(value, dict):
            return DictOutput({str(key): self.describe(item, depth + 1) for key, item in value.items()})
        if isinstance(value, _PLAIN_TYPES):
            return PlainOutput("None" if value is None else type(value).__name__)
        raise _lazy(f"a {type(value).__name__}")

    def _describe_tensor(self, tensor: torch.Tensor) -> TensorOutput:
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_conj() or tensor.is_neg():
            raise _lazy("a sparse, nested, conjugated or negated view")
        output = TensorOutput(str(tensor.dtype), tuple(tensor.shape), tensor.device.type)
        if tensor.device != self._arena.bytes.device:
            return output
        placed = tensor if self._start(tensor) in self._call.slot else self._spill(tensor)
        if placed is not None:
            output.start = self._start(placed) if placed.numel() else self._call.spill.start
            output.strides = placed.stride()
        return output

    def _spill(self, tensor: torch.Tensor) -> torch.Tensor | None:
        start, end = self._next_free, self._next_free + tensor.nbytes
        if end > self._call.spill.stop:
            return None
        self._next_free = end + -end % SPILL_ALIGNMENT
        # A transposed tensor keeps its layout, which makes the copy a plain one.
        strides = torch.empty_like(tensor, device="meta").stride()
        copy = self._arena.bytes[start:end].view(tensor.dtype).as_strided(tensor.shape, strides)
        return copy.copy_(tensor.detach())

    def _start(self, tensor: torch.Tensor) -> int:
        return tensor.data_ptr() - self._arena.bytes.data_ptr()


def _lazy(what: str) -> Failure:
    return Failure(
        Verdict.REJECTED,
        f"returned {what}, which could put work off until after the timer stops; return plain torch.Tensors",
    )
