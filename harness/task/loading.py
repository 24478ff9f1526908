"""Loading a task folder, without running its code."""

import importlib.util
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from harness.core.errors import UsageError
from harness.core.model import Timing
from harness.core.sources import SourceFile, Sources, content_hash, folder_name, shown_path
from harness.core.syntax import parse_python
from harness.core.text import case_label
from harness.task import gpu_mode
from harness.task.habits import Habits
from harness.task.schema import CaseLists, TaskFile, read_task_file
from harness.task.seeds import SeedLayout

TASK_FILE = "task.yml"
SUBMISSION_PLACEHOLDER = "@SUBMISSION@"
MAX_FILE_BYTES = 16 * 2**20

Role = Literal["test", "unranked", "ranked"]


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
    folder: Path  # or a KernelBench problem's file
    origin: str  # the folder as the user would type it
    version: str
    spec: TaskFile
    sources: Sources
    habits: Habits

    @property
    def baseline(self) -> str | None:
        return self.spec.baseline and self.spec.baseline.removesuffix(".py")

    @property
    def timing(self) -> Timing:
        return self.spec.timing or self.habits.timing

    @property
    def reference_origin(self) -> str:
        return next(source.origin for source in self.sources if source.name == "reference.py")

    @property
    def seeds(self) -> SeedLayout:
        return SeedLayout(self.habits.seed_bits, self.spec.case_seed)

    def cases(self, device_kind: str) -> list[Case]:
        """Those that anyone may know."""
        return [case for case in self.all_cases(device_kind) if not case.hidden]

    def all_cases(self, device_kind: str) -> list[Case]:
        lists = self.spec.cpu if device_kind == "cpu" and self.spec.cpu else self.spec
        return _number_cases(lists, self.spec, self.habits)

    def public(self) -> "Task":
        """For a process that runs a submission."""
        without = msgspec.structs.replace
        cpu = self.spec.cpu and without(self.spec.cpu, hidden_tests=[])
        return replace(self, spec=without(self.spec, hidden_tests=[], hidden_salt="", cpu=cpu))


def load_task(folder: Path) -> Task:
    path = folder / TASK_FILE
    if not path.is_file():
        raise UsageError(f"{shown_path(folder)} has no {TASK_FILE}; add one (see docs/tasks.md)")
    spec = read_task_file(path)
    sources = _read_sources(folder, spec)
    habits = gpu_mode.habits_of(spec) or Habits()
    return make_task(folder_name(folder), folder, shown_path(folder), spec, sources, habits)


def make_task(name: str, path: Path, origin: str, spec: TaskFile, sources: Sources, habits: Habits) -> Task:
    return Task(name, path, origin, _version(path / TASK_FILE, spec, habits, sources), spec, sources, habits)


def read_source(name: str, path: Path) -> SourceFile:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{shown_path(path)} is over the limit of {MAX_FILE_BYTES:,} bytes; shrink it")
    return SourceFile(name, shown_path(path), path.read_bytes())


def _number_cases(lists: CaseLists, spec: TaskFile, habits: Habits) -> list[Case]:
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
            given = {key: value for key, value in args.items() if key != "seed"}
            if habits.case_value:
                given = {key: habits.case_value(value) for key, value in given.items()}
            cases.append(Case(len(cases), role, given, hidden))
    return cases


def _read_sources(folder: Path, spec: TaskFile) -> Sources:
    where = shown_path(folder / TASK_FILE)
    if spec.files is None:
        listed = {path.name: path for path in sorted(folder.glob("[!.]*.py"))}
    else:
        listed = {f.name: folder / f.source for f in spec.files if f.source != SUBMISSION_PLACEHOLDER}
        if len(listed) < sum(f.source != SUBMISSION_PLACEHOLDER for f in spec.files):
            raise UsageError(f"{where}: `files`: a name appears twice; keep one")
    if "reference.py" not in listed:
        raise UsageError(f"{where}: the task has no reference.py; add it beside this file, and to `files`")
    sources = []
    for name, path in listed.items():
        if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).name:
            raise UsageError(f"{where}: `files`: expected a plain relative name, got {name!r}")
        if not path.is_file():
            raise UsageError(f"{where}: `files`: {shown_path(path)} does not exist; add it or drop its entry")
        if (spec.hidden_tests or (spec.cpu and spec.cpu.hidden_tests)) and path.samefile(folder / TASK_FILE):
            raise UsageError(f"{where}: `files`: a submission could read the hidden tests in it; drop {name}")
        sources.append(read_source(name, path))
    return tuple(sources)


def _version(path: Path, spec: TaskFile, habits: Habits, sources: Sources) -> str:
    """A hash of all that can change a verdict or a time. The description and limits are left out."""
    meaning = {
        "cases": [(case.role, case.args) for case in _number_cases(spec, spec, habits)],
        "cpu": spec.cpu and [(case.role, case.args) for case in _number_cases(spec.cpu, spec, habits)],
        "ranking_by": spec.ranking_by,
        "tolerance": spec.tolerance,
        "out_buffers": spec.out_buffers,
        "in_place": spec.in_place,
        "hidden_salt": spec.hidden_salt or None,  # so that the hidden tests cannot be guessed from this hash
        "case_seed": spec.case_seed or None,
        "timing": None if spec.timing == habits.timing else spec.timing,
    } | ({habits.version_key: True} if habits.version_key else {})
    # Unused keys are left out, so that a key added in a later release makes no board stale.
    meaning = {key: value for key, value in meaning.items() if value is not None}
    try:
        encoded = msgspec.json.encode(meaning, order="sorted")
    except TypeError:
        raise UsageError(f"{shown_path(path)}: expected every key inside a case to be a word") from None
    return content_hash({TASK_FILE: encoded} | {s.name: _normalised(s) for s in sources})[:12]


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
