"""The adapter for KernelBench: one problem file as a task. `worker/kernelbench.py` runs its model."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.model import Timing
from harness.core.sources import SourceFile, shown_path
from harness.core.text import one_line
from harness.task.habits import Habits
from harness.task.loading import Task, make_task, read_source
from harness.task.schema import TaskFile, Tolerance

PROBLEM_FILE = "problem.py"
BASELINE_NAME = "Model (baseline)"
TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2, "bf16": 1e-2}
LEAST_STRICT_TOLERANCE = 1e-3  # which leaves room for TF32
STRICT_SCALES = (3, 0.01, -1)
LIMIT_S = 180.0  # theirs
TIMING = Timing.CALL  # their evaluator counts the host
_NAMED = re.compile(r"(.+\.py)((?::\w+)*)")
_REFERENCE = """from harness.worker.kernelbench import Problem
PROBLEM = Problem({precision!r})
generate_input, ref_kernel = PROBLEM.generate_input, PROBLEM.ref_kernel
build_reference, new_reference = PROBLEM.build_reference, PROBLEM.new_reference
"""


class Baseline(StrEnum):
    EAGER = "eager"
    COMPILE = "compile"


@dataclass(frozen=True)
class Rules:
    precision: str = "fp32"
    strict: bool = False

    @property
    def suffix(self) -> str:
        return f":{self.precision}" * (self.precision != "fp32") + ":strict" * self.strict


def problem_named(text: str) -> Task | None:
    """For `PROBLEM.py`, with any of `:fp16`, `:bf16` and `:strict` after it."""
    if not (named := _NAMED.fullmatch(text)) or Path(named[1]).is_dir():
        return None
    words = named[2].split(":")[1:]
    precision, *others = [word for word in words if word != "strict"] or ["fp32"]
    if others or precision not in TOLERANCES:
        raise UsageError(f"--task {one_line(text)}: expected :fp32, :fp16 or :bf16, and :strict if wanted")
    return load_problem(Path(named[1]), Rules(precision, "strict" in words))


def load_problem(path: Path, rules: Rules) -> Task:
    if not path.is_file():
        raise UsageError(f"{shown_path(path)} does not exist; check the path")
    problem = read_source(PROBLEM_FILE, path)
    reference = _REFERENCE.format(precision=rules.precision).encode()
    tolerance = max(TOLERANCES[rules.precision], LEAST_STRICT_TOLERANCE * rules.strict)
    spec = TaskFile(
        tests=[{"scale": scale} for scale in (1, *STRICT_SCALES * rules.strict)],
        benchmarks=[{"scale": 1}],
        tolerance=Tolerance(tolerance, tolerance),
        baseline=BASELINE_NAME,
        build_timeout=LIMIT_S,
    )
    habits = Habits(
        version_key="for_kernelbench",
        timing=TIMING,
        written_for_elsewhere=True,
        answers_are_models=True,
        strict=rules.strict,
    )
    sources = (problem, SourceFile("reference.py", problem.origin, reference))
    return make_task(one_line(path.stem), path, problem.origin + rules.suffix, spec, sources, habits)


def baseline_source(kind: Baseline, tf32: bool) -> str:
    """An answer that is the problem's own model."""
    lines = ["import torch", "ModelNew = Model"]
    lines += ["ModelNew = lambda *arguments: torch.compile(Model(*arguments))"] * (kind == Baseline.COMPILE)
    lines += ["torch.set_float32_matmul_precision('high')"] * tf32
    return "\n".join(lines) + "\n"
