"""Wrong answers that a task's check must refuse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from harness.judge.staging import StagedInput
from harness.judge.task_code import TaskCode
from harness.judge.tensors import (
    NAN_BYTE,
    bytes_of,
    copy_of,
    map_tensors,
    named_tensors,
    numbers,
    output_tensors,
    replacing,
    zeros_like,
)
from harness.worker.layouts import storage_bytes

MOST_OUTPUTS_TRIED = 8  # of a task with several outputs, this many are spoilt, one at a time
_VARY = "passes the check; tighten the check, or make the inputs vary more"

Change = Callable[[torch.Tensor], torch.Tensor]


@dataclass(frozen=True)
class Decoy:
    fault: str  # the message if the check accepts this decoy
    make: Callable[[], Any]
    does_no_work: bool = False  # if such a decoy is the right answer, the case cannot rank kernels


def decoys(code: TaskCode, staged: StagedInput, right: Any, previous: Any) -> Iterator[Decoy]:
    """`right` is the reference's output, and `previous` is its output for another seed."""
    outputs, earlier = output_tensors(right), output_tensors(previous)

    def changing(name: str, change: Change) -> Callable[[], Any]:
        return lambda: replacing(right, outputs[name], change(outputs[name]))

    yield Decoy(f"an output of zeros {_VARY}", lambda: map_tensors(zeros_like, right), True)
    yield Decoy(f"the previous seed's answer {_VARY}", lambda: previous, True)
    yield Decoy(f"the untouched out-buffer {_VARY}", partial(_untouched, code, staged), True)
    for name, tensor in list(outputs.items())[:MOST_OUTPUTS_TRIED]:
        alone = len(outputs) == 1
        subject = "an output" if alone else name
        if not alone:
            yield Decoy(f"{name} of zeros {_VARY}", changing(name, zeros_like))
        if tensor.numel() and not tensor.is_quantized:
            yield Decoy(f"{subject} with a NaN {_VARY}", changing(name, _with_nan))
            half_old = partial(_with_second_half_of, earlier.get(name))
            yield Decoy(f"{subject} whose second half is another seed's {_VARY}", changing(name, half_old))
        for source, given in _inputs_like(code, staged, tensor):
            fault = (
                f"the input {source} passes the check as it is{'' if alone else f', as {name}'} (for a sort, "
                "unsorted); tighten the check or widen the inputs, and use `seed` only to seed a generator"
            )
            yield Decoy(fault, changing(name, partial(_instead, given)), alone)


def _inputs_like(
    code: TaskCode, staged: StagedInput, output: torch.Tensor
) -> Iterator[tuple[str, torch.Tensor]]:
    outs = code.tensors_in_role("out_buffers", staged.data)
    for name, tensor in staged.tensors.items():
        if (tensor.shape, tensor.dtype) == (output.shape, output.dtype) and all(
            tensor is not o for o in outs
        ):
            yield name, tensor


def _instead(given: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
    return copy_of(given)


def _with_nan(tensor: torch.Tensor) -> torch.Tensor:
    last = (changed := copy_of(tensor))[(-1,) * tensor.dim()]
    for byte in (NAN_BYTE, 0x80):  # 0x80 is NaN in the float8 fnuz types
        bytes_of(last).fill_(byte)
        if numbers(last).isnan().any():
            return changed
    return tensor


def _with_second_half_of(other: torch.Tensor | None, tensor: torch.Tensor) -> torch.Tensor:
    if other is None or other.shape != tensor.shape or tensor.numel() < 2:
        return tensor
    axis, changed = next(axis for axis, length in enumerate(tensor.shape) if length > 1), copy_of(tensor)
    bytes_of(changed).chunk(2, axis)[1].copy_(bytes_of(copy_of(other)).chunk(2, axis)[1])
    return changed


def _untouched(code: TaskCode, staged: StagedInput) -> Any:
    """The output of a kernel that does nothing, or None if any output is not one of the input buffers."""
    own = StagedInput(code, staged.copy_of_data(), staged.seed)
    for out in code.tensors_in_role("out_buffers", own.data):
        own.poison([out], storage_bytes(out))
    before = {_address(tensor): storage_bytes(tensor).clone() for tensor in own.tensors.values()}
    output = code.expected(own.data)
    tensors = [tensor for _, tensor in named_tensors(output, "")]
    if not all(_address(tensor) in before for tensor in tensors):
        return None
    for tensor in tensors:
        storage_bytes(tensor).copy_(before[_address(tensor)])
    return output


def _address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
