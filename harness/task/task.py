"""A task, its cases, and the `Format` interface that each task format implements."""

import importlib.util
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Literal, NamedTuple, Self

import msgspec

from harness.core.errors import Failure, UsageError
from harness.core.model import Run, Timing, Verdict, Work
from harness.core.sources import SourceFile, Sources, content_hash, shown_path
from harness.core.syntax import parse_python
from harness.core.text import case_label
from harness.submission.files import Submission
from harness.task.schema import TASK_FILE, CaseLists, TaskFile
from harness.task.seeds import SEED_BITS, SeedLayout
from harness.task.signature import Signature, signature_of
from harness.task.tolerance import Tolerance, rules_of

Kernel = Callable[[Any], Any]
Role = Literal["test", "unranked", "ranked"]
LONGEST_NAME = 128  # of a task in a workspace


@dataclass(frozen=True)
class Case:
    number: int  # what `--case` takes
    role: Role
    args: dict[str, Any]
    hidden: bool = False

    def __str__(self) -> str:
        return f"{'hidden ' * self.hidden}case {self.number} ({case_label(self.args)})"


@dataclass(frozen=True)
class Task:
    name: str
    folder: Path  # or its one file
    origin: str  # the folder as the user would type it
    version: str  # the hidden tests could be guessed from this, so it is never published
    public_version: str  # of the task without its hidden tests
    spec: TaskFile
    sources: Sources
    format: "Format"

    @property
    def baseline(self) -> str | None:
        return self.spec.baseline and self.spec.baseline.removesuffix(".py")

    @property
    def timing(self) -> Timing:
        return self.spec.timing or self.format.timing

    @property
    def reference_origin(self) -> str:
        return next(source.origin for source in self.sources if source.name == "reference.py")

    @property
    def seeds(self) -> SeedLayout:
        return SeedLayout(self.format.seed_bits, self.spec.case_seed or bool(self.spec.constants))

    @cached_property
    def tolerances(self) -> list[Tolerance]:
        return rules_of(self.spec.tolerance)

    def cases(self, device_kind: str) -> list[Case]:
        """The public cases."""
        return [case for case in self.all_cases(device_kind) if not case.hidden]

    def all_cases(self, device_kind: str) -> list[Case]:
        lists = self.spec.cpu if device_kind == "cpu" and self.spec.cpu else self.spec
        return _number_cases(lists, self.spec, self.format)

    @property
    def has_hidden_tests(self) -> bool:
        return bool(self.spec.hidden_tests or (self.spec.cpu and self.spec.cpu.hidden_tests))

    def has_the_code_of(self, other: "Task") -> bool:
        """Their hidden tests and time limits may differ."""
        return (self.public_version, self.origin) == (other.public_version, other.origin)

    def may_share_a_judge_with(self, other: "Task") -> bool:
        return self.format.shares_judges and other.format.shares_judges

    def public(self) -> "Task":
        """A copy without the hidden tests, for a competitor or a process that runs a submission."""
        return replace(self, version=self.public_version, spec=_without_hidden_tests(self.spec))

    def published(self, version: str) -> str:
        """What may be shown of a stored run's version. An older one may share the hidden tests."""
        if version in (self.version, self.public_version):
            return self.public_version
        return "" if self.has_hidden_tests else version


class Baseline(StrEnum):
    """How a task's own reference is run, where its format makes that the baseline."""

    EAGER = "eager"
    COMPILE = "compile"


class OwnBaseline(NamedTuple):
    source: str  # of a submission
    is_checked: bool  # False if it may round past the tolerance, which would say nothing of the task


