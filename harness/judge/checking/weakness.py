"""What a task lets through that does no work."""

import torch

from harness.judge.checking.forms import form_of
from harness.judge.checking.grading import grade
from harness.judge.task_code import TaskCode
from harness.judge.trees import map_tensors
from harness.task.loading import Case

ZEROS_PASS, ANOTHER_PASSES = "zeros pass", "another input's output passes"


def weaknesses(code: TaskCode, case: Case) -> tuple[str, ...]:
    output = map_tensors(torch.clone, code.expected(code.draw(case, 1)))
    found = [] if grade(code, code.draw(case, 2), output, form_of(output)) else [ANOTHER_PASSES]
    map_tensors(torch.Tensor.zero_, output)
    found += [] if grade(code, code.draw(case, 2), output, form_of(output)) else [ZEROS_PASS]
    return tuple(found)
