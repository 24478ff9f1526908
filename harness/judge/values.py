"""Comparing an output's values with the reference's, a chunk at a time so that temporaries stay small."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from harness.judge.forms import BadReference
from harness.judge.staging import POISON_VALUE
from harness.task_schema import Tolerance

CHUNK_ELEMENTS = 2**23

Chunk = tuple[slice, ...] | tuple[int, ...]


@dataclass(frozen=True)
class Expectation:
    """Floats are held to the tolerance, all else is exact, and NaN never passes."""

    name: str
    expected: torch.Tensor
    tolerance: Tolerance | torch.Tensor  # a tensor holds each element's allowed error

    @property
    def inexact(self) -> bool:
        return self.expected.is_floating_point() or self.expected.is_complex()

    def mismatch(self, got: torch.Tensor) -> str | None:
        if torch.stack([self._matches(got, chunk).all() for chunk in self._chunks()]).all():
            return None
        return self._report(got)

    def share_used(self, got: torch.Tensor) -> float:
        """The largest error, as a share of what is allowed there."""
        return max(float(self._shares(got, chunk).max()) for chunk in self._chunks()) if got.numel() else 0.0

    def _chunks(self) -> Iterator[tuple[slice, ...]]:
        return _split(tuple(slice(0, length) for length in self.expected.shape))

    def _widened(self, tensor: torch.Tensor) -> torch.Tensor:
        """The comparison must not round as coarsely as the data."""
        return tensor.float() if self.inexact and tensor.element_size() < 4 else tensor

    def _allowed(self, chunk: Chunk) -> torch.Tensor:
        if isinstance(self.tolerance, torch.Tensor):
            return self.tolerance[chunk]
        return self._widened(self.expected[chunk]).abs().mul_(self.tolerance.rtol).add_(self.tolerance.atol)

    def _matches(self, got: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        theirs, ours = self._widened(got[chunk]), self._widened(self.expected[chunk])
        if not self.inexact:
            return theirs == ours
        error = (theirs - ours).abs()
        return (theirs == ours) | ((error <= self._allowed(chunk)) & (error < math.inf))

    def _shares(self, got: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        wide = torch.complex128 if got.is_complex() else torch.float64
        theirs, ours = got[chunk].to(wide), self.expected[chunk].to(wide)
        if ours.isnan().any():
            raise BadReference(f"{self.name} holds NaN, which nothing matches")
        error = (theirs - ours).abs()
        if self.inexact and self.tolerance != Tolerance():
            error = error / self._allowed(chunk)
        return error.nan_to_num(nan=math.inf, posinf=math.inf).where(theirs != ours, 0.0)

    def _report(self, got: torch.Tensor) -> str:
        wrong_count = unwritten_count = 0
        worst_share, index = -1.0, tuple[int, ...]()
        for chunk in self._chunks():
            wrong = ~self._matches(got, chunk)
            raw = got[chunk].clone(memory_format=torch.contiguous_format).view(-1).view(torch.uint8)
            unwritten = raw.view(-1, got.element_size()).eq(POISON_VALUE).all(dim=1)
            wrong_count += int(wrong.sum())
            unwritten_count += int((unwritten & wrong.flatten()).sum())
            share, flat = self._shares(got, chunk).where(wrong, -1.0).flatten().max(dim=0)
            if float(share) > worst_share:
                within = torch.unravel_index(flat.cpu(), wrong.shape) if chunk else ()
                worst_share = float(share)
                index = tuple(part.start + int(i) for part, i in zip(chunk, within, strict=True))

        theirs, ours = got[index].item(), self.expected[index].item()
        report = f"{self.name}: {wrong_count:,} of {got.numel():,} elements are wrong"
        if unwritten_count:
            # For an integer the poison is a value that a kernel might also write.
            fate = "were never written" if self.inexact else "still hold the out-buffer's 0xFF bytes"
            report += f", and {unwritten_count:,} of those {fate}"
        style = f".{17 if got.element_size() > 4 else 9}g" if self.inexact else ""
        report += f". The worst is at {list(index)}: got {theirs:{style}}, expected {ours:{style}}"
        if self.inexact and math.isfinite(error := abs(theirs - ours)):
            report += f", an error of {error:.3g} where the tolerance is {float(self._allowed(index)):.3g}"
        return report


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
