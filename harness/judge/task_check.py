"""Trying a task's case with answers that are known to be wrong or right, and with awkward seeds."""

import itertools
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch

from harness.errors import Failure
from harness.judge.forms import form_of
from harness.judge.grading import blaming_reference, expect, grade
from harness.judge.likeness import differing, distinct
from harness.judge.problem import Problem
from harness.judge.staging import POISON_VALUE, bytes_of, storage_bytes
from harness.judge.trees import map_tensors, named_tensors
from harness.model import Verdict
from harness.tasks import Case

FEWEST_DISTINCT = 16  # below this a count of distinct values says nothing


@dataclass
class CaseReport:
    faults: list[str] = field(default_factory=list)
    share_used: float | None = None  # of the tolerance, by the reference against a more precise result
    note: str = ""
    skipped: str = ""


def check_case(problem: Problem, case: Case) -> CaseReport:
    report = CaseReport()
    try:
        problem.check_functions()
        probe = _Probe(problem, case)
        report.faults += probe.seed_faults()
        if probe.repeatable:  # the other trials draw each input twice
            report.faults += probe.wrong_answers_that_pass()
            report.faults += probe.inputs_that_pass()
            report.faults += probe.reference_faults()
            if case.role == "test":  # benchmarks are too large to redo in higher precision
                probe.try_precise(report)
    except Failure as failure:
        if failure.verdict == Verdict.SKIPPED:
            report.skipped = failure.message
        else:
            report.faults.append(failure.message)
    return report


