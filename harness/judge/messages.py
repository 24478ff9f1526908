"""What an evaluator and its judge say to each other. Both are trusted, so all of it is pickled."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from harness.core.errors import Failure
from harness.core.machine import DeviceChoice
from harness.core.model import CaseResult, Imports, Run, Usage, Work
from harness.judge.request import Options, RunRequest
from harness.ranking.ratios import Comparison
from harness.sandbox.confinement import Sandbox
from harness.task.task import Case, Task


@dataclass(frozen=True)
class Settings:
    """A judge's first message. The environment comes this way so that no nursery ever holds it."""

    device: DeviceChoice
    libraries: dict[str, str]
    sandbox: Sandbox
    environment: dict[str, str]
    cache: Path
    spares: Path  # in the cache, for the folders of workers that have no submission yet
    task_folder: Path  # an empty one, to stage the task in
    working_folder: Path


# The jobs, and their answers

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Job(Generic[Answer]):
    task: Task
    options: Options
    requests: tuple[RunRequest, ...] = ()

    @classmethod
    def of(cls, *requests: RunRequest) -> Self:
        return cls(requests[0].task, requests[0].options, requests)


AnyJob = Job[Any]


class Evaluate(Job[Run]):
    """The judge answers with an `Outcome`, from which its slot makes the `Run`."""

    @property
    def request(self) -> RunRequest:
        return self.requests[0]


class Compare(Job[list[Comparison]]):
    """Each request after the first, against the first. Any side's `Failure` is raised."""


class Race(Job["Turns"]):
    """A comparison for a caller that goes on when one side fails. Only a `Failure` that is no one side's is
    raised, such as too little memory for them all."""


@dataclass(frozen=True, kw_only=True)
class CheckCase(Job["CaseReport"]):
    case: Case


class Describe(Job["Description"]):
    """The options may name the case that is drawn."""


@dataclass
class Outcome:
    failure: Failure | None = None
    message: str = ""  # of an accepted run
    cases: list[CaseResult] = field(default_factory=list)
    left_out: list[Case] = field(default_factory=list)
    tolerance_used: float | None = None
    cannot_tell: bool = False
    imports: Imports = field(default_factory=Imports)
    usage: Usage | None = None
    weaknesses: tuple[str, ...] = ()
    output: str = ""
    log: str | None = None
    hidden_output: str | None = None  # None unless hidden tests were run
    build_s: float = 0.0
    was_killed: bool = False  # the worker, by SIGKILL
    ran_out_of_gpu_memory: bool = False


@dataclass
class Turns:
    cases: list[list[CaseResult]] = field(default_factory=list)  # for each case, each side's
    failure: Failure | None = None
    failed_side: int | None = None  # None if the failure may be the task's or the machine's


@dataclass(frozen=True)
class Item:
    """A tensor, or anything else that an input or an output holds."""

    place: tuple[int | str, ...]  # the indices and keys that lead to it
    kind: str  # a tensor's dtype, or else the name of its type
    shape: tuple[int, ...] | None = None
    strides: tuple[int, ...] | None = None  # unless it is contiguous


@dataclass(frozen=True)
class Description:
    case: Case
    inputs: list[Item]
    outputs: list[Item]
    works: dict[int, Work]  # of each benchmark, by its number


@dataclass
class CaseReport:
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    skipped: str = ""


# Sent while a job runs


BUILDING = "building"  # the one step that comes before a submission's turn


@dataclass(frozen=True)
class Progress:
    submission: str
    step: str


class Spent:
    """A judge's last answer, to a new task: the one before left something behind."""


@dataclass(frozen=True)
class Notice:
    message: str
