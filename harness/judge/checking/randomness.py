"""Finding a reference whose output is random or turns on earlier calls, which no submission can match."""

from functools import partial

import torch

from harness.core.text import first_line
from harness.judge.checking.forms import form_of
from harness.judge.checking.grading import grade
from harness.judge.checking.likeness import FEW_ELEMENTS, differing
from harness.judge.checking.values import Objection
from harness.judge.staging import StagedInput
from harness.judge.task_code import TaskCode, is_out_of_memory
from harness.judge.trees import output_tensors
from harness.task.task import Case

TRIES_WHEN_FEW = 24


def check_reference_repeats(code: TaskCode, case: Case, seed: int) -> None:
    """Raises the task's fault if the reference, run twice on one input, fails its check the second time."""
    try:
        code.expected(code.draw(case, seed ^ 1))  # so that state, if it keeps any, is of another input
        objection = _second_thoughts(code, StagedInput(code, code.draw(case, seed), seed))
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


def _second_thoughts(code: TaskCode, staged: StagedInput) -> Objection | None:
    first = code.expected(staged.copy_of_data())
    tensors = output_tensors(first)
    few = sum(tensor.numel() for tensor in tensors.values()) < FEW_ELEMENTS
    for attempt in range(TRIES_WHEN_FEW if few else 1):
        code.seed_global_generators(attempt)
        if differing(tensors, output_tensors(code.expected(staged.copy_of_data()))):
            code.seed_global_generators(attempt)  # so that the check meets the output that differed
            return grade(code, staged.data, first, form_of(first))
    return None
