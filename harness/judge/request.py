"""What a judge is asked to run, and how."""

import math
import shlex
import sys
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from harness.core.confinement import SandboxRules
from harness.core.errors import Failure, UsageError
from harness.core.model import DeviceInfo, Mode, Run, Timing, Verdict
from harness.core.sources import content_hash
from harness.sandbox.builds import BuildFolder
from harness.sandbox.environment import library_settings
from harness.submission.files import Submission
from harness.submission.requirements import BuildTarget
from harness.task.seeds import LARGEST_SEED
from harness.task.task import Case, Task
from harness.worker.protocol import Load

MAX_TIMEOUT_S = 1e6
LEAST_TASK_CALL_S = 5.0  # so that a strict limit on a submission does not fail a sound task


@dataclass(frozen=True)
class Limits:
    run_s: float  # total for the worker's turns, except those that may compile
    build_s: float  # for each turn that may compile, such as the import or a shape's first call


@dataclass(frozen=True)
class Effort:
    """How long one case is sampled. Sampling also stops once the confidence interval is tight."""

    warm_up_calls: int
    fewest_samples: int
    most_samples: int
    cap_s: float


@dataclass(frozen=True)
class Options:
    mode: Mode = Mode.RANKED
    case: int | None = None
    seed: int | None = None
    timeout_s: float | None = None
    build_timeout_s: float | None = None
    from_case: int | None = None  # the cases from this one on are run before `case`
    save_to: Path | None = None  # a folder, for a wrong answer's tensors
    timing: Timing | None = None  # in place of the task's
    is_the_reference: bool = False  # the task's own, run as its baseline. The task is then examined too
    checks_values: bool = True  # False only for such a baseline, if it may round past the tolerance
    sandbox: SandboxRules = field(default_factory=SandboxRules)
    effort: Effort | None = None  # overrides the default sampling, which makes the run unranked

    def __post_init__(self) -> None:
        if self.seed is not None and not 0 <= self.seed <= LARGEST_SEED:
            raise UsageError(f"--seed: expected 0 to {LARGEST_SEED}, got {self.seed}")
        if self.from_case is not None and (self.case is None or not 0 <= self.from_case <= self.case):
            raise UsageError(f"--from-case {self.from_case}: give --case too, with this case or a later one")
        for flag, seconds in (("--timeout", self.timeout_s), ("--build-timeout", self.build_timeout_s)):
            if seconds is not None and not (math.isfinite(seconds) and 0 < seconds <= MAX_TIMEOUT_S):
                raise UsageError(
                    f"{flag}: expected seconds above 0 and up to {MAX_TIMEOUT_S:,.0f}, got {seconds:g}"
                )

    @property
    def ranks(self) -> bool:
        return self.mode == Mode.RANKED and self.case is None and self.seed is None and not self.effort

    def timing_of(self, task: Task) -> Timing:
        return self.timing or task.timing

    def limits(self, task: Task) -> Limits:
        run_s = task.spec.test_timeout if self.mode == Mode.TEST else task.spec.ranked_timeout
        return Limits(float(self.timeout_s or run_s), float(self.build_timeout_s or task.spec.build_timeout))

    def task_call_s(self, task: Task) -> float:
        """The limit on each call of the task's own code."""
        return max(self.limits(task).run_s, self.build_timeout_s or 0.0, LEAST_TASK_CALL_S)

    def select(self, task: Task, device_kind: str, with_hidden: bool = False) -> list[Case]:
        cases = task.all_cases(device_kind) if with_hidden else task.cases(device_kind)
        if self.case is None:
            tests = [case for case in cases if case.role == "test"]
            return cases if self.mode == Mode.RANKED else tests or cases
        if not 0 <= self.case < len(cases):
            raise UsageError(
                f"--case {self.case}: {task.name} has cases 0 to {len(cases) - 1} on this device"
            )
        return cases[self.case if self.from_case is None else self.from_case : self.case + 1]


@dataclass(frozen=True)
class RunRequest:
    """Holds the content of every file, so the judge reads none of the caller's files."""

    task: Task
    submission: Submission
    options: Options = Options()
    author: str = ""
    sent: datetime | None = None
    earlier: tuple[Run, ...] = ()  # stored runs, reused if the files, GPU, toolchain and limits match
    resumes: bool = False  # resuming `harness score`, where a looser match will do
    lineage: str | None = None  # names a build folder in which each version builds on the one before
    is_foreign: bool = False  # another person than this user wrote it
    credited_to_login: bool = False

    @property
    def limits(self) -> Limits:
        return self.options.limits(self.task)

    @property
    def timing(self) -> Timing:
        return self.options.timing_of(self.task)

    def public(self) -> "RunRequest":
        """A copy without hidden tests or stored runs, for a process that runs the submission."""
        return replace(self, task=self.task.public(), earlier=())

    def build_key(self, device: DeviceInfo, libraries: dict[str, str]) -> str:
        """The key names a folder that the worker sees, so it must not depend on the hidden tests."""
        source = self.lineage or self.submission.source_hash
        parts = (source, self.task.public_version, device.name, sys.prefix)
        return content_hash({"build": ascii((parts, libraries, library_settings())).encode()})

    def load_order(self, folder: BuildFolder, target: BuildTarget) -> Load:
        sources = self.task.sources, self.submission.sources
        return Load(
            folder, *sources, target, self.task.format, bool(self.lineage), tuple(self.task.spec.constants)
        )

    def in_case(
        self,
        failure: Failure,
        case: Case,
        seed: int | None,
        device_label: str,
        first_case: Case | None = None,
    ) -> Failure:
        """The failure with the case that it belongs to, and how to get it again.

        `first_case` is the worker's first case: state that a kernel keeps between cases may be the cause.
        """
        from_case = first_case.number if first_case and first_case != case else None
        command = ["harness", "eval", self.submission.origin, "--task", self.task.origin]
        command += ["--device", device_label, *["--from-case", str(from_case)] * (from_case is not None)]
        command += ["--case", str(case.number)]
        command += [] if seed is None else ["--seed", str(seed)]
        command += ["--timing", self.timing] * (self.timing != self.task.timing)
        command += ["--show-hidden"] * case.hidden
        keywords = {"from_case": from_case, "case": case.number, "seed": seed}
        given = ", ".join(f"{name}={value}" for name, value in keywords.items() if value is not None)
        how = shlex.join(command) if self.task.format.has_files else f"give {given}"
        return failure.adding(
            "" if failure.verdict == Verdict.SKIPPED else f"\nIn {case}. To reproduce: {how}",
            stage="test" if case.role == "test" else "benchmark",
            case=case.number,
            args=case.args,
            seed=seed,
            from_case=from_case,
        )
