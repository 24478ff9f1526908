"""`--save`: a wrong answer's tensors, in a file for a debugger."""

from collections.abc import Callable
from typing import Any

import torch

from harness.core.text import first_line
from harness.judge.checking.checker import Answer
from harness.judge.request import RunRequest
from harness.judge.tensors import map_tensors
from harness.task.task import Case


def save_evidence(request: RunRequest, case: Case, draw_input: Callable[[], Any], answer: Answer) -> str:
    """Returns a line for the failure's message. The input is drawn again, as the reference may change it.

    A hidden test is saved only if --case names it.
    """
    if not request.options.save_to or (case.hidden and request.options.case is None):
        return ""
    path = request.options.save_to / f"{request.task.name}-{request.submission.name}.pt"
    evidence = {
        "data": draw_input(),
        "output": answer.output,
        "expected": map_tensors(torch.Tensor.detach, answer.expected),
        "buffers": answer.buffers,
        "expected_buffers": answer.expected_buffers,
    }
    try:
        torch.save(evidence, path)
    except (OSError, RuntimeError) as error:  # torch raises RuntimeError for a full disk
        return f"\nIts tensors could not be saved in {path}: {first_line(str(error))}"
    return f"\nIts input, output and expected values are in {path}"
