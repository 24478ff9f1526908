"""Refusing an answer that says nothing about its input, where the task's tolerance would let it pass.

Softmax over 32,768 values is about 3e-5 everywhere, so zeros pass at 1e-4. But the outputs for two inputs lie
a known distance apart, their spread, and no answer that ignores its input can stay within a quarter of that.
All distances here are root mean squares.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

from harness.judge.checking.values import Objection, distance, rounding_error, wide_numbers
from harness.judge.tensors import bytes_of, copy_of, dequantised

NEAR_SHARE = 1 / 4  # the error allowed, as a share of the spread. The best constant answer is off by 0.71
NOISE_MARGIN = 4  # an honest kernel may be this many times noisier than the reference
CLEAR_OF_NOISE = 64
COARSEST_ROUNDING = 1 / 16  # of the output's size, as fp8 has it
SAMPLED_ELEMENTS = 4096
FEWEST_CHANGES = 20  # call-to-call changes needed before concluding that an answer ignores its input
MOST_DOUBTFUL_SHARE = 1 / 8  # of the calls. A kernel must skip work in half of them to move its median


@dataclass(frozen=True)
class Spread:
    """How far one output moves between inputs and through rounding, and how large it is."""

    between_inputs: float
    noise: float  # how far rounding alone moves the output
    size: float

    @property
    def tells_answers_apart(self) -> bool:
        return self.between_inputs > 2 * NOISE_MARGIN * self.noise

    @property
    def is_clear_of_zero(self) -> bool:
        """Whether the output is surely nonzero. A constant one may be the rounding error of a zero."""
        return self.between_inputs > 0 and self.size > CLEAR_OF_NOISE * self.noise

    @property
    def near(self) -> float:
        return max(NEAR_SHARE * self.between_inputs, NOISE_MARGIN * self.noise)


class SpreadCheck:
    """One submission's answers for one output, call after call.

    An output such as a mean varies so little that honest rounding in a lower precision can be farther off
    than the spread allows. Such an answer is wrong only if it does not change when the right one does.
    """

    def __init__(self, name: str, spread: Spread) -> None:
        self._name, self._spread = name, spread
        self._last: tuple[torch.Tensor, torch.Tensor] | None = None  # last call's (got, expected), sampled
        self._changes: list[tuple[float, float]] = []  # (Δexpected · Δexpected, Δgot · Δexpected)
        self._doubtful_calls = 0

    @property
    def shows_the_work(self) -> bool:
        return self._spread.tells_answers_apart and not self.is_in_doubt

    @property
    def is_in_doubt(self) -> bool:
        """Whether too many calls gave answers too imprecise to show that the kernel did the work."""
        return self._doubtful_calls > MOST_DOUBTFUL_SHARE * len(self._changes)

    def objection(self, got: torch.Tensor, expected: torch.Tensor) -> Objection | None:
        error, spread = distance(got, expected), self._spread
        how_far = (
            f"its RMS error is {error:.3g}, and outputs for two inputs differ by {spread.between_inputs:.3g}"
        )
        if not spread.tells_answers_apart:
            is_far = spread.is_clear_of_zero and error > NEAR_SHARE * max(spread.size, distance(expected))
            return self._says_nothing(how_far) if is_far else None
        is_near = error <= spread.near
        if not is_near and error > COARSEST_ROUNDING * distance(expected):
            return self._says_nothing(how_far)
        self._note_change(_sample(got), _sample(expected), is_near)
        if self.is_in_doubt and self._ignores_changes():
            return self._says_nothing("from call to call, it does not change as the right one does")
        return None

    def _note_change(self, got: torch.Tensor, expected: torch.Tensor, is_near: bool) -> None:
        last, self._last = self._last, (got, expected)
        if last is None or last[1].shape != expected.shape:
            return
        theirs, ours = got - last[0], expected - last[1]
        self._changes.append((float(ours @ ours), float(theirs @ ours)))
        # Rounded weights put every answer off by the same amount, which cancels in a change.
        keeps_step = (theirs - ours).norm() < math.sqrt(2) * NEAR_SHARE * ours.norm()
        self._doubtful_calls += not (is_near or keeps_step)

    def _ignores_changes(self) -> bool:
        """Regress the answer's changes on the reference's. Under any unbiased rounding the slope is 1."""
        squares, products = np.array(self._changes).T
        if len(squares) < FEWEST_CHANGES or not squares.any():
            return False
        slope = products.sum() / squares.sum()
        standard_error = np.linalg.norm(products - slope * squares) / squares.sum()
        return bool(slope + 5 * standard_error < NEAR_SHARE)

    def _says_nothing(self, evidence: str) -> Objection:
        return Objection(
            f"{self._name} is within the task's tolerance, but says too little about its input: {evidence}. "
            "The tolerance is wide enough here for zeros or a constant, so an answer must come much nearer"
        )


def left_unchanged(
    name: str, got: torch.Tensor, expected: torch.Tensor, before: torch.Tensor
) -> Objection | None:
    """Object if a kernel skipped an in-place update that is within the tolerance, as an optimiser's step
    may be."""
    if before.shape != expected.shape:  # for this input the reference returned something else
        return None
    update, changed = distance(expected, before), copy_of(expected)
    bytes_of(changed).masked_fill_((bytes_of(expected) == bytes_of(before)).all(-1, keepdim=True), 0)
    is_more_than_rounding = update > 2 * NOISE_MARGIN * rounding_error(changed)
    if not is_more_than_rounding or distance(got, before) >= NEAR_SHARE * update:
        return None
    return Objection(
        f"{name} was left as it was before the call. That is within the task's tolerance, but the reference "
        f"changes it by {update:.3g} (RMS), so a kernel must make that change too"
    )


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    """Up to SAMPLED_ELEMENTS elements, from the same indices in every tensor of a given shape."""
    if tensor.numel() > SAMPLED_ELEMENTS:
        tensor = dequantised(tensor)
        flat = np.random.default_rng(0).integers(tensor.numel(), size=SAMPLED_ELEMENTS)
        places = tuple(
            torch.as_tensor(axis, device=tensor.device) for axis in np.unravel_index(flat, tensor.shape)
        )
        tensor = bytes_of(tensor)[places].contiguous().view(tensor.dtype)
    return wide_numbers(tensor).flatten().nan_to_num(0.0, 0.0, 0.0).cpu()
