"""Comparing an output with the reference's, a chunk at a time so that temporaries stay small."""

import math
from collections.abc import Iterator
from typing import Any

import torch

from harness.judge.staging import POISON_VALUE
from harness.protocol import PlainOutput, TensorOutput
from harness.task_schema import Tolerance

CHUNK_ELEMENTS = 2**23

Chunk = tuple[slice, ...]


class BadReference(Exception):
    """The expected output is one that no submission could match."""


def form_of(tree: Any) -> Any:
    """The same structure, shapes, dtypes and devices, holding next to no memory."""
    if isinstance(tree, torch.Tensor):
        return tree.new_empty(()).expand(tree.shape)
    if isinstance(tree, dict):
        return {key: form_of(item) for key, item in tree.items()}
    return tuple(map(form_of, tree)) if isinstance(tree, tuple | list) else tree


def form_mismatch(got: Any, expected: Any, name: str = "output") -> str | None:
    """The first difference in structure, device, shape or dtype."""
    if isinstance(expected, torch.Tensor):
        if not isinstance(got, torch.Tensor | TensorOutput) or _form(got) != _form(expected):
            return _instead(name, expected, got)
        if isinstance(got, TensorOutput):
            raise BadReference(f"{name} is not on the device, or its size changes too much with the seed")
        return None
    if not isinstance(expected, tuple | list | dict):
        raise BadReference(f"{name} is {_describe(expected)}; expected tensors, in tuples, lists or dicts")
    same_kind = isinstance(got, dict if isinstance(expected, dict) else tuple)
    if not same_kind or _items(got).keys() != _items(expected).keys():
        return _instead(name, expected, got)
    mismatches = (form_mismatch(g, e, f"{name}[{key!r}]") for key, g, e in _pairs(got, expected))
    return next(filter(None, mismatches), None)


def value_mismatch(got: Any, expected: Any, tolerance: Tolerance, name: str = "output") -> str | None:
    """For trees of one form. Floats are held to the tolerance, all else is exact, and NaN never passes."""
    if not isinstance(expected, torch.Tensor):
        mismatches = (
            value_mismatch(g, e, tolerance, f"{name}[{key!r}]") for key, g, e in _pairs(got, expected)
        )
        return next(filter(None, mismatches), None)
    chunks = list(_chunks(tuple(slice(0, length) for length in expected.shape)))
    if torch.stack([_matches(got[chunk], expected[chunk], tolerance).all() for chunk in chunks]).all():
        return None
    return _report(got, expected, tolerance, name, chunks)


def _items(tree: Any) -> dict[Any, Any]:
    return {str(key): item for key, item in tree.items()} if isinstance(tree, dict) else dict(enumerate(tree))


def _pairs(got: Any, expected: Any) -> list[tuple[Any, Any, Any]]:
    got_items = _items(got)
    return [(key, got_items[key], item) for key, item in _items(expected).items()]


def _form(tensor: torch.Tensor | TensorOutput) -> str:
    device = tensor.device if isinstance(tensor, TensorOutput) else tensor.device.type
    return f"{str(tensor.dtype).removeprefix('torch.')} tensor of shape {tuple(tensor.shape)} on {device}"


def _describe(value: Any) -> str:
    if isinstance(value, torch.Tensor | TensorOutput):
        return f"a {_form(value)}"
    if isinstance(value, dict):
        return f"a dict with keys {sorted(map(str, value))[:10]}"
    if isinstance(value, tuple | list):
        return f"a tuple or list of {len(value)}"
    return value.type_name if isinstance(value, PlainOutput) else type(value).__name__


def _instead(name: str, expected: Any, got: Any) -> str:
    return f"{name}: expected {_describe(expected)}, got {_describe(got)}"


def _chunks(whole: Chunk) -> Iterator[Chunk]:
    lengths = [part.stop - part.start for part in whole]
    if math.prod(lengths) <= CHUNK_ELEMENTS:
        yield whole
        return
    axis = next(axis for axis, length in enumerate(lengths) if length > 1)
    step = max(CHUNK_ELEMENTS // math.prod(lengths[axis + 1 :]), 1)
    for start in range(whole[axis].start, whole[axis].stop, step):
        yield from _chunks(
            (*whole[:axis], slice(start, min(start + step, whole[axis].stop)), *whole[axis + 1 :])
        )


def _is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _matches(got: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance) -> torch.Tensor:
    if not _is_inexact(expected):
        return got == expected
    if expected.element_size() < 4:  # the comparison must not round as coarsely as the data
        got, expected = got.float(), expected.float()
    return torch.isclose(got, expected, rtol=tolerance.rtol, atol=tolerance.atol)


def _report(
    got: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance, name: str, chunks: list[Chunk]
) -> str:
    wrong_count = unwritten_count = 0
    worst: tuple[float, tuple[int, ...]] = (-1.0, ())
    wide = torch.complex128 if expected.is_complex() else torch.float64
    for chunk in chunks:
        ours, theirs = expected[chunk], got[chunk]
        wrong = ~_matches(theirs, ours, tolerance)
        if ours.to(wide).isnan().any():
            raise BadReference(f"{name} holds NaN, which nothing matches")
        raw = theirs.clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8)
        unwritten = raw.view(-1, got.element_size()).eq(POISON_VALUE).all(dim=1)
        wrong_count += int(wrong.sum())
        unwritten_count += int((unwritten & wrong.flatten()).sum())
        error = (theirs.to(wide) - ours.to(wide)).abs()
        if _is_inexact(expected) and (tolerance.atol or tolerance.rtol):
            error /= tolerance.atol + tolerance.rtol * ours.to(wide).abs()
        error = error.nan_to_num(nan=math.inf, posinf=math.inf).where(wrong, -1.0)
        largest, flat = error.flatten().max(dim=0)
        if float(largest) > worst[0]:
            within = torch.unravel_index(flat.cpu(), error.shape) if chunk else ()
            worst = float(largest), tuple(part.start + int(i) for part, i in zip(chunk, within, strict=True))

    index = worst[1]
    got_value, expected_value = got[index].item(), expected[index].item()
    report = f"{name}: {wrong_count:,} of {expected.numel():,} elements are wrong"
    if unwritten_count and _is_inexact(expected):
        report += f", and {unwritten_count:,} of those were never written"
    if not _is_inexact(expected):
        return f"{report}. The worst is at {list(index)}: got {got_value}, expected {expected_value}"
    digits = 17 if expected.element_size() > 4 else 9
    report += (
        f". The worst is at {list(index)}: got {got_value:.{digits}g}, expected {expected_value:.{digits}g}"
    )
    if math.isfinite(error_size := abs(got_value - expected_value)):
        allowed = tolerance.atol + tolerance.rtol * abs(expected_value)
        report += f", an error of {error_size:.3g} where the tolerance is {allowed:.3g}"
    return report
