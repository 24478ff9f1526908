"""An output's form: its structure, and each tensor's device, shape and dtype."""

from typing import Any

import torch

from harness.judge.tensors import children, map_tensors
from harness.worker.protocol import Layout, PlainOutput, TensorOutput


class BadReference(Exception):
    """The expected output is one that no submission could match."""


def form_of(tree: Any) -> Any:
    """The tree with each tensor replaced by its device, shape and dtype, so that it holds no data."""
    return map_tensors(_described, tree)


def form_mismatch(got: Any, expected: Any, name: str = "output") -> str | None:
    """The first difference in structure, device, shape or dtype."""
    if isinstance(expected, torch.Tensor | TensorOutput):
        if isinstance(expected, torch.Tensor) and (expected.layout != torch.strided or expected.is_nested):
            raise BadReference(f"{name} is sparse or nested; expected a plain tensor")
        if not isinstance(got, torch.Tensor | TensorOutput) or _form(got) != _form(expected):
            return _instead(name, expected, got)
        if isinstance(got, TensorOutput):
            raise BadReference(f"{name} is not on the device")
        return None
    if not isinstance(expected, tuple | list | dict):
        raise BadReference(f"{name} is {_describe(expected)}; expected tensors, in tuples, lists or dicts")
    same_kind = isinstance(got, dict if isinstance(expected, dict) else tuple | list)
    if not same_kind or children(got).keys() != children(expected).keys():
        return _instead(name, expected, got)
    pairs = ((key, children(got)[key], item) for key, item in children(expected).items())
    mismatches = (form_mismatch(theirs, ours, f"{name}[{key!r}]") for key, theirs, ours in pairs)
    return next(filter(None, mismatches), None)


def _described(tensor: torch.Tensor) -> TensorOutput:
    shape = () if tensor.is_nested else tuple(tensor.shape)
    return TensorOutput(Layout(str(tensor.dtype), shape, ()), tensor.device.type)


def _form(tensor: torch.Tensor | TensorOutput) -> str:
    tensor = _described(tensor) if isinstance(tensor, torch.Tensor) else tensor
    layout = tensor.layout
    return f"{layout.dtype.removeprefix('torch.')} tensor of shape {layout.shape} on {tensor.device}"


def _describe(value: Any) -> str:
    if isinstance(value, torch.Tensor | TensorOutput):
        return f"a {_form(value)}"
    if isinstance(value, dict):
        return f"a dict with keys {sorted(map(str, value))[:10]}"
    if isinstance(value, tuple | list):
        return f"a tuple or list of {len(value)}" if value else "nothing"
    return value.type_name if isinstance(value, PlainOutput) else type(value).__name__


def _instead(name: str, expected: Any, got: Any) -> str:
    return f"{name}: expected {_describe(expected)}, got {_describe(got)}"
