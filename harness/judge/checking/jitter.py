"""Moving floats by a rounding error, to see how much of a reference's output is noise.

A float64 run would show the same, but takes twice the memory, and a reference's own casts defeat it.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from harness.judge.checking.values import CHUNK_ELEMENTS
from harness.judge.tensors import has_arithmetic
from harness.worker.layouts import storage_bytes

# For each dtype: the integer type of its size, the lower of the two bits that pick the direction, and the
# step in ULPs. A float32 moves far enough to show the noise of a reference that uses TF32.
_MOVES = dict.fromkeys((torch.bfloat16, torch.float16), (torch.int16, 0, 1))
_MOVES |= {torch.float32: (torch.int32, 4, 128), torch.float64: (torch.int64, 4, 128)}


def jittered(inputs: Iterable[torch.Tensor]) -> AbstractContextManager[object]:
    """Jitter the inputs in place. If they hold no fractions, the context jitters torch's results instead."""
    by_storage = {tensor.untyped_storage().data_ptr(): tensor for tensor in inputs}
    moved = [_jitter(tensor) for tensor in by_storage.values()]
    return nullcontext() if any(moved) else _JitteringResults()


class _JitteringResults(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        given = [each for each in (*args, *(kwargs or {}).values()) if isinstance(each, torch.Tensor)]
        if (
            given
            and type(result) is torch.Tensor
            and all(each.layout == torch.strided for each in (result, *given))
        ):
            address = result.untyped_storage().data_ptr()
            # Skip a result that aliases an argument, since the task may keep and reuse that tensor.
            if all(each.untyped_storage().data_ptr() != address for each in given):
                _jitter(result)
        return result


def _jitter(tensor: torch.Tensor) -> bool:
    """Nudge half of the storage's floats, unless all are whole, as labels are. Returns whether it did."""
    dtype = tensor.dtype.to_real() if has_arithmetic(tensor) else tensor.dtype
    if dtype not in _MOVES:
        return False
    (integer, bit, step), raw, has_moved = _MOVES[dtype], storage_bytes(tensor), False
    for floats in raw[: len(raw) - len(raw) % dtype.itemsize].view(dtype).split(CHUNK_ELEMENTS):
        if floats.frac().any():
            bits, has_moved = floats.view(integer), True
            bits += step * ((bits >> bit & 1) - (bits >> bit + 1 & 1))
    return has_moved
