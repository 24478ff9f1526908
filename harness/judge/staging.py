"""One call's slot in the arena: its spill, then its buffers, each between two guard bands."""

import io
import pickle
from dataclasses import dataclass, field
from typing import Any

import torch

from harness.judge.problem import Problem
from harness.judge.trees import named_tensors
from harness.protocol import Call, InputPlace

GUARD_BYTES = 64 * 2**10  # the least, and each buffer's alignment
GUARD_VALUE = 0xA5
POISON_VALUE = 0xFF  # NaN in every common float type
COMPARED_AT_ONCE = 256 * 2**20  # bytes; bounds the comparison's temporary


@dataclass
class _Buffer:
    """One storage of the input. Tensors that share it in the task share it in the arena."""

    name: str
    start: int
    private: torch.Tensor
    outs: list[torch.Tensor] = field(default_factory=list)
    writable: list[torch.Tensor] = field(default_factory=list)  # the outs, and in-place arguments

    @property
    def stop(self) -> int:
        return self.start + len(self.private)

    def is_covered_by(self, tensors: list[torch.Tensor]) -> bool:
        return any(tensor.nbytes == len(self.private) and tensor.is_contiguous() for tensor in tensors)


class StagedCall(pickle.Pickler):
    """Lays `data` out from `start` on. The judge's own `data` is never shared."""

    def __init__(
        self, problem: Problem, data: Any, device: torch.device, start: int, spill_bytes: int
    ) -> None:
        super().__init__(pickled := io.BytesIO())
        self.data = data
        self._device = device
        self._names = {id(tensor): name for name, tensor in named_tensors(data, "data")}
        self._buffers: dict[int, _Buffer] = {}
        self._declares_roles = problem.declares_roles
        spill = range(start, start + aligned(spill_bytes))
        self._next_free = spill.stop + GUARD_BYTES
        dump_input(self, problem, data)
        self.clear_memo()
        outs = problem.tensors_in_role("out_buffers", data)
        for tensor in outs:
            self._buffers[tensor.untyped_storage().data_ptr()].outs.append(tensor)
        for tensor in outs + problem.tensors_in_role("in_place", data):
            self._buffers[tensor.untyped_storage().data_ptr()].writable.append(tensor)
        self.call = Call(pickled.getvalue(), range(start, self._next_free), spill)

    def persistent_id(self, value: object) -> InputPlace | None:
        if type(value) is not torch.Tensor or value.device != self._device:
            return None
        storage = value.untyped_storage()
        if (buffer := self._buffers.get(storage.data_ptr())) is None:
            private = storage_bytes(value)
            buffer = _Buffer(self._names.get(id(value), "a tensor in the input"), self._next_free, private)
            self._buffers[storage.data_ptr()] = buffer
            self._next_free = aligned(buffer.stop) + GUARD_BYTES
        dtype = str(value.dtype).removeprefix("torch.")
        offset = int(value.storage_offset())
        return InputPlace(buffer.start, storage.nbytes(), dtype, offset, tuple(value.shape), value.stride())

    def write(self, arena: torch.Tensor) -> None:
        for buffer in self._buffers.values():
            if not buffer.is_covered_by(buffer.outs):
                arena[buffer.start : buffer.stop].copy_(buffer.private)
        for _, guard in self._guards(arena):
            guard.fill_(GUARD_VALUE)
        for buffer in self._buffers.values():
            for out in buffer.outs:
                bytes_of(out, arena[buffer.start : buffer.stop]).fill_(POISON_VALUE)

    def trespass(self, arena: torch.Tensor) -> str | None:
        """What the call wrote that it may not. Ask before the reference runs, which may change `data`."""
        guards = self._guards(arena)
        if guards and torch.cat([guard for _, guard in guards]).ne(GUARD_VALUE).any():
            place = next(place for place, guard in guards if guard.ne(GUARD_VALUE).any())
            return f"wrote outside its buffers, {place}; check the kernel's bounds"
        for buffer in self._buffers.values() if self._declares_roles else ():
            if not buffer.is_covered_by(buffer.writable) and self._changed(buffer, arena):
                part = f"the storage around {buffer.name}" if buffer.writable else buffer.name
                return f"changed {part}, which is read-only; write only to the task's outputs"
        return None

    def _changed(self, buffer: _Buffer, arena: torch.Tensor) -> bool:
        shared = arena[buffer.start : buffer.stop]
        if buffer.writable:
            shared = shared.clone()
            for tensor in buffer.writable:
                bytes_of(tensor, shared).copy_(bytes_of(tensor, buffer.private))
        pairs = zip(shared.split(COMPARED_AT_ONCE), buffer.private.split(COMPARED_AT_ONCE), strict=True)
        return not all(torch.equal(_as_words(ours), _as_words(theirs)) for ours, theirs in pairs)

    def _guards(self, arena: torch.Tensor) -> list[tuple[str, torch.Tensor]]:
        guards = []
        for buffer in self._buffers.values():
            # Neighbours share a band: each takes its own half, so that the right buffer is named.
            before, after = buffer.start - GUARD_BYTES // 2, aligned(buffer.stop) + GUARD_BYTES // 2
            guards.append((f"before the start of {buffer.name}", arena[before : buffer.start]))
            guards.append((f"past the end of {buffer.name}", arena[buffer.stop : after]))
        return guards


def dump_input(pickler: pickle.Pickler, problem: Problem, data: Any) -> None:
    try:
        pickler.dump(data)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise problem.fault(f"generate_input returned what cannot be sent to a worker: {error}") from None


def aligned(offset: int) -> int:
    return offset + -offset % GUARD_BYTES


def storage_bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())


def bytes_of(tensor: torch.Tensor, storage: torch.Tensor) -> torch.Tensor:
    """The bytes that `tensor`'s elements take up in a copy of its storage."""
    size = tensor.element_size()
    if tensor.is_contiguous():
        return storage[tensor.storage_offset() * size :][: tensor.nbytes]
    strides = [stride * size for stride in tensor.stride()]
    return storage[tensor.storage_offset() * size :].as_strided((*tensor.shape, size), (*strides, 1))


def _as_words(raw: torch.Tensor) -> torch.Tensor:
    return raw.view(torch.int64) if len(raw) and len(raw) % 8 == 0 else raw
