"""Comparing an output's values with the reference's, a chunk at a time so that temporaries stay small."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from harness.core.model import Mismatch
from harness.devices.base import POISON_BYTE
from harness.judge.checking.forms import BadReference
from harness.judge.tensors import (
    dequantised,
    has_arithmetic,
    holds_poison,
    is_inexact,
    numbers,
    plain_number,
    shown_number,
)
from harness.task.tolerance import Tolerance

CHUNK_ELEMENTS = 2**23
LEAST_SQUARABLE = 1e-15  # in float32, with room for smaller values beside it

Chunk = tuple[slice, ...] | tuple[int, ...]


@dataclass(frozen=True)
class Objection:
    """Why an output is wrong. `mismatch` is set only when elements were compared and differ."""

    text: str
    mismatch: Mismatch | None = None

    def __str__(self) -> str:
        return self.text


class Expectation:
    """Floats are held to the tolerance, all else is exact unless it says so, and NaN never passes."""

    def __init__(self, name: str, expected: torch.Tensor, tolerance: Tolerance | torch.Tensor) -> None:
        """If `tolerance` is a tensor, it holds each element's allowed error."""
        self.name, self.expected = name, dequantised(expected)
        self._bound = tolerance if isinstance(tolerance, torch.Tensor) else None
        self._rule = rule = Tolerance() if isinstance(tolerance, torch.Tensor) else tolerance
        self.inexact = is_inexact(expected) or (rule.integers and expected.dtype != torch.bool)
        self._has_margin = self.inexact and (self._bound is not None or bool(rule.rtol or rule.atol))
        self._most_misses = math.floor(rule.may_miss * expected.numel() + 1e-9)  # 0.29 * 100 is under 29

    @property
    def allows_error(self) -> bool:
        return self._has_margin or self._most_misses > 0

    def mismatch(self, got: torch.Tensor) -> Objection | None:
        return None if self.share_if_right(got) is not None else self.report(got)

    def share_if_right(self, got: torch.Tensor) -> float | None:
        """The largest error as a share of what is allowed there, or None if the output is wrong.
        Where some elements may miss, it is the share of that many which do."""
        got = dequantised(got)
        if not got.numel():
            return 0.0
        chunks = list(_chunks_of(self.expected))
        if self._rule.cap is not None and not self._is_under_cap(got):
            return None
        share = (
            _greatest(self._rough_shares(got, chunk) for chunk in chunks) if self._has_margin else math.inf
        )
        if share <= 1:  # as in most calls, every element is right
            return 0.0 if self._most_misses else share
        if self._most_misses:
            if not self._is_under_cap(got):  # even with no cap, a miss must be finite
                return None
            misses = torch.stack([(~self._matches(got, chunk)).any(-1).sum() for chunk in chunks]).sum()
            share = int(misses) / self._most_misses
        elif not self._has_margin:
            return 0.0 if torch.stack([self._matches(got, chunk).all() for chunk in chunks]).all() else None
        elif math.isnan(share):
            share = _greatest(self._own_shares(got, chunk) for chunk in chunks)
        return share if share <= 1 else None

    def largest_errors(self, got: torch.Tensor) -> tuple[float, float]:
        """Absolute and relative. An expected value under `atol` counts as that."""
        got, chunks = dequantised(got), list(_chunks_of(self.expected))
        if not got.numel():
            return 0.0, 0.0
        sizes = (self._numbers(self.expected, chunk).abs().clamp(min=self._rule.atol) for chunk in chunks)
        relative = (self._errors(got, each) / size for each, size in zip(chunks, sizes, strict=True))
        return (
            _greatest(self._errors(got, chunk) for chunk in chunks),
            _greatest(each.nan_to_num(0.0, 0.0) for each in relative),
        )

    def share_used(self, got: torch.Tensor) -> float:
        """Like `share_if_right`, but for a `got` of higher precision, and the share may exceed 1.
        Elements that allow no error are ignored."""
        got = dequantised(got)
        shares = (
            self._shares(got, chunk).where(self._allowed(chunk) > 0, 0.0)
            for chunk in _chunks_of(self.expected)
        )
        return max(float(share.max()) for share in shares) if got.numel() else 0.0

    def _numbers(self, tensor: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        """Integers become floats, whose differences cannot wrap around."""
        values = numbers(tensor[chunk])
        return values if is_inexact(tensor) else values.double()

    def _errors(self, got: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        """0 for equal elements, so that only NaN and wrong infinities give an error that is not finite."""
        theirs, ours = self._numbers(got, chunk), self._numbers(self.expected, chunk)
        return (theirs - ours).abs().masked_fill_(theirs == ours, 0.0)

    def _is_under_cap(self, got: torch.Tensor) -> bool:
        error = _greatest(self._errors(got, chunk) for chunk in _chunks_of(self.expected))
        return math.isfinite(error) and (self._rule.cap is None or error <= self._rule.cap)

    def _allowed(self, chunk: Chunk, ours: torch.Tensor | None = None) -> torch.Tensor:
        """Each element's allowed error. `ours` is the chunk's expected values, if already at hand."""
        if self._bound is not None:
            return numbers(self._bound[chunk]).real.clamp(min=0)
        ours = self._numbers(self.expected, chunk) if ours is None else ours
        allowed = ours.abs().mul_(self._rule.rtol).add_(self._rule.atol)
        return allowed if self._rule.cap is None else allowed.clamp_(max=self._rule.cap)

    def _matches(self, got: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        if self._has_margin:
            return self._own_shares(got, chunk) <= 1
        theirs, ours = numbers(got[chunk]), numbers(self.expected[chunk])
        if got.dtype == torch.bool:
            return (theirs.bool() == ours.bool()) & (theirs != POISON_BYTE)
        return theirs == ours

    def _rough_shares(self, got: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        """Each error over the allowed error, in few passes and the data's own precision, since this runs
        on every call. Even equal elements give NaN if they are infinite or no error is allowed."""
        ours = self._numbers(self.expected, chunk)
        return (self._numbers(got, chunk) - ours).abs().div_(self._allowed(chunk, ours))

    def _own_shares(self, got: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        """`_rough_shares` with 0 for equal elements, so that only NaN and wrong infinities give NaN."""
        are_equal = numbers(got[chunk]) == numbers(self.expected[chunk])
        return self._rough_shares(got, chunk).masked_fill_(are_equal, 0.0)

    def _shares(self, got: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        wide = torch.complex128 if got.is_complex() else torch.float64
        theirs, ours = numbers(got[chunk]).to(wide), numbers(self.expected[chunk]).to(wide)
        if ours.isnan().any():
            raise BadReference(f"{self.name} holds NaN, which nothing matches")
        error = (theirs - ours).abs()
        if self._has_margin:
            error = error / self._allowed(chunk)
        return error.nan_to_num(nan=math.inf, posinf=math.inf).where(theirs != ours, 0.0)

    def report(self, got: torch.Tensor, before: torch.Tensor | None = None) -> Objection:
        """Describe a wrong output. `before` is its content before the call, if it was not poisoned."""
        got = dequantised(got)
        wrong_count = unwritten_count = 0
        bounds = [(length, 0) for length in got.shape]
        worst_share, index, lane = -1.0, tuple[int, ...](), 0
        for chunk in _chunks_of(self.expected):
            wrong = ~self._matches(got, chunk)
            wrong_count += int((wrong_elements := wrong.any(-1)).sum())
            unwritten = holds_poison(got[chunk])
            if before is not None:
                unwritten |= (numbers(got[chunk]) == numbers(dequantised(before)[chunk])).all(-1)
            unwritten_count += int((unwritten & wrong_elements).sum())
            bounds = _widened(bounds, wrong_elements, chunk)
            share, flat = self._shares(got, chunk).where(wrong, -1.0).flatten().max(dim=0)
            if float(share) > worst_share:
                *within, lane = map(int, np.unravel_index(int(flat), wrong.shape))  # torch's would load sympy
                worst_share = float(share)
                index = tuple(part.start + place for part, place in zip(chunk, within, strict=True))

        theirs, ours = numbers(got[index])[lane].item(), numbers(self.expected[index])[lane].item()
        report = f"{self.name}: {wrong_count:,} of {got.numel():,} elements are wrong"
        if unwritten_count:
            # In a 1-byte dtype, the poison byte may be a value that the kernel really wrote.
            sure = got.itemsize > 1 or got.dtype == torch.bool
            report += f", and {unwritten_count:,} of those {'were' if sure else 'look'} never written"
        report += f". The worst is at {list(index)}: got {shown_number(theirs, got.dtype)}, "
        report += f"expected {shown_number(ours, got.dtype)}"
        error = allowed = None
        if math.isfinite(abs(theirs - ours)):
            error = float(abs(theirs - ours))
            allowed = float(self._allowed(index).expand(2)[lane]) if self.inexact else 0.0
            report += f", an error of {error:.3g} where the tolerance is {allowed:.3g}" * self.inexact
        if bounds:
            report += f"\nThey lie in [{', '.join(f'{start}:{stop}' for start, stop in bounds)}]"
            report += f" of shape {tuple(got.shape)}" + ", and none looks unwritten" * (not unwritten_count)
        if self._most_misses:
            cap = "" if self._rule.cap is None else f", or off by over {self._rule.cap:g}"
            report += f"\nUp to {self._most_misses:,} may be wrong, if none is NaN or infinite{cap}"
        mismatch = Mismatch(
            output=self.name,
            wrong=wrong_count,
            total=got.numel(),
            unwritten=unwritten_count,
            ranges=tuple(bounds),
            index=index,
            got=plain_number(theirs, got.dtype),
            expected=plain_number(ours, got.dtype),
            error=error,
            tolerance=allowed,
        )
        return Objection(report, mismatch)


class QuantisedExpectation(Expectation):
    """For 8-bit integers that may stand for rounded floats, and so may be one step off."""

    def _matches(self, got: torch.Tensor, chunk: Chunk) -> torch.Tensor:
        return (numbers(got[chunk]).int() - numbers(self.expected[chunk]).int()).abs() <= 1


def distance(first: torch.Tensor, second: torch.Tensor | None = None) -> float:
    """The root mean square of the difference, or of `first` alone. What is not finite is left out."""
    first, second = dequantised(first), None if second is None else dequantised(second)
    if not first.numel():
        return 0.0
    norms = [torch.linalg.vector_norm(_difference(first, second, chunk)) for chunk in _chunks_of(first)]
    return math.hypot(*torch.stack(norms).tolist()) / math.sqrt(first.numel())


def rounding_error(tensor: torch.Tensor) -> float:
    """The approximate RMS error from rounding the tensor's values to its dtype."""
    return torch.finfo(tensor.dtype).eps / 4 * distance(tensor) if has_arithmetic(tensor) else 0.0


def largest(first: torch.Tensor, second: torch.Tensor | None = None) -> float:
    """The largest magnitude in the difference, or in `first` alone. What is not finite is left out."""
    sizes = (_difference(first, second, chunk).abs().max() for chunk in _chunks_of(first))
    return _greatest(sizes) if first.numel() else 0.0


def quick_sizes(first: torch.Tensor, second: torch.Tensor | None = None) -> tuple[float, float] | None:
    """`largest` and `distance` in few passes and the data's own precision, since this runs on every call.
    None where that will not do: a value is not finite, or its square would overflow or vanish."""
    norms = []
    for chunk in _chunks_of(first) if first.numel() else ():
        values = numbers(first[chunk]) if second is None else numbers(first[chunk]) - numbers(second[chunk])
        norms += [values.abs().max(), torch.linalg.vector_norm(values)]
    found = torch.stack(norms).tolist() if norms else [0.0, 0.0]
    if not all(map(math.isfinite, found)) or 0 < max(found[::2]) < LEAST_SQUARABLE:
        return None
    return max(found[::2]), math.hypot(*found[1::2]) / math.sqrt(first.numel() or 1)


def _difference(first: torch.Tensor, second: torch.Tensor | None, chunk: Chunk) -> torch.Tensor:
    difference = wide_numbers(first[chunk])
    if second is not None:
        difference = difference - wide_numbers(second[chunk])
    return difference.nan_to_num(0.0, 0.0, 0.0)


def wide_numbers(tensor: torch.Tensor) -> torch.Tensor:
    """In float64, whose squares neither overflow nor vanish. A complex number becomes two."""
    values = numbers(dequantised(tensor))
    return (torch.view_as_real(values) if values.is_complex() else values).double()


def _greatest(tensors: Iterable[torch.Tensor]) -> float:
    maxima = [tensor.max() for tensor in tensors]
    return float(maxima[0] if len(maxima) == 1 else torch.stack(maxima).max())


def _widened(
    bounds: list[tuple[int, int]], wrong: torch.Tensor, chunk: tuple[slice, ...]
) -> list[tuple[int, int]]:
    """Each axis's range of indices, grown to hold a chunk's wrong elements."""
    if not wrong.any():
        return bounds
    grown = []
    for axis, (start, stop) in enumerate(bounds):
        places = wrong.movedim(axis, 0).reshape(wrong.shape[axis], -1).any(1).nonzero() + chunk[axis].start
        grown.append((min(start, int(places[0])), max(stop, int(places[-1]) + 1)))
    return grown


def _chunks_of(tensor: torch.Tensor) -> Iterator[tuple[slice, ...]]:
    return _split(tuple(slice(0, length) for length in tensor.shape))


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
