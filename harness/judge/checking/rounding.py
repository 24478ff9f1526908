"""`tolerance: auto`: an answer may be a few times as far from the precise result as the reference is.

The reference's own error is measured once for each case, by running it again in a higher precision. Each
call is then compared with the reference's plain output, so it costs no second run.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch

from harness.core.errors import Failure
from harness.core.text import first_line
from harness.judge.checking.values import Expectation, Objection, distance, largest, quick_sizes
from harness.judge.checking.widening import TO_FLOAT32, TO_FLOAT64, Choices, Widening
from harness.judge.salting import PLAIN_SEED
from harness.judge.staging import StagedInput
from harness.judge.task_code import TaskCode
from harness.judge.tensors import bytes_of, copy_of, has_arithmetic, map_tensors, numbers, output_tensors
from harness.task.tolerance import Tolerance, rule_for

WORST_MULTIPLE = 3  # of the reference's largest error. At 2, three honest roundings would sometimes fail
RMS_MULTIPLE = 2  # of its RMS error. Sums that are kept in bfloat16 come to 3 and more
OUTLIERS = 2  # this many elements may have the largest error without counting toward the RMS
ENOUGH_ELEMENTS, FEWEST_SEEDS, MOST_SEEDS = 4096, 2, 32
WIDE_STEPS = 32  # in float32 and float64, another order of sums or a fast exp costs this many of their steps
NOISIEST = 1 / 8  # of an output's size. The tolerance for a reference that is farther off would pass anything
LEAST_FILL = 2**13  # a mask's fill value, such as -1e4, is at least this large
FILL_GAP = 64  # and this many times the largest of the other values
LEAST_FLIPPED_SHARE = 0.01  # of quantised integers, which may be rounded the other way
CASES_KEPT = 256

_QUANTISED = (torch.int8, torch.uint8)
_REMEDY = "Define precise_kernel, or give the tolerance in numbers"
_HINT = "\nThe tolerance is `auto`. If coarser rounding than the reference's should pass, give it in numbers"


@dataclass(frozen=True)
class Rounding:
    """One of the reference's outputs, over a few seeds: its size, and how far off the precise result."""

    largest: float = 0.0
    rms: float = 0.0
    largest_error: float = 0.0
    rms_error: float = 0.0
    input_step: float = 0.0  # of the inputs' floats, if they are narrower than float32
    fill_from: float | None = None  # larger magnitudes are fill values, and are left out of the sizes


def expect_by_rounding(code: TaskCode, case_number: int, name: str, expected: torch.Tensor) -> Expectation:
    rounding = roundings(code, case_number).get(name)
    if has_arithmetic(expected):
        return RoundingExpectation(name, expected, rounding or Rounding())
    if not rounding:
        return Expectation(name, expected, Tolerance())
    # Each flip is one step, so the squared RMS error is the share of them.
    flipped = max(
        WORST_MULTIPLE * rounding.rms_error**2, LEAST_FLIPPED_SHARE, OUTLIERS / (expected.numel() or 1)
    )
    return Expectation(
        name, expected, Tolerance(may_miss=min(flipped, 1), cap=max(rounding.largest_error, 1))
    )


