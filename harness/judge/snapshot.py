"""From a worker's description of its output to the judge's own copy of it. Every number is checked."""

from typing import Any

import torch

from harness.core.text import memory_size
from harness.devices.base import Copy, ReadMemory, Unreadable
from harness.worker.layouts import DTYPES, span_bytes, tensor_over
from harness.worker.protocol import MAX_OUTPUT_DEPTH, DictOutput, Output, SequenceOutput, TensorOutput


class ForgedOutput(Exception):
    """A worker described an output that our own worker code never would."""


class Snapshot:
    """`output` has its values once `copies` are made. What is not on the device stays a description."""

    def __init__(
        self, described: Output, arena: torch.Tensor, slot: range, read_worker: ReadMemory, room_bytes: int
    ) -> None:
        self._arena, self._slot, self._read_worker = arena, slot, read_worker
        self._room_bytes = room_bytes
        self.copies: list[Copy] = []
        self.output = self._rebuild(described, depth=0)

    def refresh(self) -> bool:
        """Copy again what has changed since, and say whether anything had."""
        changed = [copy for copy in self.copies if not torch.equal(*copy)]
        for target, source in changed:
            target.copy_(source)[-1].item()  # reading it waits for the copy
        return bool(changed)

    def _rebuild(self, output: Output, depth: int) -> Any:
        if depth > MAX_OUTPUT_DEPTH:
            raise ForgedOutput(f"an output nested deeper than {MAX_OUTPUT_DEPTH} levels")
        if isinstance(output, SequenceOutput):
            items = [self._rebuild(item, depth + 1) for item in output.items]
            return items if output.is_list else tuple(items)
        if isinstance(output, DictOutput):
            return {key: self._rebuild(item, depth + 1) for key, item in output.items.items()}
        if isinstance(output, TensorOutput) and output.start is not None:
            return self._reserve(output, output.start)
        if isinstance(output, TensorOutput) and output.device == self._arena.device.type:
            raise ForgedOutput("a tensor with no place")
        return output

    def _reserve(self, tensor: TensorOutput, start: int) -> torch.Tensor:
        layout = tensor.layout
        quantized = layout.dtype.startswith(("torch.qint", "torch.quint"))
        well_formed = len(layout.strides) == len(layout.shape) and quantized == bool(layout.quantizer)
        if layout.dtype not in DTYPES or not well_formed:
            raise ForgedOutput("a tensor that torch cannot have made")
        nbytes = span_bytes(layout)
        if tensor.handle is None and not self._slot.start <= start <= self._slot.stop - nbytes:
            raise ForgedOutput("a tensor outside this call's buffers")
        self._room_bytes -= nbytes
        if self._room_bytes < 0:
            raise MemoryError(f"a copy of its output would take over {memory_size(nbytes)}")
        target = self._arena.new_empty(nbytes)
        if nbytes:
            self.copies.append(Copy(target, self._source(tensor.handle, start, nbytes)))
        try:
            return tensor_over(target, layout)
        except (RuntimeError, IndexError, OverflowError, ValueError):
            raise ForgedOutput("a tensor that torch cannot have made") from None

    def _source(self, handle: bytes | None, start: int, nbytes: int) -> torch.Tensor:
        try:
            return (
                self._arena[start:][:nbytes] if handle is None else self._read_worker(handle, start, nbytes)
            )
        except Unreadable:
            raise ForgedOutput("a tensor outside its own memory") from None
