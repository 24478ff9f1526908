"""Telling the judge where to find what a kernel returned."""

import numpy as np
import torch

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.devices.base import Arena, Timer
from harness.worker.layouts import layout_of, span_bytes
from harness.worker.protocol import (
    MAX_OUTPUT_DEPTH,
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
    """Describes a call's outputs, and keeps their tensors alive since the judge reads them in place."""

    def __init__(self, slot: range, arena: Arena, timer: Timer) -> None:
        self._slot = slot
        self._arena = arena
        self._timer = timer
        self._items = 0
        self._kept: list[object] = []
        self.launched_work = False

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
        if tensor.layout != torch.strided or tensor.is_nested:
            raise _lazy("a sparse or nested tensor")
        if tensor.is_conj() or tensor.is_neg():
            tensor = tensor.resolve_conj().resolve_neg()  # these views are lazy, so do their work now
            self.launched_work = True
        self._kept.append(tensor)
        layout, device = layout_of(tensor), tensor.device
        if device != self._arena.bytes.device:
            return TensorOutput(layout, device.type)
        start = tensor.data_ptr() - self._arena.bytes.data_ptr() if tensor.numel() else self._slot.start
        if start in self._slot:
            return TensorOutput(layout, device.type, start)
        handle, start, copied = self._timer.share(tensor.data_ptr(), span_bytes(layout))
        self.launched_work |= copied
        return TensorOutput(layout, device.type, start, handle)


def _lazy(what: str) -> Failure:
    return Failure(
        Verdict.REJECTED,
        f"returned {what}, which could put work off until after the timer stops; return plain torch.Tensors",
    )