class RoundingExpectation(Expectation):
    """Holds both the largest error and the RMS. The first finds a few bad elements, and the second a
    small error in many."""

    def __init__(self, name: str, expected: torch.Tensor, rounding: Rounding) -> None:
        if _is_narrow(expected) or rounding.input_step:  # even an exact result is rounded to that precision
            step = max(torch.finfo(expected.dtype).eps, rounding.input_step * (not _is_narrow(expected)))
            least_worst, least_rms = step / 2, step / 4
        else:
            least_worst = least_rms = WIDE_STEPS * torch.finfo(expected.dtype).eps
        self._fills = _fills(expected, rounding.fill_from)
        largest_now, rms_now = _sizes(_without(self._fills, expected))
        worst = _scaled(rounding.largest_error, rounding.largest, largest_now, least_worst)
        rms = _scaled(rounding.rms_error, rounding.rms, rms_now, least_rms)
        # The answer is compared with the reference, so the reference's own error adds to what it may have.
        allowed = self._allowed_worst = (WORST_MULTIPLE + 1) * worst
        outliers = allowed * math.sqrt(OUTLIERS / max(expected.numel(), 1))
        self._allowed_rms = math.hypot(RMS_MULTIPLE * rms, rms, outliers)
        if self._fills is None:
            super().__init__(name, expected, Tolerance(atol=allowed))
        else:
            of_fills = (WORST_MULTIPLE + 1) * least_worst * _magnitudes(expected)
            super().__init__(name, expected, of_fills.where(self._fills, allowed))

    def share_if_right(self, got: torch.Tensor) -> float | None:
        errors = quick_sizes(got, self.expected) if self._fills is None else None
        if errors is None and super().share_if_right(got) is None:
            return None
        worst, rms = errors or self._errors_of(got)
        if not (worst and self._allowed_worst):
            return None if worst else 0.0
        share = max(worst / self._allowed_worst, rms / self._allowed_rms)
        return share if share <= 1 else None

    def report(self, got: torch.Tensor, before: torch.Tensor | None = None) -> Objection:
        if super().share_if_right(got) is None:
            return super().report(got, before)
        return Objection(
            f"{self.name}: its RMS error is {self._errors_of(got)[1]:.3g} where the tolerance is "
            f"{self._allowed_rms:.3g}, though no one element is too far off. Look for a term that is left "
            f"out, or a sum that is kept in a narrow type{_HINT}"
        )

    def _errors_of(self, got: torch.Tensor) -> tuple[float, float]:
        return _sizes(_without(self._fills, got), _without(self._fills, self.expected))


def _sizes(first: torch.Tensor, second: torch.Tensor | None = None) -> tuple[float, float]:
    """The largest magnitude and the RMS, of `first` or of the difference."""
    quick = quick_sizes(first, second) if has_arithmetic(first) else None
    return quick or (largest(first, second), distance(first, second))


def _scaled(error: float, size: float, size_now: float, least_share: float) -> float:
    """The error grows with an output that is larger than those measured. It does not shrink with one
    that is smaller, since that may be a sum whose terms cancel."""
    return max(error / size if size else 0.0, least_share) * max(size, size_now)


def _magnitudes(tensor: torch.Tensor) -> torch.Tensor:
    return numbers(tensor)[..., 0].abs()


def _fills(tensor: torch.Tensor, fill_from: float | None) -> torch.Tensor | None:
    return None if fill_from is None else _magnitudes(tensor) >= fill_from


def _without(fills: torch.Tensor | None, tensor: torch.Tensor) -> torch.Tensor:
    return tensor if fills is None else numbers(tensor)[..., 0].masked_fill(fills, 0)


def _fill_from(plain: torch.Tensor, precise: torch.Tensor) -> float | None:
    """Where a mask's fill values begin, if the output has them. They would else set the whole tolerance."""
    found, top = None, _sizes(plain)[0]
    while top >= LEAST_FILL:
        fills = _magnitudes(plain) >= (border := top / math.sqrt(FILL_GAP))
        below, rms = _sizes(rest := _without(fills, plain))
        is_noise = _sizes(rest, _without(fills, precise))[1] >= NOISIEST * rms
        if below * FILL_GAP > top or is_noise:
            break
        found, top = border, below
    return found


