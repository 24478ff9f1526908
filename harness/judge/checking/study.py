"""What the judge learns of a case from its reference alone, before any submission is called on it.

The seeds are fixed, so the findings are the same for every submission, and a judge keeps them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch

from harness.core.errors import Failure
from harness.core.model import Work
from harness.judge.checking.buffers import BufferPlan, BufferWatch, plan_buffers
from harness.judge.checking.forms import form_mismatch, form_of
from harness.judge.checking.grading import blaming_reference, expect, expect_of_buffer, grade
from harness.judge.checking.likeness import FEW_ELEMENTS, same_bytes
from harness.judge.checking.spread import Spread
from harness.judge.checking.values import CHUNK_ELEMENTS, Expectation, distance
from harness.judge.elements import copy_of, has_arithmetic, zeros_like
from harness.judge.staging import StagedInput
from harness.judge.task_code import PLAIN_SEED, TaskCode, is_out_of_memory
from harness.judge.trees import map_tensors, output_tensors, replacing
from harness.task.loading import Case
from harness.task.seeds import SeedParts
from harness.worker.tensors import storage_bytes

STUDIES_KEPT = 256
SEEDS_WHEN_FEW, USUAL_SEEDS = 12, 4
# The integer of a float's size, the lower of the two bits that decide which way it moves, and by how many
# units in the last place. A float32 moves far enough to show the noise of a reference that uses TF32.
_JITTER = dict.fromkeys((torch.bfloat16, torch.float16), (torch.int16, 0, 1))
_JITTER |= {torch.float32: (torch.int32, 4, 128), torch.float64: (torch.int64, 4, 128)}

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Study:
    form: Any  # of a right output
    slot_bytes: int
    work: Work
    buffers: BufferPlan
    spreads: dict[str, Spread]  # of each output on which the task's own rule would pass a trivial answer
    tells_answers_apart: bool


class _Trial(NamedTuple):
    output: Any
    expectations: dict[str, Expectation]  # of the returned tensors, and of the buffers that were written

    @property
    def tensors(self) -> Tensors:
        return {name: each.expected for name, each in self.expectations.items()}


def study_case(code: TaskCode, case: Case, seed: int) -> Study:
    """Of `seed`, only its case_seed matters."""
    return _study(code, case.number, code.task.seeds.split(seed).case_seed)


@lru_cache(STUDIES_KEPT)
def _study(code: TaskCode, case_number: int, case_seed: int) -> Study:
    return _Studying(code, code.task.all_cases(code.device.info.kind)[case_number], case_seed).run()


class _Studying:
    _plan: BufferPlan

    def __init__(self, code: TaskCode, case: Case, case_seed: int) -> None:
        self._code, self._case, self._case_seed = code, case, case_seed

    def run(self) -> Study:
        code, staged = self._code, self._stage(0)
        output = code.expected(staged.data)
        form, slot_bytes = form_of(output), len(staged.slot)
        with blaming_reference(code):
            form_mismatch(output, output)
        work = code.with_items(code.work(self._case), output)
        self._plan = plan_buffers(code, staged, output, partial(self._stage, 0))
        first = _kept(
            self._trial(self._stage(0)).tensors if self._plan.unreturned else output_tensors(output)
        )
        del staged, output
        loose, has_sharp_output = self._find_loose(first, form)
        spreads = {name: spread for name, spread in self._measure(first, loose) if spread.tells_answers_apart}
        return Study(form, slot_bytes, work, self._plan, spreads, has_sharp_output or bool(spreads))

    def _stage(self, number: int) -> StagedInput:
        seed = self._code.task.seeds.join(SeedParts(PLAIN_SEED + number, self._case_seed))
        return StagedInput(self._code, self._code.draw(self._case, seed), seed)

    def _trial(self, staged: StagedInput) -> _Trial:
        watch = BufferWatch(self._plan, staged)
        output, expectations = expect(self._code, staged.data)
        for name, buffer in watch.written(output).items():
            expectations.append(expect_of_buffer(self._code, name, buffer.blanked(buffer.expected)))
        return _Trial(output, {each.name: each for each in expectations})

    def _find_loose(self, first: Tensors, form: Any) -> tuple[list[str], bool]:
        """The outputs on which a trivial answer may pass, and whether on some other one it cannot.

        If one answer is within the tolerance for two inputs, so is the point halfway between their outputs.
        """
        code = self._code
        second = self._trial(self._stage(1))
        by_checker = output_tensors(second.output) if code.has_own_checker else {}
        loose, unchecked = [], []
        for name, expectation in second.expectations.items():
            halfway = _halfway(expectation.expected, first.get(name))
            if name not in by_checker:
                loose += [name] * (expectation.share_if_right(halfway) is not None)
                continue
            tensor, passes = by_checker[name], partial(self._checker_passes, second.output, name, form)
            if same_bytes(halfway, expectation.expected) or passes(halfway) or passes(zeros_like(tensor)):
                loose.append(name)
                unchecked += [name] * (not has_arithmetic(tensor) or passes(_far_from(tensor)))
        has_sharp_output = len(loose) < len(second.expectations)
        # A checker may pass over one of several outputs on purpose, as over indices that have ties.
        if len(unchecked) < len(by_checker):
            loose = [name for name in loose if name not in unchecked]
        if (
            has_sharp_output and not code.has_own_checker
        ):  # then a constant that is held exactly needs no more
            loose = [name for name in loose if second.expectations[name].allows_error]
        return loose, has_sharp_output

    def _checker_passes(self, right: Any, name: str, form: Any, decoy: torch.Tensor) -> bool:
        output = map_tensors(torch.Tensor.detach, replacing(right, output_tensors(right)[name], decoy))
        try:
            return grade(self._code, self._stage(1).data, output, form) is None
        except Exception as error:
            if not (isinstance(error, Failure) or is_out_of_memory(error)):
                raise
            return False  # it would choke on such a submission too

    def _measure(self, first: Tensors, loose: list[str]) -> Iterator[tuple[str, Spread]]:
        if not (last := {name: first[name] for name in loose if name in first}):
            return
        noises = self._noises(last)
        few = any(tensor.numel() < FEW_ELEMENTS for tensor in last.values())
        distances: dict[str, list[float]] = {name: [] for name in last}
        for number in range(1, SEEDS_WHEN_FEW if few else USUAL_SEEDS):
            for name, tensor in self._trial(self._stage(number)).tensors.items():
                if name in last:
                    distances[name].append(distance(tensor, _if_alike(last[name], tensor)))
                    last[name] = copy_of(tensor)
        for name, found in distances.items():
            yield name, Spread(math.hypot(*found) / math.sqrt(len(found) or 1), noises[name])

    def _noises(self, first: Tensors) -> dict[str, float]:
        """How far each output moves when the input's floats move by a rounding error.

        A float64 result would tell the same, but takes twice the memory, and a reference that casts has none.
        """
        _jitter(staged := self._stage(0))
        self._code.seed_global_generators(0)  # so that a reference's own randomness counts as noise
        try:
            moved = self._trial(staged).tensors
        except Failure:  # it may demand an exact property of its input
            moved = {}
        noises = {}
        for name, tensor in first.items():
            step = torch.finfo(tensor.dtype).eps if has_arithmetic(tensor) else 0.0
            other = _if_alike(moved.get(name), tensor)
            noises[name] = max(0.0 if other is None else distance(tensor, other), step / 4 * distance(tensor))
        return noises


def _kept(tensors: Tensors) -> Tensors:
    """A reference may return the same buffer each time."""
    return {
        name: copy_of(tensor.dequantize() if tensor.is_quantized else tensor)
        for name, tensor in tensors.items()
    }


def _if_alike(other: torch.Tensor | None, tensor: torch.Tensor) -> torch.Tensor | None:
    """An output's shape may vary with the input."""
    return other if other is not None and (other.shape, other.dtype) == (tensor.shape, tensor.dtype) else None


