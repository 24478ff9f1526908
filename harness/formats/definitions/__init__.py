"""The format of SOL-ExecBench and FlashInfer-Bench: a folder with a definition and workloads is a task."""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from harness.core.errors import Failure, UsageError
from harness.core.model import Run, Verdict, Work
from harness.core.sources import SourceFile, Sources, folder_name, shown_path
from harness.formats.definitions import solutions
from harness.formats.definitions.schema import Definition, WorkloadTolerance
from harness.formats.definitions.staged import (
    DEFINITION_FILE,
    PROBLEM_FILE,
    Staged,
    read_definition,
    read_problem,
    sources_of,
)
from harness.formats.definitions.traces import traces_of
from harness.submission.files import MAX_BYTES, Submission
from harness.task.schema import TaskFile
from harness.task.signature import Signature, usable_arguments
from harness.task.task import LONGEST_NAME, Baseline, Format, Kernel, OwnBaseline, Task, make_task
from harness.task.tolerance import Tolerance

BASELINE_NAME = "pytorch_reference"
LIMIT_S = 600.0  # as in SOL-ExecBench's evaluator, for all of a problem's workloads
DEEPEST_PROBLEM = 4  # folders below the one that `task add` or `score` is given
_HINT = re.compile(r'\A(?:# definition|\s*\{.*?"definition"\s*): *("(?:[^"\\]|\\.){1,999}")', re.DOTALL)


@dataclass(frozen=True)
class Definitions(Format):
    problem: Staged | None = None
    version_key: str | None = "for_definitions"
    written_for_elsewhere: bool = True
    records_errors: bool = True
    shares_judges: bool = True
    shown_files: tuple[str, ...] = (PROBLEM_FILE,)
    packed_suffix: ClassVar[str | None] = ".json"

    @classmethod
    def load(cls, text: str) -> Task | None:
        folder = Path(text).parent if Path(text).name == DEFINITION_FILE else Path(text)
        if not os.path.isfile(folder / DEFINITION_FILE):  # noqa: PTH113  # Path's own raises on a long name
            return None
        problem = read_problem(folder)
        # Two workloads may have the same axes, so each case also has its workload's number.
        cases = [
            {"workload": number} | each.axes | {"workload": number}
            for number, each in enumerate(problem.workloads)
        ]
        spec = TaskFile(
            description=problem.definition.description or "",
            tests=[],  # each call that is timed is checked too
            benchmarks=cases,
            ranking_by="geom",
            tolerance=[*_tolerances([each.tolerance for each in problem.workloads])],
            baseline=BASELINE_NAME,
            test_timeout=LIMIT_S,
            ranked_timeout=LIMIT_S,
            build_timeout=LIMIT_S,
        )
        return make_task(
            folder_name(folder),
            folder,
            shown_path(folder),
            spec,
            sources_of(folder, problem),
            cls(problem=problem),
        )

    @classmethod
    def listed_tasks(cls, path: Path) -> list[tuple[str, Path]] | None:
        """The problems in a folder, or below it. One whose name cannot be read goes by its folder's."""
        root = path.parent if path.name == DEFINITION_FILE else path
        files = (
            file for depth in range(DEEPEST_PROBLEM + 1) for file in root.glob("*/" * depth + DEFINITION_FILE)
        )
        found = []
        for folder in sorted(file.parent for file in files):
            name = folder_name(folder)
            with suppress(UsageError, OSError):
                name = read_definition(folder).name
            found.append((_task_name(name), folder))
        return found or None

    @classmethod
    def hinted_task(cls, source: bytes) -> str | None:
        """Found by a pattern, so that a file that is not valid JSON still gets its verdict on its problem."""
        with suppress(ValueError):
            if hint := _HINT.search(source.decode(json.detect_encoding(source), "replace")):
                return _task_name(json.loads(hint[1]))
        return None

    @classmethod
    def holds_submission(cls, path: Path) -> bool:
        is_cpp = path.suffix in solutions.CPP_SUFFIXES
        may_be_one = (is_cpp or path.suffix == cls.packed_suffix) and path.name != DEFINITION_FILE
        if not (may_be_one and os.path.isfile(path)):  # noqa: PTH113
            return False
        with suppress(OSError), path.open("rb") as file:
            text = file.read(MAX_BYTES).replace(b"\0", b"")  # as UTF-16 has them
            if is_cpp:
                return b"PYBIND11_MODULE" in text
            return "solution" in path.stem or any(
                key in text for key in (b'"spec"', b'"sources"', b'"definition"')
            )
        return False

    @classmethod
    def unpack_submission(cls, file: SourceFile, folder: Path) -> Sources | None:
        if (suffix := Path(file.name).suffix) in solutions.CPP_SUFFIXES:
            return solutions.unpack_cpp(file)
        return solutions.unpack_json(file, folder) if suffix == cls.packed_suffix else None

    @classmethod
    def repack_submission(cls, file: SourceFile, sources: Sources) -> bytes | None:
        return solutions.repack_json(file, sources) if file.name.endswith(".json") else None

    def signature(self, task: Task) -> Signature:
        inputs = {name: spec.shape is not None for name, spec in self._definition.inputs.items()}
        return Signature(usable_arguments(inputs), function="run")

    def statement(self, task: Task) -> str:
        inputs, outputs = (", ".join(each) for each in (self._definition.inputs, self._definition.outputs))
        ask = f"Write `run({inputs})` to return {outputs}, or to take them as its last arguments."
        return f"{task.spec.description.strip()}\n\n{ask}".strip()

    def why_random(self, evidence: str) -> str:
        return f"its reference is random, or keeps state: {evidence}. No solution to it can be judged"

    def own_baseline(self, kind: Baseline) -> OwnBaseline:
        source = f"from problem import run  # the definition's reference\n\n{solutions.STYLE_NAME} = False\n"
        if kind == Baseline.COMPILE:
            source += "import torch\nrun = torch.compile(run)\n"
        return OwnBaseline(source, is_checked=kind == Baseline.EAGER)

    def count_work(self, reference: ModuleType, data: Any) -> Work | None:
        from harness.formats.definitions.counting import count_work  # here and below, late: they import torch

        return count_work(lambda: reference.ref_kernel(data), data[: len(self._definition.inputs)])

    def bind(self, submission: ModuleType, is_the_tasks_own: bool) -> Callable[[str], Kernel]:
        from harness.formats.definitions.calling import as_kernel, under_their_rules

        if not callable(run := getattr(submission, "run", None)):
            raise Failure(
                Verdict.BUILD_ERROR,
                f"defines no function to call; add `def run({', '.join(self._definition.inputs)}):`, "
                "or mend a solution's `spec.entry_point`",
            )
        kernel = as_kernel(run, self._definition, getattr(submission, solutions.STYLE_NAME, None))
        return lambda _device: under_their_rules(kernel)

    def traces(self, submission: Submission, run: Run, baseline: Run | None) -> Iterable[dict[str, Any]]:
        assert self.problem
        return traces_of(self.problem, submission, run, baseline)

    @property
    def _definition(self) -> Definition:
        assert self.problem
        return self.problem.definition


def _tolerances(given: list[WorkloadTolerance]) -> list[Tolerance]:
    """The first workload's for all, and then a rule for each that differs."""
    return [
        Tolerance(
            each.max_rtol,
            each.max_atol,
            may_miss=round(1 - each.required_matched_ratio, 12),
            cap=each.max_error_cap,
            integers=True,
            case={"workload": number} if number else None,
        )
        for number, each in enumerate(given)
        if not number or each != given[0]
    ]


def _task_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name).lstrip("_-")[:LONGEST_NAME]
