"""A task as a competitor may have it, to run on their own machine."""

import io
import zipfile

import msgspec
import yaml

from harness.task.schema import TASK_FILE
from harness.task.task import Task


def handout_zip(task: Task) -> bytes:
    """A zip that unpacks to tasks/NAME, with the files that any worker can read and no hidden tests."""
    sources = [source for source in task.sources if source.name != TASK_FILE]
    spec = {key: value for key, value in msgspec.to_builtins(task.public().spec).items() if value is not None}
    spec["files"] = [{"name": source.name, "source": source.name} for source in sources]
    spec.pop("seed", None)  # GPU MODE's, which an organiser may hold secret
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"tasks/{task.name}/{TASK_FILE}", yaml.safe_dump(spec, sort_keys=False))
        for source in sources:
            archive.writestr(f"tasks/{task.name}/{source.name}", source.content)
    return packed.getvalue()