@dataclass(frozen=True)
class Format:
    """All that differs between the formats of tasks. The defaults are those of our own.

    A format is a subclass in a package of `harness.formats`. Its instances are pickled to the judge and
    the worker, so its module must not import torch: the caller's process never does.
    """

    version_key: str | None = None  # enters the task's version
    timing: Timing = Timing.DEVICE  # unless task.yml says otherwise
    seed_bits: int = SEED_BITS
    chooses_own_device: bool = False  # torch's default device is then left alone
    written_for_elsewhere: bool = False  # so a missing module or function skips the task, and is no fault
    has_unused_buffers: bool = False  # its input may hold empty tensors that nothing declares or fills
    updates_any_input: bool = False  # as if all of `data` but its constants were under `in_place`
    has_files: bool = True  # False if a failure cannot be had again with `harness eval`
    shares_judges: bool = False  # its tasks are small functions, so one judge may serve several in turn
    records_errors: bool = False  # each case's result has the largest errors of its first call
    is_strict: bool = False  # runs also record their usage, and the baseline's run the task's weaknesses
    shown_files: tuple[str, ...] = ("reference.py", "task.py")  # on the task's page
    packed_suffix: ClassVar[str | None] = (
        None  # of the files in submissions/ that `holds_submission` may claim
    )

    # Finding a task

    @classmethod
    def of_task_file(cls, spec: TaskFile) -> Self | None:
        """The format, if a folder with this task.yml is in it."""
        return None

    @classmethod
    def load(cls, text: str) -> Task | None:
        """The task that `--task TEXT` names, if it is in this format and has no task.yml."""
        return None

    @classmethod
    def listed_tasks(cls, path: Path) -> list[tuple[str, Path]] | None:
        """Each task's name and folder, if this format lists tasks in such a file or folder."""
        return None

    @classmethod
    def hinted_task(cls, source: bytes) -> str | None:
        """The name of the task that a submission says it is for."""
        return None

    # A submission that comes as one file, and is not Python

    @classmethod
    def holds_submission(cls, path: Path) -> bool:
        """By a quick look. It may still be malformed."""
        return False

    @classmethod
    def unpack_submission(cls, file: SourceFile, folder: Path) -> Sources | None:
        """The files in one that lies in `folder`, a submission.py among them. Raises Failure if malformed."""
        return None

    @classmethod
    def repack_submission(cls, file: SourceFile, sources: Sources) -> bytes | None:
        """The file with these edited sources in it, for `tune --apply`."""
        return None

    # Describing a task

    def signature(self, task: Task) -> Signature:
        return signature_of(task.sources, task.spec)

    def statement(self, task: Task) -> str:
        return task.spec.description.strip()

    def notes(self, task: Task) -> list[str]:
        """For `task check` to point out."""
        return []

    def why_random(self, evidence: str) -> str:
        """What to say of a reference whose output for one input varies."""
        return (
            f"ref_kernel is random, or keeps state between calls: {evidence}. "
            "Draw random values in generate_input, and pass them and any state in `data`"
        )

    def traces(self, submission: Submission, run: Run, baseline: Run | None) -> Iterable[dict[str, Any]]:
        """A run in the format's own terms, for `harness score` to write as lines of JSON."""
        return ()

    # Judging

    def case_value(self, value: Any) -> Any:
        """From a case's value in task.yml to the one that generate_input gets."""
        return value

    def own_baseline(self, kind: Baseline) -> OwnBaseline | None:
        """None if the baseline is a submission like any other."""
        return None

    def prepare_reference(self, reference: ModuleType, device: str) -> None:
        """In the judge: slow set-up, which can go on while a worker imports the submission."""

    def new_reference(self, reference: ModuleType, device: str) -> Kernel:
        """In the judge: what one worker's calls are checked against. It may keep state."""
        return reference.ref_kernel  # type: ignore[no-any-return]

    def count_work(self, reference: ModuleType, data: Any) -> Work | None:
        """In the judge: the work of a task that states none. It gives a rate, and rejects no time."""
        return None

    def given_names(self) -> dict[str, Any]:
        """In the worker: the globals that a submission has before it is imported."""
        return {}

    def bind(self, submission: ModuleType, is_the_tasks_own: bool) -> Callable[[str], Kernel]:
        """In the worker: finds what a submission defines, and returns what makes its kernel on a device.

        `is_the_tasks_own` says that the file is one of the task's.
        """
        if not callable(kernel := getattr(submission, "custom_kernel", None)):
            raise Failure(Verdict.BUILD_ERROR, "defines no custom_kernel; add `def custom_kernel(data):`")
        return lambda _device: kernel


