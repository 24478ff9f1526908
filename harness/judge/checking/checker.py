"""Whether one submission's calls of one case are right: what each returns, and what it leaves in buffers."""

import math
import random
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from harness.core.errors import Failure
from harness.judge.checking.buffers import BufferWatch, expect_of_buffer, in_place_source
from harness.judge.checking.forms import BadReference, form_mismatch
from harness.judge.checking.grading import blaming_reference, expect, expect_up_to_rounding, grade
from harness.judge.checking.spread import FEWEST_CHANGES, SpreadCheck, left_unchanged
from harness.judge.checking.study import Study
from harness.judge.checking.values import Expectation, Objection
from harness.judge.staging import StagedInput
from harness.judge.task_code import Reference, TaskCode
from harness.judge.tensors import copy_of, output_tensors
from harness.task.task import Case

SPOT_CHECK_SHARE = 1 / 4
CALLS_IF_LOOSE = 8  # a constant can be near a few outputs by luck
CANNOT_TELL = "its output is the same for every input, or differs only by rounding"
TOO_COARSE = "this answer's rounding error is as large as the difference between two inputs' outputs"


@dataclass
class Answer:
    """What one call of the kernel produced. The checker fills in the `expected` fields."""

    output: Any
    buffers: dict[str, torch.Tensor]  # those that the reference does not return, as the call left them
    window_us: float | None = None  # on the judge's clock, if the call may count toward a time
    expected: Any = None
    expected_buffers: dict[str, torch.Tensor] = field(default_factory=dict)


