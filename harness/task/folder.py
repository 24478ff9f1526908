"""Reading the files of a folder with a task.yml, without running its code."""

from pathlib import Path

from harness.core.errors import UsageError
from harness.core.sources import SourceFile, Sources, shown_path
from harness.task.schema import TASK_FILE, TaskFile

SUBMISSION_PLACEHOLDER = "@SUBMISSION@"
MAX_FILE_BYTES = 16 * 2**20


def read_source(name: str, path: Path) -> SourceFile:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{shown_path(path)} is over the limit of {MAX_FILE_BYTES:,} bytes; shrink it")
    return SourceFile(name, shown_path(path), path.read_bytes())


def read_sources(folder: Path, spec: TaskFile) -> Sources:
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