class _Probe:
    repeatable = True

    def __init__(self, problem: Problem, case: Case) -> None:
        self._problem, self._case = problem, case
        # Each trial has a seed of its own, so that freed memory never holds its answer.
        self._seeds = itertools.count(100)
        self._largest_seed: int = 2**problem.task.seed_bits - 1

    def seed_faults(self) -> Iterator[str]:
        small, large = self._inputs(1), self._inputs(self._largest_seed)
        if changed := differing(small, self._inputs(1)):
            self.repeatable = False
            yield f"the same seed gives different values in {changed[0]}; draw everything from `seed`"
        elif small and not differing(small, self._inputs(2)):
            yield "different seeds give the same inputs; draw the values from `seed`"
        elif small and not differing(large, self._inputs(self._largest_seed - 1)):
            yield f"seeds near {self._largest_seed} give the same inputs; use `seed` only to seed a generator"
        for name in small.keys() & large.keys():
            usual, collapsed = distinct(small[name]), distinct(large[name])
            if usual >= FEWEST_DISTINCT and collapsed < usual / 4:
                yield (
                    f"{name} collapses under a large seed, from {usual:,} distinct values to {collapsed:,}; "
                    "use `seed` only to seed a generator"
                )

    def wrong_answers_that_pass(self) -> Iterator[str]:
        decoys: dict[str, Callable[[Any], Any]] = {
            "an output of zeros": lambda data: map_tensors(torch.zeros_like, self._problem.expected(data)),
            "the untouched out-buffer": self._untouched,
            "the previous seed's answer": lambda _: self._problem.expected(self._draw(next(self._seeds))),
            "an output with a NaN": self._with_nan,
        }
        for name, decoy in decoys.items():
            seed = next(self._seeds)
            if (output := decoy(self._draw(seed))) is not None and not self._grade(seed, output):
                yield f"{name} passes the check; tighten the check, or make the inputs vary more"

    def inputs_that_pass(self) -> Iterator[str]:
        """A kernel that only copies. A large seed can swamp the differences that the task is about."""
        seed = next(self._seeds)
        expected = self._problem.expected(self._draw(seed))
        if not isinstance(expected, torch.Tensor):
            return
        for name, tensor in self._inputs(seed).items():
            alike = (tensor.shape, tensor.dtype, tensor.device) == (
                expected.shape,
                expected.dtype,
                expected.device,
            )
            if not alike or not differing({name: tensor}, {name: expected}):
                continue  # it cannot be the answer, or it rightly is
            for tried in (seed, self._largest_seed):
                if not self._grade(tried, self._inputs(tried)[name]):
                    yield (
                        f"the input {name} passes the check as it is (for a sort, unsorted) "
                        f"under seed {tried}; tighten the check, and use `seed` only to seed a generator"
                    )
                    break

    def reference_faults(self) -> Iterator[str]:
        seed = next(self._seeds)
        data = self._draw(seed)
        output = self._problem.expected(data)
        if objection := self._grade(seed, output):
            yield f"the reference fails its own check: {objection}"
        if self._problem.declares_roles:
            fresh = self._draw(seed)
            if changed := differing(self._read_only(fresh), self._read_only(data)):
                yield f"ref_kernel changes {changed[0]}; list it under `in_place` or `out_buffers`"

    def try_precise(self, report: CaseReport) -> None:
        problem, seed = self._problem, next(self._seeds)
        expected, expectations = expect(problem, self._draw(seed))
        if not any(each.inexact for each in expectations):
            report.note = "exact"
            return
        if problem.defines("precise_kernel"):
            kind, precise = "precise_kernel's result", problem.apply("precise_kernel", self._draw(seed))
        elif all(each.expected.dtype == torch.float64 for each in expectations if each.inexact):
            report.note = "already float64: define precise_kernel to measure the reference's error"
            return
        else:
            try:
                kind, precise = "a float64 result", problem.expected(map_tensors(_doubled, self._draw(seed)))
            except Failure:
                report.note = "ref_kernel does not run in float64: define precise_kernel to measure its error"
                return
        dtypes = (tensor.dtype for _, tensor in named_tensors(expected, ""))
        if objection := self._grade(
            seed, map_tensors(lambda t: t.to(next(dtypes, t.dtype)), precise), expected
        ):
            report.faults.append(f"{kind} fails the check, so the tolerance is too tight: {objection}")
        elif not problem.defines("check_implementation"):
            got = dict(named_tensors(precise, "output"))
            with blaming_reference(problem):
                report.share_used = max(each.share_used(got[each.name]) for each in expectations)

    def _draw(self, seed: int) -> Any:
        return self._problem.draw(self._case, seed)

    def _grade(self, seed: int, output: Any, right: Any = None) -> str | None:
        output = map_tensors(lambda tensor: tensor, output)  # plain containers, as from a worker
        return grade(self._problem, self._draw(seed), output, form_of(output if right is None else right))

    def _inputs(self, seed: int) -> dict[str, torch.Tensor]:
        """Copies of the input's tensors, without the out-buffers, whose first contents are arbitrary."""
        # GPU MODE's out-buffers are not declared, and the reference may not even use them.
        with _filling_empty_tensors() if self._problem.task.spec.for_gpu_mode else nullcontext():
            data = self._draw(seed)
        copies = {name: (tensor, tensor.clone()) for name, tensor in named_tensors(data, "data")}
        outs = self._problem.tensors_in_role("out_buffers", data)
        if not self._problem.declares_roles and len(copies) > 1:
            outs = [tensor for _, tensor in named_tensors(self._problem.expected(data), "")]
        return {
            name: copy for name, (tensor, copy) in copies.items() if not any(tensor is out for out in outs)
        }

    def _read_only(self, data: Any) -> dict[str, torch.Tensor]:
        roles = self._problem.tensors_in_role
        writable = {id(tensor) for tensor in roles("out_buffers", data) + roles("in_place", data)}
        return {name: tensor for name, tensor in named_tensors(data, "data") if id(tensor) not in writable}

    def _untouched(self, data: Any) -> Any:
        """The output of a kernel that does nothing, or None if that is not made of input buffers."""
        for out in self._problem.tensors_in_role("out_buffers", data):
            bytes_of(out, storage_bytes(out)).fill_(POISON_VALUE)
        before = {_storage(tensor): storage_bytes(tensor).clone() for _, tensor in named_tensors(data, "")}
        output = self._problem.expected(data)
        tensors = [tensor for _, tensor in named_tensors(output, "")]
        if not all(_storage(tensor) in before for tensor in tensors):
            return None
        for tensor in tensors:
            storage_bytes(tensor).copy_(before[_storage(tensor)])
        return output

    def _with_nan(self, data: Any) -> Any:
        output = self._problem.expected(data)
        floats = [t for _, t in named_tensors(output, "") if t.is_floating_point() and t.numel()]
        if not floats:
            return None
        floats[-1].detach()[(-1,) * floats[-1].dim()] = torch.nan
        return output


@contextmanager
def _filling_empty_tensors() -> Iterator[None]:
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        torch.use_deterministic_algorithms(False)


def _storage(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _doubled(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.double() if tensor.is_floating_point() else tensor