def _halfway(tensor: torch.Tensor, other: torch.Tensor | None) -> torch.Tensor:
    """Where a dtype has no such point, the other end stands for it."""
    if (other := _if_alike(other, tensor)) is None:
        return zeros_like(tensor)
    if not has_arithmetic(tensor):
        return other
    if tensor.itemsize == 1:
        return tensor.detach().half().lerp_(other.half(), 0.5).to(tensor.dtype)
    return tensor.detach().mul(0.5).add_(other, alpha=0.5)


def _far_from(tensor: torch.Tensor) -> torch.Tensor:
    return torch.full_like(tensor, torch.finfo(tensor.dtype).max, requires_grad=False)


def _jitter(staged: StagedInput) -> None:
    """Move half of the floats a little, up or down. Round ones, such as zeros, masks and labels, stay."""
    by_storage = {tensor.untyped_storage().data_ptr(): tensor for tensor in staged.tensors.values()}
    for tensor in by_storage.values():
        if way := _JITTER.get(tensor.dtype.to_real() if has_arithmetic(tensor) else tensor.dtype):
            integer, bit, step = way
            raw = storage_bytes(tensor)
            for part in raw[: len(raw) - len(raw) % integer.itemsize].view(integer).split(CHUNK_ELEMENTS):
                part += step * ((part >> bit & 1) - (part >> bit + 1 & 1))
