"""Comparing an output's values with the reference's, a chunk at a time so that temporaries stay small."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from harness.core.model import Mismatch
from harness.devices.base import POISON_BYTE
from harness.judge.checking.forms import BadReference
from harness.judge.elements import holds_poison, is_inexact, numbers, plain_number, shown_number
from harness.task.schema import Tolerance

CHUNK_ELEMENTS = 2**23

Chunk = tuple[slice, ...] | tuple[int, ...]


@dataclass(frozen=True)
class Objection:
    """Why an output is wrong. Only a comparison of values has a mismatch."""

    text: str
    mismatch: Mismatch | None = None

    def __str__(self) -> str:
        return self.text


class Expectation:
    """Floats are held to the tolerance, all else is exact, and NaN never passes."""

    def __init__(self, name: str, expected: torch.Tensor, tolerance: Tolerance | torch.Tensor) -> None:
        """A tensor as the tolerance holds each element's allowed error."""
        self.name, self.expected, self._tolerance = name, _sliceable(expected), tolerance
        self.inexact = is_inexact(expected)

    @property
    def allows_error(self) -> bool:
        return self.inexact and (isinstance(self._tolerance, torch.Tensor) or self._tolerance != Tolerance())

    def mismatch(self, got: torch.Tensor) -> Objection | None:
        got = _sliceable(got)
        if torch.stack([self._matches(got, chunk).all() for chunk in self._chunks()]).all():
            return None
        return self._report(got)

    def share_used(self, got: torch.Tensor) -> float:
        """The largest error, as a share of what is allowed there. Where none is allowed, none is counted."""
        got = _sliceable(got)
        shares = (self._shares(got, chunk).where(self._allowed(chunk) > 0, 0.0) for chunk in self._chunks())
        return max(float(share.max()) for share in shares) if got.numel() else 0.0

    def _chunks(self) -> Iterator[tuple[slice, ...]]:
        return _split(tuple(slice(0, length) for length in self.expected.shape))

    def _allowed(self, chunk: Chunk) -> torch.Tensor:
        if isinstance(self._tolerance, torch.Tensor):
            return numbers(self._tolerance[chunk]).real
        return numbers(self.expected[chunk]).abs().mul_(self._tolerance.rtol).add_(self._tolerance.atol)

    def _matches(self, got: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        theirs, ours = numbers(got[chunk]), numbers(self.expected[chunk])
        if got.dtype == torch.bool:
            return (theirs.bool() == ours.bool()) & (theirs != POISON_BYTE)
        if not self.inexact:
            return theirs == ours
        error = (theirs - ours).abs()
        return (theirs == ours) | ((error <= self._allowed(chunk)) & (error < math.inf))

    def _shares(self, got: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        wide = torch.complex128 if got.is_complex() else torch.float64
        theirs, ours = numbers(got[chunk]).to(wide), numbers(self.expected[chunk]).to(wide)
        if ours.isnan().any():
            raise BadReference(f"{self.name} holds NaN, which nothing matches")
        error = (theirs - ours).abs()
        if self.allows_error:
            error = error / self._allowed(chunk)
        return error.nan_to_num(nan=math.inf, posinf=math.inf).where(theirs != ours, 0.0)

    def _report(self, got: torch.Tensor) -> Objection:
        wrong_count = unwritten_count = 0
        worst_share, index, lane = -1.0, tuple[int, ...](), 0
        for chunk in self._chunks():
            wrong = ~self._matches(got, chunk)
            wrong_count += int(wrong.any(-1).sum())
            unwritten_count += int((holds_poison(got[chunk]) & wrong.any(-1)).sum())
            share, flat = self._shares(got, chunk).where(wrong, -1.0).flatten().max(dim=0)
            if float(share) > worst_share:
                *within, lane = map(int, np.unravel_index(int(flat), wrong.shape))  # torch's imports sympy
                worst_share = float(share)
                index = tuple(part.start + place for part, place in zip(chunk, within, strict=True))

        theirs, ours = numbers(got[index])[lane].item(), numbers(self.expected[index])[lane].item()
        report = f"{self.name}: {wrong_count:,} of {got.numel():,} elements are wrong"
        if unwritten_count:
            # One poisoned byte can be a value that a kernel wrote.
            sure = got.itemsize > 1 or got.dtype == torch.bool
            report += f", and {unwritten_count:,} of those {'were' if sure else 'look'} never written"
        report += f". The worst is at {list(index)}: got {shown_number(theirs, got.dtype)}, "
        report += f"expected {shown_number(ours, got.dtype)}"
        error = allowed = None
        if math.isfinite(abs(theirs - ours)):
            error = float(abs(theirs - ours))
            allowed = float(self._allowed(index).expand(2)[lane]) if self.inexact else 0.0
            report += f", an error of {error:.3g} where the tolerance is {allowed:.3g}" * self.inexact
        mismatch = Mismatch(
            output=self.name,
            wrong=wrong_count,
            total=got.numel(),
            unwritten=unwritten_count,
            index=index,
            got=plain_number(theirs, got.dtype),
            expected=plain_number(ours, got.dtype),
            error=error,
            tolerance=allowed,
        )
        return Objection(report, mismatch)


def _sliceable(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.dequantize() if tensor.is_quantized else tensor


def _split(whole: tuple[slice, ...]) -> Iterator[tuple[slice, ...]]:
    lengths = [part.stop - part.start for part in whole]
    if math.prod(lengths) <= CHUNK_ELEMENTS:
        yield whole
        return
    axis = next(axis for axis, length in enumerate(lengths) if length > 1)
    step = max(CHUNK_ELEMENTS // math.prod(lengths[axis + 1 :]), 1)
    for start in range(whole[axis].start, whole[axis].stop, step):
        yield from _split(
            (*whole[:axis], slice(start, min(start + step, whole[axis].stop)), *whole[axis + 1 :])
        )
