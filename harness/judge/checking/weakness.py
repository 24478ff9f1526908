"""What a problem's own tolerance lets through, for `--strict` to list."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from harness.core.errors import Failure
from harness.judge.checking.forms import form_of
from harness.judge.checking.grading import grade
from harness.judge.task_code import TaskCode
from harness.judge.trees import map_tensors, output_tensors
from harness.task.task import Case

ZEROS_PASS, ANOTHER_PASSES = "zeros pass", "another input's output passes"
LOWER_PRECISION_PASSES = "lower precision passes"


def weaknesses(code: TaskCode, case: Case) -> tuple[str, ...]:
    output = map_tensors(torch.clone, code.expected(code.draw(case, 1)))
    found = [] if grade(code, code.draw(case, 2), output, form_of(output)) else [ANOTHER_PASSES]
    map_tensors(torch.Tensor.zero_, output)
    found += [] if grade(code, code.draw(case, 2), output, form_of(output)) else [ZEROS_PASS]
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
    return widening.has_widened and not grade(code, code.draw(case, 2), output, form_of(output))
