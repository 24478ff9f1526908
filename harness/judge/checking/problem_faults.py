"""Faults of the problem itself: a reference that does not repeat its output, or too loose a tolerance."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from harness.core.errors import Failure
from harness.core.text import first_line
from harness.judge.checking.forms import form_of
from harness.judge.checking.grading import grade
from harness.judge.checking.values import Objection
from harness.judge.staging import StagedInput
from harness.judge.task_code import TaskCode, is_out_of_memory
from harness.judge.tensors import FEW_ELEMENTS, differing, map_tensors, output_tensors
from harness.task.task import Case

ZEROS_PASS, ANOTHER_PASSES = "zeros pass", "another input's output passes"
LOWER_PRECISION_PASSES = "lower precision passes"
TRIES_WHEN_FEW = 24


def check_reference_repeats(code: TaskCode, case: Case, seed: int) -> None:
    """Raises the task's fault if the reference, run twice on one input, fails its check the second time."""
    try:
        code.expected(code.draw(case, seed ^ 1))  # so that state, if it keeps any, is of another input
        objection = _second_thoughts(code, case, StagedInput(code, code.draw(case, seed), seed))
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        return  # it takes one more copy of the input than a call does
    if objection:
        evidence = f"its own output for the same input fails the check ({first_line(objection.text)})"
        raise code.fault(code.task.format.why_random(evidence))


def draws_random_numbers(code: TaskCode, staged: StagedInput) -> bool:
    """From torch's global generator. A reference that seeds it first is still sound."""
    device = code.device.torch_device
    state = torch.get_rng_state if device.type == "cpu" else partial(torch.cuda.get_rng_state, device)
    code.seed_global_generators(0)
    before = state()
    code.expected(staged.copy_of_data())
    return not torch.equal(before, state())


def _second_thoughts(code: TaskCode, case: Case, staged: StagedInput) -> Objection | None:
    first = code.expected(staged.copy_of_data())
    tensors = output_tensors(first)
    few = sum(tensor.numel() for tensor in tensors.values()) < FEW_ELEMENTS
    for attempt in range(TRIES_WHEN_FEW if few else 1):
        code.seed_global_generators(attempt)
        if differing(tensors, output_tensors(code.expected(staged.copy_of_data()))):
            code.seed_global_generators(attempt)  # so that the check meets the output that differed
            if objection := grade(code, case, staged.copy_of_data(), first, form_of(first)):
                return objection
    return None


def weaknesses(code: TaskCode, case: Case) -> tuple[str, ...]:
    """What the problem's own tolerance lets through, for `--strict` to list."""
    output = map_tensors(torch.clone, code.expected(code.draw(case, 1)))
    found = [] if grade(code, case, code.draw(case, 2), output, form_of(output)) else [ANOTHER_PASSES]
    map_tensors(torch.Tensor.zero_, output)
    found += [] if grade(code, case, code.draw(case, 2), output, form_of(output)) else [ZEROS_PASS]
    is_float32 = all(tensor.dtype == torch.float32 for tensor in output_tensors(output).values())
    del output
    return (*found, *[LOWER_PRECISION_PASSES] * (is_float32 and _half_products_pass(code, case)))


class _WideningResults(TorchFunctionMode):
    """So that under autocast only products and convolutions are in float16, and not all that follows them."""

    has_widened = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and result.dtype == torch.float16:
            self.has_widened, result = True, result.float()
        return result


def _half_products_pass(code: TaskCode, case: Case) -> bool:
    data, reference = code.draw(case, 2), code.new_reference()
    try:
        with torch.autocast(code.device.info.kind, torch.float16), _WideningResults() as widening:
            output = map_tensors(torch.Tensor.float, reference(data))
    except Failure:  # some operation has no float16 form
        return False
    del data
    return widening.has_widened and not grade(code, case, code.draw(case, 2), output, form_of(output))
