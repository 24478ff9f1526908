"""Finding the tensors in nested tuples, lists and dicts, and reading their elements as bytes or numbers.

It works for every dtype, though torch can do little with most of them.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch

from harness.core.model import Number
from harness.devices.base import POISON_BYTE
from harness.worker.layouts import layout_of, storage_bytes, tensor_over

SAMPLED_VALUES = 4096
FEW_ELEMENTS = 64  # so few random values may well come out the same twice
NAN_BYTE = 0xFF
OTHER_POISON_BYTE = 0x5A
_FP4_MAGNITUDES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)  # the fourth bit is the sign
_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex() or tensor.is_quantized


def has_arithmetic(tensor: torch.Tensor) -> bool:
    """Whether it holds floats that torch can compute with, if only after widening them."""
    if tensor.is_complex():
        return tensor.itemsize >= 8
    return tensor.is_floating_point() and tensor.dtype != torch.float4_e2m1fn_x2


def dequantised(tensor: torch.Tensor) -> torch.Tensor:
    """As floats if it has one of torch's quantised dtypes, which not every kind of indexing works on."""
    return tensor.dequantize() if tensor.is_quantized else tensor


def numbers(tensor: torch.Tensor) -> torch.Tensor:
    """In a dtype that torch can compare, and that does not round as coarsely as the data.

    A last axis is added, for the two numbers that an fp4 element packs. Wide unsigned integers come back
    signed, a bool as its byte, and a dtype with no meaning to torch as its bits.
    """
    tensor = tensor.detach().resolve_conj().resolve_neg().unsqueeze(-1)
    if tensor.dtype == torch.float4_e2m1fn_x2:
        values = [sign * magnitude for sign in (1, -1) for magnitude in _FP4_MAGNITUDES]
        packed = tensor.view(torch.uint8)
        table = torch.tensor(values, dtype=torch.float32, device=tensor.device)
        return table[torch.cat([packed & 15, packed >> 4], dim=-1).int()]
    if tensor.is_floating_point():
        return tensor.float() if tensor.element_size() < 4 else tensor
    if tensor.is_complex():
        return torch.view_as_complex(torch.view_as_real(tensor).float()) if tensor.itemsize < 8 else tensor
    if tensor.dtype in _SIGNED.values():
        return tensor
    return tensor.view(torch.uint8 if tensor.itemsize == 1 else _SIGNED[tensor.itemsize])


def plain_number(number: complex, dtype: torch.dtype) -> Number:
    """Convert an element of `numbers(tensor)` to a value that a record can hold."""
    if isinstance(number, int):
        return number % (1 << 8 * dtype.itemsize) if dtype in _WIDE_UNSIGNED else number
    return number if isinstance(number, float) and math.isfinite(number) else str(number)


def shown_number(number: complex, dtype: torch.dtype) -> str:
    if isinstance(number, int):
        return str(bool(number) if dtype == torch.bool and number < 2 else plain_number(number, dtype))
    return f"{number:.{17 if dtype.itemsize > 4 else 9}g}"


def bytes_of(tensor: torch.Tensor, storage: torch.Tensor | None = None) -> torch.Tensor:
    """Each element's bytes along a last axis, in the tensor's storage or in a copy of it."""
    storage, size = storage_bytes(tensor) if storage is None else storage, tensor.element_size()
    if tensor.nbytes > len(storage) and tensor.is_quantized:  # several elements to a byte
        return storage.unsqueeze(-1)
    start = int(storage.storage_offset()) + int(tensor.storage_offset()) * size
    return storage.as_strided(
        (*tensor.shape, size), (*(stride * size for stride in tensor.stride()), 1), start
    )


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    """torch's own clone does not know every dtype."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    return tensor_over(storage_bytes(tensor).clone(), layout_of(tensor), int(tensor.storage_offset()))


def zeros_like(tensor: torch.Tensor) -> torch.Tensor:
    storage_bytes(zeros := copy_of(tensor)).zero_()
    return zeros


def poison_byte(dtype: torch.dtype, seed: int, own_checker: bool) -> int:
    """What an out-buffer is filled with, so that an element that is never written is wrong.

    Where the dtype has a value that is never right, that is used. Otherwise two values take turns.
    A task's own checker may take any value for right.
    """
    if dtype == torch.bool:
        return 0 if own_checker and seed % 2 else POISON_BYTE
    if dtype.is_floating_point or dtype.is_complex:
        is_nan = dtype.itemsize > 1 or dtype in (torch.float8_e4m3fn, torch.float8_e5m2)
        return POISON_BYTE if seed % 2 and (own_checker or not is_nan) else NAN_BYTE
    return OTHER_POISON_BYTE if seed % 2 else POISON_BYTE


def holds_poison(tensor: torch.Tensor) -> torch.Tensor:
    raw = bytes_of(tensor)
    return torch.stack([raw.eq(byte).all(-1) for byte in (NAN_BYTE, POISON_BYTE, OTHER_POISON_BYTE)]).any(0)


def children(tree: Any) -> dict[Any, Any]:
    """A dict's keys are taken as text, which is how they come back from a worker."""
    return {str(key): item for key, item in tree.items()} if isinstance(tree, dict) else dict(enumerate(tree))


def named_tensors(tree: Any, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(tree, torch.Tensor):
        yield name, tree
    elif isinstance(tree, tuple | list | dict):
        for key, item in children(tree).items():
            yield from named_tensors(item, f"{name}[{key!r}]")


def output_tensors(output: Any) -> dict[str, torch.Tensor]:
    return dict(named_tensors(output, "output"))


def replacing(tree: Any, old: torch.Tensor, new: torch.Tensor) -> Any:
    return map_tensors(lambda tensor: new if tensor is old else tensor, tree)


def map_tensors(change: Callable[[torch.Tensor], Any], tree: Any) -> Any:
    if isinstance(tree, torch.Tensor):
        return change(tree)
    if isinstance(tree, dict):
        return {key: map_tensors(change, item) for key, item in tree.items()}
    if isinstance(tree, list):
        return [map_tensors(change, item) for item in tree]
    return tuple(map_tensors(change, item) for item in tree) if isinstance(tree, tuple) else tree


def differing(first: dict[str, torch.Tensor], second: dict[str, torch.Tensor]) -> list[str]:
    return [name for name in first if name not in second or not same_bytes(first[name], second[name])]


def same_bytes(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Compared as bytes, so that NaN equals itself."""
    return torch.equal(*(bytes_of(tensor.resolve_conj().resolve_neg()) for tensor in (first, second)))


def distinct(tensor: torch.Tensor) -> int:
    elements = bytes_of(tensor).reshape(-1, tensor.element_size())
    return len(set(map(bytes, elements[:SAMPLED_VALUES].tolist())))
