"""Whether an output is right, by whichever rule its task has."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from harness.judge.checking.forms import BadReference, form_mismatch
from harness.judge.checking.values import Expectation, Objection
from harness.judge.elements import is_inexact
from harness.judge.task_code import TaskCode
from harness.judge.trees import named_tensors
from harness.task.schema import Tolerance


def grade(code: TaskCode, data: Any, output: Any, form: Any) -> Objection | None:
    """What is wrong with the output, if anything. This may change `data`. `form` is that of a right one."""
    with blaming_reference(code):
        if not code.defines("check_implementation"):
            expected, expectations = expect(code, data)
            if malformed := form_mismatch(output, expected):
                return Objection(malformed)
            got = dict(named_tensors(output, "output"))
            return next(filter(None, (each.mismatch(got[each.name]) for each in expectations)), None)

        # The task's checker decides. If it chokes on a malformed output, that is not the task's fault.
        malformed = form_mismatch(output, form)
        try:
            return Objection(said) if (said := code.objection(data, output)) else None
        except Exception:
            if malformed:
                return Objection(malformed)
            raise


def expect(code: TaskCode, data: Any) -> tuple[Any, list[Expectation]]:
    """The reference's output, and what each tensor in it demands."""
    # The bound comes first, since the reference may overwrite what it depends on.
    bounds = code.apply("error_bound", data) if code.defines("error_bound") else None
    expected = code.expected(data)
    bound_of = dict(named_tensors(bounds, "output"))
    expectations = []
    for name, tensor in named_tensors(expected, "output"):
        tolerance: Tolerance | torch.Tensor = code.task.spec.tolerance or Tolerance()
        if code.defines("error_bound") and is_inexact(tensor):
            bound = bound_of.get(name)
            if bound is None or (bound.shape, bound.device) != (tensor.shape, tensor.device):
                raise code.fault(f"error_bound must give a tensor of the shape and device of {name}")
            tolerance = bound
        expectations.append(Expectation(name, tensor, tolerance))
    return expected, expectations


@contextmanager
def blaming_reference(code: TaskCode) -> Iterator[None]:
    try:
        yield
    except BadReference as error:
        raise code.fault(f"ref_kernel's {error}") from None