def make_task(name: str, path: Path, origin: str, spec: TaskFile, sources: Sources, format: Format) -> Task:
    file, code = path / TASK_FILE, {source.name: _normalised(source) for source in sources}
    version, public = (_version(file, each, format, code) for each in (spec, _without_hidden_tests(spec)))
    return Task(name, path, origin, version, public, spec, sources, format)


def _without_hidden_tests(spec: TaskFile) -> TaskFile:
    cpu = spec.cpu and msgspec.structs.replace(spec.cpu, hidden_tests=[])
    public = msgspec.structs.replace(spec, hidden_tests=[], hidden_salt="", cpu=cpu)
    # A tolerance for a hidden case alone would give its arguments away.
    rules, cases = rules_of(spec.tolerance), public.every_case()
    shown = [rule for rule in rules if any(map(rule.is_for_case, cases))]
    return public if shown == rules else msgspec.structs.replace(public, tolerance=[*shown] or None)


def _number_cases(lists: CaseLists, spec: TaskFile, format: Format) -> list[Case]:
    ranked = lists.benchmarks[-1:] if spec.ranking_by == "last" else lists.benchmarks
    groups: list[tuple[Role, list[dict[str, Any]], bool]] = [
        ("test", lists.tests, False),
        ("unranked", lists.unranked_benchmarks, False),
        ("ranked", ranked, False),
        ("test", lists.hidden_tests or spec.hidden_tests, True),
    ]
    cases: list[Case] = []
    for role, listed, hidden in groups:
        for args in listed:
            # The judge draws a secret seed for each call, so a listed one is not used.
            given = {key: format.case_value(value) for key, value in args.items() if key != "seed"}
            cases.append(Case(len(cases), role, given, hidden))
    return cases


def _version(path: Path, spec: TaskFile, format: Format, code: dict[str, bytes]) -> str:
    """A hash of all that can change a verdict or a time. The description and limits are left out."""
    meaning = {
        "cases": [(case.role, case.args) for case in _number_cases(spec, spec, format)],
        "cpu": spec.cpu and [(case.role, case.args) for case in _number_cases(spec.cpu, spec, format)],
        "ranking_by": spec.ranking_by,
        "tolerance": spec.tolerance,
        "out_buffers": spec.out_buffers,
        "in_place": spec.in_place,
        "constants": spec.constants or None,
        "hidden_salt": spec.hidden_salt or None,  # stored boards have it in their version
        "case_seed": spec.case_seed or None,
        "timing": None if spec.timing == format.timing else spec.timing,
    } | ({format.version_key: True} if format.version_key else {})
    # Unused keys are left out, so that a key added in a later release makes no board stale.
    meaning = {key: value for key, value in meaning.items() if value is not None}
    try:
        encoded = msgspec.json.encode(meaning, order="sorted")
    except TypeError:
        raise UsageError(f"{shown_path(path)}: expected every key inside a case to be a word") from None
    return content_hash({TASK_FILE: encoded} | code)[:12]


def _normalised(source: SourceFile) -> bytes:
    if not source.name.endswith(".py"):
        return source.content
    try:
        text = importlib.util.decode_source(source.content)
        parse_python(text)
    except SyntaxError as error:
        raise UsageError(f"{source.origin}:{error.lineno or 1}: {error.msg}; mend the task's code") from None
    except ValueError as error:
        raise UsageError(f"{source.origin}: {error}; save the file as UTF-8") from None
    return text.encode()
