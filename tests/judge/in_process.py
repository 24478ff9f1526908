"""The judge's checks with no worker, for properties that need hundreds of tasks."""

import contextlib
import random
import textwrap

from harness.core.sources import SourceFile
from harness.devices.cpu import CpuDevice
from harness.judge.checking.checker import Answer, Checker
from harness.judge.checking.study import study_case
from harness.judge.staging import StagedInput
from harness.judge.task_code import open_task_code
from harness.judge.tensors import named_tensors
from harness.task.schema import TaskFile
from harness.task.seeds import SeedParts, draw_seeds
from harness.task.task import Format, make_task
from harness.worker.layouts import storage_bytes


@contextlib.contextmanager
def task_code(folder, reference, format=None, **keys):
    source = SourceFile(
        "reference.py", "reference.py", f"import torch\n{textwrap.dedent(reference)}".encode()
    )
    spec = TaskFile(tests=[{}], benchmarks=[{}], **keys)
    task = make_task("made", folder, "made", spec, (source,), format or Format())
    with open_task_code(task, CpuDevice(), folder) as code:
        code.defines("ref_kernel")  # imports it
        yield code


def judged(code, kernel, calls=None, seed=0):
    """The first objection to `kernel` in a test case's calls, or None; and the checker."""
    case = code.task.cases("cpu")[0]
    first = code.task.seeds.join(SeedParts(seed, salt=1))
    study = study_case(code, case, first)
    checker = Checker(code, case, study, code.new_reference())
    windows = random.Random(seed)
    for made, each in enumerate(draw_seeds(first, code.task.seeds)):
        if made == calls if calls else checker.is_satisfied_by(made):
            break
        staged = StagedInput(code, code.draw(case, each), each)
        theirs = StagedInput(code, staged.copy_of_data(), each)
        for name in theirs.outs:
            theirs.poison([theirs.writable[name]], storage_bytes(theirs.writable[name]))
        output, given = kernel(theirs.data), dict(named_tensors(theirs.data, "data"))
        left = {name: given[name] for name in study.buffers.unreturned}
        if objection := checker.objection(staged, Answer(output, left, calls and windows.random())):
            return objection, checker
    return None, checker
