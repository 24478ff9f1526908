"""What the judge learns of a case from its reference alone, before any submission is called on it.

The seeds are fixed, so the findings are the same for every submission, and a judge keeps them.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch

from harness.core.errors import Failure
from harness.core.model import Work
from harness.judge.case_work import counted_work, stated_work, with_arithmetic, with_items
from harness.judge.checking.buffers import (
    BufferPlan,
    BufferWatch,
    WrittenBuffer,
    expect_of_buffer,
    in_place_source,
    plan_buffers,
)
from harness.judge.checking.forms import form_mismatch, form_of
from harness.judge.checking.grading import blaming_reference, expect, grade
from harness.judge.checking.jitter import jittered
from harness.judge.checking.rounding import roundings
from harness.judge.checking.spread import Spread
from harness.judge.checking.values import Expectation, distance, rounding_error
from harness.judge.salting import PLAIN_SEED
from harness.judge.staging import StagedInput
from harness.judge.task_code import TaskCode, is_out_of_memory
from harness.judge.tensors import (
    FEW_ELEMENTS,
    copy_of,
    dequantised,
    differing,
    has_arithmetic,
    map_tensors,
    output_tensors,
    replacing,
    same_bytes,
    zeros_like,
)
from harness.task.seeds import SeedParts
from harness.task.task import Case

STUDIES_KEPT = 256
USUAL_SEEDS, SEEDS_WHEN_FEW = 4, 12
SEEDS_WHILE_CONSTANT = 100  # for a small output, which may be a flag that is seldom raised

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Study:
    form: Any  # of a right output
    slot_bytes: int
    work: Work
    buffers: BufferPlan
    spreads: dict[str, Spread]  # for each "loose" output: the task's check would pass a trivial answer
    has_sharp_output: bool  # whether any output is not loose
    small_updates: dict[str, str]  # output -> its in-place buffer, where skipping the update would pass

    @property
    def tells_answers_apart(self) -> bool:
        return self.has_sharp_output or any(spread.tells_answers_apart for spread in self.spreads.values())


class _Trial(NamedTuple):
    staged: StagedInput  # as the reference left it
    output: Any
    buffers: dict[str, WrittenBuffer]
    expectations: dict[str, Expectation]  # of the returned tensors, and of the buffers that were written

    @property
    def tensors(self) -> Tensors:
        return {name: each.expected for name, each in self.expectations.items()}


def study_case(code: TaskCode, case: Case, seed: int) -> Study:
    """Cached. Only the `case_seed` that generate_input gets affects the result, and constants do not."""
    return _study(code, case.number, code.task.seeds.split(seed).case_seed * code.task.spec.case_seed)


@lru_cache(STUDIES_KEPT)
def _study(code: TaskCode, case_number: int, case_seed: int) -> Study:
    return _Studying(code, code.task.all_cases(code.device.info.kind)[case_number], case_seed).run()


def forget_studies() -> None:
    """They keep their task's code alive, and with it its tensors."""
    _study.cache_clear()
    roundings.cache_clear()


