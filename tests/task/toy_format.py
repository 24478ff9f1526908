"""A format that the harness does not know: one `.toy` file holds an expression of x, and a submission
defines `answer(x)`."""

from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.core.sources import SourceFile
from harness.task.schema import TaskFile
from harness.task.task import Format, OwnBaseline, make_task

REFERENCE = """import torch
def generate_input(size, seed): return torch.randn(size)
def ref_kernel(x): return {}
"""


@dataclass(frozen=True)
class Toy(Format):
    version_key: str = "toy"

    @classmethod
    def load(cls, text):
        if (path := Path(text)).suffix != ".toy":
            return None
        spec = TaskFile(tests=[{"size": "3"}], benchmarks=[{"size": "64"}], baseline="itself")
        reference = SourceFile("reference.py", text, REFERENCE.format(path.read_text()).encode())
        return make_task(path.stem, path, text, spec, (reference,), cls())

    def case_value(self, value):
        return int(value)

    def statement(self, task):
        return f"Define answer(x) to give {task.folder.read_text()}."

    def own_baseline(self, kind):
        return OwnBaseline("from reference import ref_kernel as answer\n", is_checked=True)

    def given_names(self):
        return {"TWO": 2}

    def bind(self, submission, is_the_tasks_own):
        if not hasattr(submission, "answer"):
            raise Failure(Verdict.BUILD_ERROR, "defines no answer")
        return lambda device: submission.answer