@lru_cache(CASES_KEPT)
def roundings(code: TaskCode, case_number: int) -> dict[str, Rounding]:
    """By the name of each output or writable buffer that holds floats, or 8-bit integers made from floats."""
    case = code.task.all_cases(code.device.info.kind)[case_number]
    found: dict[str, list[Rounding]] = {}
    for count in range(1, MOST_SEEDS + 1):
        seed = PLAIN_SEED + count - 1
        measured, fewest_elements = _measure(code, StagedInput(code, code.draw(case, seed), seed))
        for name, rounding in measured.items():
            found.setdefault(name, []).append(rounding)
        if count >= FEWEST_SEEDS and count * fewest_elements >= ENOUGH_ELEMENTS:
            break
    pooled = {name: _pooled(each) for name, each in found.items()}
    for name, each in pooled.items():
        is_noisy = each.rms_error > NOISIEST * each.rms or each.largest_error > 2 * NOISIEST * each.largest
        if is_noisy and rule_for(code.task.tolerances, case.args, name).auto:
            raise code.fault(
                f"`tolerance: auto` would pass anything as {name}: in a higher precision it moves by up to "
                f"{each.largest_error:.3g}, and its largest value is {each.largest:.3g}. {_REMEDY}"
            )
    return pooled


def _pooled(trials: list[Rounding]) -> Rounding:
    return Rounding(
        max(each.largest for each in trials),
        math.hypot(*(each.rms for each in trials)) / math.sqrt(len(trials)),
        max(each.largest_error for each in trials),
        math.hypot(*(each.rms_error for each in trials)) / math.sqrt(len(trials)),
        trials[0].input_step,
        min((each.fill_from for each in trials if each.fill_from), default=None),
    )


def _measure(code: TaskCode, staged: StagedInput) -> tuple[dict[str, Rounding], int]:
    """Also gives the number of elements in the smallest output."""
    for name in staged.outs:  # what the reference leaves unwritten would else count toward the size
        bytes_of(staged.writable[name]).zero_()
    unused = staged.copy_of_data()
    floats = [each for each in output_tensors(unused).values() if each.is_floating_point()]
    # Products of fp8 and fp4 are summed more finely than their operands are stored.
    steps = [
        torch.finfo(each.dtype if each.itemsize == 2 else torch.bfloat16).eps
        for each in floats
        if _is_narrow(each)
    ]
    with Choices() as choices:
        outputs = output_tensors(code.expected(staged.data))
    plain = {
        name: copy_of(each)  # since a reference may return the same buffer on every call
        for name, each in (outputs | staged.writable).items()
        if each.numel() and (has_arithmetic(each) or (floats and each.dtype in _QUANTISED))
    }
    if not plain:
        return {}, ENOUGH_ELEMENTS
    is_narrow = steps or any(map(_is_narrow, plain.values()))
    precise, found = _precise(code, unused, Widening(TO_FLOAT32 if is_narrow else TO_FLOAT64, choices)), {}
    for name, tensor in plain.items():
        other = precise.get(name, tensor if name in staged.writable else None)
        if other is None or other.shape != tensor.shape:
            raise code.fault(f"`tolerance: auto`: the precise result lacks a tensor of the shape of {name}")
        fills = _fills(tensor, fill_from := _fill_from(tensor, other))
        tensor, other = _without(fills, tensor), _without(fills, other)
        found[name] = Rounding(*_sizes(tensor), *_sizes(tensor, other), max(steps, default=0.0), fill_from)
    return found, min(each.numel() for each in plain.values())


def _is_narrow(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.itemsize < 4


def _precise(code: TaskCode, data: Any, widening: Widening) -> dict[str, torch.Tensor]:
    if code.defines("precise_kernel"):
        return output_tensors(code.apply("precise_kernel", data))
    data = map_tensors(lambda each: widening.widened(each.detach()).requires_grad_(each.requires_grad), data)
    staged = StagedInput(code, data, 0)
    try:
        with widening:
            output = code.expected(staged.data)
    except Failure as failure:
        raise code.fault(
            f"`tolerance: auto` runs the reference in a higher precision, and that failed. {_REMEDY}. "
            + first_line(failure.message)
        ) from None
    return output_tensors(output) | staged.writable
