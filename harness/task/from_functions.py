"""A task and its submissions made of plain functions, with no folder, for `api.bench`."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.sources import SourceFile
from harness.core.text import case_label, one_line
from harness.submission.files import ENTRY_FILE, Submission
from harness.submission.sending import receive, send
from harness.task.schema import checked_task_file
from harness.task.task import Format, Kernel, Task, make_task

Function = Callable[..., Any]
Arguments = Mapping[str, Any]

_FORMAT = Format(
    version_key="for_functions",
    written_for_elsewhere=True,
    has_files=False,
    updates_any_input=True,
    shares_judges=True,
)
# The judge and the worker each hold one set of sent files, and the worker the task's too.
_TASKS, _SUBMISSIONS = "sent_task_", "sent_kernel_"
_calls = itertools.count(1)
_LOADER = "from pathlib import Path\nfrom harness.task import from_functions\n"
_REFERENCE = _LOADER + "generate_input, ref_kernel = from_functions.received_task(Path(__file__).parent)\n"
_SUBMISSION = _LOADER + "custom_kernel = from_functions.received_kernel(Path(__file__).parent)\n"


def function_task(
    reference: Function,
    inputs: Function,
    cases: Sequence[Arguments],
    cpu_cases: Sequence[Arguments] | None,
    **keys: Any,
) -> Task:
    """`keys` are those of task.yml."""
    real: dict[str, dict[str, Any]] = {}
    for case in (*cases, *(cpu_cases or ())):
        if "seed" in case:
            raise UsageError("cases: the judge seeds torch, NumPy and `random` for each call; drop `seed`")
        known = real.setdefault(ascii(label := _label(case)), dict(case))
        if any(known[name] is not value for name, value in case.items() if callable(value)):
            raise UsageError(
                f"cases: two different ones read `{one_line(case_label(label))}`; add a name to each"
            )

    def lists(given: Sequence[Arguments]) -> dict[str, Any]:
        return {"tests": [*map(_label, given)], "benchmarks": [*map(_label, given)]}

    on_cpu = {"cpu": lists(cpu_cases)} if cpu_cases else {}
    spec = checked_task_file(lists(cases) | on_cpu | {"ranking_by": "geom"} | keys, "bench")
    for each in filter(None, (spec, spec.cpu)):
        each.tests = []  # each call that is timed is checked too
    name = name_of(reference)
    sent = send((reference, inputs, real), f"the reference {name}, `inputs` or `cases`", _TASKS)
    sources = SourceFile("reference.py", f"the reference {name}", _REFERENCE.encode()), *sent
    # A new origin makes each call a new task, so the reference and its library are imported as they are now.
    return make_task(name, Path(name), f"{name}, in call {next(_calls)} of bench", spec, sources, _FORMAT)


def function_submission(function: Function, name: str) -> Submission:
    entry = SourceFile(ENTRY_FILE, name, _SUBMISSION.encode())
    return Submission(name, name, (entry, *send(function, name, _SUBMISSIONS)))


def name_of(function: Function) -> str:
    named = function.func if isinstance(function, partial) else function
    return one_line(getattr(named, "__name__", type(named).__name__)).strip("<>")


def received_task(folder: Path) -> tuple[Callable[..., Any], Kernel]:
    """In the judge: generate_input and ref_kernel."""
    reference, inputs, real = receive(folder, _TASKS)

    def generate_input(seed: int, **label: Any) -> Any:
        made = inputs(**real[ascii(label)])
        return made if isinstance(made, dict) else tuple(made) if isinstance(made, tuple | list) else (made,)

    return generate_input, _as_kernel(reference)


def received_kernel(folder: Path) -> Kernel:
    """In the worker."""
    return _as_kernel(receive(folder, _SUBMISSIONS))


def _as_kernel(function: Function) -> Kernel:
    def call(data: Any) -> Any:
        result = function(**data) if isinstance(data, dict) else function(*data)
        return () if result is None else result  # it works in place

    return call


def _label(case: Arguments) -> dict[str, Any]:
    """The case as a record can hold it. A value such as a dtype becomes its text."""
    return {name: _shown(value) for name, value in case.items()}


def _shown(value: object) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    return name_of(value) if callable(value) else one_line(str(value))
