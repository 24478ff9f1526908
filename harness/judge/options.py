"""How an evaluation was asked to run."""

import getpass
import math
import re
from dataclasses import dataclass

from harness.core.errors import UsageError
from harness.core.model import Mode
from harness.task.loading import Case, Task
from harness.task.seeds import LARGEST_SEED

MAX_TIMEOUT_S = 1e6


@dataclass(frozen=True)
class Limits:
    run_s: float  # all of the worker's turns together, but for those that may build
    build_s: float  # each turn that may build


@dataclass(frozen=True)
class Options:
    mode: Mode = Mode.RANKED
    device: str = "auto"
    case: int | None = None
    seed: int | None = None
    timeout_s: float | None = None
    build_timeout_s: float | None = None
    record: bool = True
    author: str | None = None
    pass_over_unchanged: bool = False
    on_cluster: bool = False
    incremental: bool = False  # each version of a file builds on what the one before left

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", self.device):
            raise UsageError(f"--device: expected auto, cpu or cuda:N, got `{self.device}`")
        if self.on_cluster and ":" in self.device:
            raise UsageError(f"--device {self.device}: Ray chooses the card; give auto, cpu or cuda")
        if self.seed is not None and not 0 <= self.seed <= LARGEST_SEED:
            raise UsageError(f"--seed: expected 0 to {LARGEST_SEED}, got {self.seed}")
        for flag, seconds in (("--timeout", self.timeout_s), ("--build-timeout", self.build_timeout_s)):
            if seconds is not None and not (math.isfinite(seconds) and 0 < seconds <= MAX_TIMEOUT_S):
                raise UsageError(
                    f"{flag}: expected seconds above 0 and up to {MAX_TIMEOUT_S:,.0f}, got {seconds:g}"
                )

    @property
    def ranks(self) -> bool:
        return self.mode == Mode.RANKED and self.case is None and self.seed is None

    def limits(self, task: Task) -> Limits:
        run_s = task.spec.test_timeout if self.mode == Mode.TEST else task.spec.ranked_timeout
        return Limits(self.timeout_s or run_s, self.build_timeout_s or task.spec.build_timeout)

    def select(self, task: Task, device_kind: str) -> list[Case]:
        cases = task.cases(device_kind)
        if self.case is None:
            return [case for case in cases if case.role == "test" or self.mode == Mode.RANKED]
        if not 0 <= self.case < len(cases):
            raise UsageError(
                f"--case {self.case}: {task.name} has cases 0 to {len(cases) - 1} on this device"
            )
        return [cases[self.case]]


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