class Checker:
    tolerance_used: float | None = None  # the worst error as a share of the task's tolerance, if it has one
    errors: tuple[float, float] | None = None  # see CaseResult

    def __init__(self, code: TaskCode, case: Case, study: Study, reference: Reference) -> None:
        self._code, self._case, self._study, self._reference = code, case, study, reference
        self._spreads = {name: SpreadCheck(name, spread) for name, spread in study.spreads.items()}
        self._shortest_us = math.inf

    def is_satisfied_by(self, calls: int) -> bool:
        """Whether a test case has had enough calls. One would pass a kernel that is right only once."""
        if any(check.is_in_doubt for check in self._spreads.values()):
            return calls > FEWEST_CHANGES
        return calls >= (CALLS_IF_LOOSE if self._spreads else 2)

    @property
    def has_seen_an_error(self) -> bool:
        """Whether an accepted output was not exact. Where some elements may miss the tolerance,
        `tolerance_used` counts only those that do, so `errors` is needed too."""
        return bool(self.tolerance_used) or any(self.errors or ())

    @property
    def why_it_cannot_tell(self) -> str:
        """Why the case cannot tell this submission from one that does no work. Empty if it can."""
        if not self._study.tells_answers_apart:
            return CANNOT_TELL
        shown = self._study.has_sharp_output or any(check.shows_the_work for check in self._spreads.values())
        return "" if shown else TOO_COARSE

    def objection(self, staged: StagedInput, answer: Answer) -> Objection | None:
        """This may change `staged`."""
        code, study = self._code, self._study
        with blaming_reference(code):
            if not code.has_own_checker:
                return self._compare(staged, answer)
            is_loose = bool(study.spreads or study.small_updates)
            spare = None
            if study.buffers.unreturned or (is_loose and self._pick_for_spot_check(answer.window_us)):
                spare = StagedInput(code, staged.copy_of_data(), staged.seed)
            if objection := grade(code, self._case, staged.data, answer.output, study.form):
                return self._with_location(objection, staged.seed, answer)
            return self._compare(spare, answer) if spare else None

    def _pick_for_spot_check(self, window_us: float | None) -> bool:
        """With a task's own checker, running the reference is an extra call, so only some timed samples
        get it. Every sample that is the fastest so far does, so skipping the work cannot pay."""
        if window_us is None:
            return True
        is_fastest, self._shortest_us = window_us < self._shortest_us, min(self._shortest_us, window_us)
        return is_fastest or random.SystemRandom().random() < SPOT_CHECK_SHARE

    def _compare(self, staged: StagedInput, answer: Answer) -> Objection | None:
        code, watch = self._code, BufferWatch(self._study.buffers, staged)
        before = {
            name: copy_of(staged.writable[source]) for name, source in self._study.small_updates.items()
        }
        answer.expected, of_output = expect(code, self._case, staged.data, self._reference)
        if not code.has_own_checker and (malformed := form_mismatch(answer.output, answer.expected)):
            return Objection(malformed)
        got, of_buffers = output_tensors(answer.output), []
        for name, buffer in watch.written(answer.expected).items():
            answer.expected_buffers[name] = buffer.expected
            got[name] = buffer.blanked(answer.buffers[name])
            before |= {name: buffer.blanked(before[name])} if name in before else {}
            of_buffers.append(expect_of_buffer(code, self._case, name, buffer))

        for each in of_buffers if code.has_own_checker else of_output + of_buffers:
            if (share := each.share_if_right(got[each.name])) is None:
                objection = each.report(got[each.name], self._before_the_call(each, staged))
                note = f"\nThe reference writes {each.name} without returning it, so a kernel must too"
                return replace(objection, text=objection.text + note * (each in of_buffers))
            if each.allows_error and not code.has_own_checker:
                self.tolerance_used = max(self.tolerance_used or 0.0, share)
        if code.task.format.records_errors and not self.errors:
            errors = [each.largest_errors(got[each.name]) for each in of_output] or [(0.0, 0.0)]
            self.errors = max(absolute for absolute, _ in errors), max(relative for _, relative in errors)
        trivial = (
            self._as_trivial(each, got.get(each.name), before.get(each.name))
            for each in of_output + of_buffers
        )
        return next(filter(None, trivial), None)

    def _as_trivial(
        self, right: Expectation, got: torch.Tensor | None, before: torch.Tensor | None
    ) -> Objection | None:
        """Object to an output that passed the task's check, but ignores its input or skips an update."""
        check = self._spreads.get(right.name)
        if not check and before is None:
            return None
        if (got := _in_form_of(right, got)) is None:
            why = f"{right.name} needs the reference's shape, as the task's checker would pass a constant"
            return Objection(why) if check and check.shows_the_work else None
        idle = None if before is None else left_unchanged(right.name, got, right.expected, before)
        return idle or (check.objection(got, right.expected) if check else None)

    def _before_the_call(self, expectation: Expectation, staged: StagedInput) -> torch.Tensor | None:
        """What an in-place buffer held, which shows the elements that were never written."""
        if not (source := in_place_source(staged, expectation)):
            return None
        return StagedInput(self._code, self._code.draw(self._case, staged.seed), staged.seed).writable[source]

    def _with_location(self, objection: Objection, seed: int, answer: Answer) -> Objection:
        """Add where the wrong elements are, which a task's own checker seldom says."""
        with suppress(Failure, BadReference, torch.OutOfMemoryError):
            answer.expected = self._reference(self._code.draw(self._case, seed))
            if not form_mismatch(answer.output, answer.expected):
                got = output_tensors(answer.output)
                for name, tensor in output_tensors(answer.expected).items():
                    if found := expect_up_to_rounding(name, tensor).mismatch(got[name]):
                        return Objection(
                            f"{objection}\nBeside the reference's, allowing for rounding, {found}"
                        )
        return objection


def _in_form_of(expectation: Expectation, got: torch.Tensor | None) -> torch.Tensor | None:
    """`got` in the expected shape, or None. A task's own checker may accept any shape that broadcasts."""
    if got is None or got.is_complex() != expectation.expected.is_complex():
        return None
    shape = expectation.expected.shape
    with suppress(RuntimeError):
        return got.reshape(shape) if got.numel() == shape.numel() else got.expand(shape)
    return None