class _Studying:
    _plan: BufferPlan
    _form: Any

    def __init__(self, code: TaskCode, case: Case, case_seed: int) -> None:
        self._code, self._case, self._case_seed = code, case, case_seed

    def run(self) -> Study:
        code, staged = self._code, self._stage(0)
        constants = map_tensors(copy_of, staged.constants)
        output = code.expected(staged.data)
        if differing(output_tensors(constants), output_tensors(staged.constants)):
            raise code.fault("ref_kernel changes one of the `constants`; list it under `in_place` instead")
        self._form, slot_bytes = form_of(output), len(staged.slot)
        with blaming_reference(code):
            form_mismatch(output, output)
        self._check_tolerances([*output_tensors(output), *staged.writable])
        work = with_items(code, with_arithmetic(code, stated_work(code, self._case), staged.data), output)
        self._plan = plan_buffers(code, staged, output, partial(self._stage, 0))
        first = _kept(
            self._trial(self._stage(0)).tensors if self._plan.unreturned else output_tensors(output)
        )
        del output, constants
        work = counted_work(code, staged.data) or work
        del staged

        second = self._trial(self._stage(1))
        small_updates = self._small_updates(second)
        loose = [name for name in second.expectations if self._is_loose(second, name, first.get(name))]
        has_sharp_output = len(loose) < len(second.expectations)
        measured = self._worth_measuring(second, loose, has_sharp_output)
        del second
        spreads = self._spreads({name: first[name] for name in measured if name in first})
        return Study(self._form, slot_bytes, work, self._plan, spreads, has_sharp_output, small_updates)

    def _check_tolerances(self, names: list[str]) -> None:
        """A misspelt `output` would quietly leave that output to another rule."""
        for rule in self._code.task.tolerances:
            if (
                rule.output_name
                and rule.is_for_case(self._case.args)
                and not any(map(rule.is_for_output, names))
            ):
                raise self._code.fault(
                    f"`tolerance` has a rule for {rule.output_name}; expected one of {', '.join(names[:10])}"
                )

    def _stage(self, number: int) -> StagedInput:
        seed = self._code.task.seeds.join(SeedParts(PLAIN_SEED + number, self._case_seed))
        return StagedInput(self._code, self._code.draw(self._case, seed), seed)

    def _trial(self, staged: StagedInput) -> _Trial:
        watch = BufferWatch(self._plan, staged)
        output, expectations = expect(self._code, self._case, staged.data)
        for name, buffer in (buffers := watch.written(output)).items():
            expectations.append(expect_of_buffer(self._code, self._case, name, buffer))
        return _Trial(staged, output, buffers, {each.name: each for each in expectations})

    def _passes(self, trial: _Trial, name: str, decoy: torch.Tensor) -> bool:
        """Whether the task's own rule takes `decoy` in place of one of the trial's outputs."""
        if name in trial.buffers or not self._code.has_own_checker:
            return trial.expectations[name].share_if_right(decoy) is not None
        output = replacing(trial.output, output_tensors(trial.output)[name], decoy)
        data = self._code.draw(self._case, trial.staged.seed)
        try:
            return (
                grade(self._code, self._case, data, map_tensors(torch.Tensor.detach, output), self._form)
                is None
            )
        except Exception as error:
            if not (isinstance(error, Failure) or is_out_of_memory(error)):
                raise
            return False  # the checker would choke on such a submission too

    def _small_updates(self, trial: _Trial) -> dict[str, str]:
        sources = {name: in_place_source(trial.staged, each) for name, each in trial.expectations.items()}
        untouched, found = self._stage(1).writable if any(sources.values()) else {}, {}
        for name, source in sources.items():
            if source:
                before = untouched[source]
                before = trial.buffers[name].blanked(before) if name in trial.buffers else before
                if self._passes(trial, name, before):
                    found[name] = source
        return found

    def _is_loose(self, trial: _Trial, name: str, other: torch.Tensor | None) -> bool:
        """Whether one fixed answer could pass for two inputs. If any is within a tolerance of both
        outputs, so is their midpoint, which is therefore what is tried.

        A task's own checker need not work like a tolerance, so it is also tried with zeros.
        """
        expected = trial.expectations[name].expected
        halfway = _halfway(expected, other)
        if same_bytes(halfway, expected) or self._passes(trial, name, halfway):
            return True
        return self._code.has_own_checker and self._passes(trial, name, zeros_like(expected))

    def _worth_measuring(self, trial: _Trial, loose: list[str], has_sharp_output: bool) -> list[str]:
        if not self._code.has_own_checker:
            # A loose output that must match exactly is a constant, which matters only if all of them are.
            return [name for name in loose if trial.expectations[name].allows_error or not has_sharp_output]
        # A checker may ignore one of several outputs on purpose, such as indices that have ties.
        returned = output_tensors(trial.output)
        ignored = [
            name
            for name, tensor in returned.items()
            if name in loose and (not has_arithmetic(tensor) or self._passes(trial, name, _far_from(tensor)))
        ]
        return loose if len(ignored) == len(returned) else [name for name in loose if name not in ignored]

    def _spreads(self, first: Tensors) -> dict[str, Spread]:
        if not first:
            return {}
        noises, last = self._noises(first), dict(first)
        few = any(tensor.numel() < FEW_ELEMENTS for tensor in first.values())
        distances: dict[str, list[float]] = {name: [] for name in first}
        for number in range(1, SEEDS_WHILE_CONSTANT if few else USUAL_SEEDS):
            if number >= SEEDS_WHEN_FEW and any(map(any, distances.values())):
                break
            for name, tensor in self._trial(self._stage(number)).tensors.items():
                if name in first:
                    distances[name].append(distance(tensor, _if_alike(last[name], tensor)))
                    last[name] = copy_of(tensor)
        return {
            name: Spread(math.hypot(*found) / math.sqrt(len(found) or 1), noises[name], distance(first[name]))
            for name, found in distances.items()
        }

    def _noises(self, first: Tensors) -> dict[str, float]:
        """How far each output moves when the input's floats move by a rounding error."""
        staged = self._stage(0)
        self._code.seed_global_generators(0)  # so that a reference's own randomness counts as noise
        try:
            with jittered(tensor for name, tensor in staged.tensors.items() if name not in staged.outs):
                moved = self._trial(staged).tensors
        except Failure:  # the reference may need an exact property of its input, which jitter breaks
            moved = {}
        noises = {}
        for name, tensor in first.items():
            other = _if_alike(moved.get(name), tensor)
            noises[name] = max(0.0 if other is None else distance(tensor, other), rounding_error(tensor))
        return noises


def _kept(tensors: Tensors) -> Tensors:
    """Copy the tensors, since a reference may return the same buffer on every call."""
    return {name: copy_of(dequantised(tensor)) for name, tensor in tensors.items()}


def _if_alike(other: torch.Tensor | None, tensor: torch.Tensor) -> torch.Tensor | None:
    """`other` if it has the tensor's shape and dtype, else None. An output's shape may vary by input."""
    return other if other is not None and (other.shape, other.dtype) == (tensor.shape, tensor.dtype) else None


def _halfway(tensor: torch.Tensor, other: torch.Tensor | None) -> torch.Tensor:
    """The midpoint. Falls back to `other` for a dtype such as an integer, and to zeros if unlike."""
    if (other := _if_alike(other, tensor)) is None:
        return zeros_like(tensor)
    if not has_arithmetic(tensor):
        return other
    if tensor.itemsize == 1:
        return tensor.detach().half().lerp_(other.half(), 0.5).to(tensor.dtype)
    return tensor.detach().mul(0.5).add_(other, alpha=0.5)


def _far_from(tensor: torch.Tensor) -> torch.Tensor:
    return torch.full_like(tensor, torch.finfo(tensor.dtype).max, requires_grad=False)
