"""The formats that a task can have. To add one, write a package here and put its class in FORMATS."""

from pathlib import Path

from harness.core.errors import UsageError
from harness.core.sources import folder_name, shown_path
from harness.formats.gpu_mode import GpuMode
from harness.formats.kernelbench import KernelBench
from harness.task.folder import read_sources
from harness.task.schema import TASK_FILE, read_task_file
from harness.task.task import Format, Task, make_task

FORMATS: list[type[Format]] = [GpuMode, KernelBench]  # a task.yml that neither claims is in our format


def find_task(text: str) -> Task | None:
    """The task at a path, which may end in options such as `:fp16`. None if no format knows it."""
    if not ((folder := Path(text)) / TASK_FILE).is_file():
        return next(filter(None, (each.load(text) for each in FORMATS)), None)
    spec = read_task_file(folder / TASK_FILE)
    claimed = next(filter(None, (each.of_task_file(spec) for each in FORMATS)), Format())
    return make_task(
        folder_name(folder), folder, shown_path(folder), spec, read_sources(folder, spec), claimed
    )


def load_task(folder: Path) -> Task:
    if task := find_task(str(folder)):
        return task
    raise UsageError(f"{shown_path(folder)} has no {TASK_FILE}; add one (see docs/tasks.md)")


def listed_tasks(path: Path) -> list[tuple[str, Path]]:
    """Each name and folder in a file that lists tasks."""
    return next((found for each in FORMATS if (found := each.listed_tasks(path)) is not None), [])


def hinted_task(source: bytes) -> str | None:
    return next(filter(None, (each.hinted_task(source) for each in FORMATS)), None)
