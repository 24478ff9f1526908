"""When an earlier run can stand in for a new one."""

import platform
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.core.machine import DeviceChoice
from harness.core.model import Run
from harness.core.sources import content_hash
from harness.core.toolchain import BUILD_TOOLS
from harness.judge.request import Options
from harness.sandbox.environment import passed_settings
from harness.sandbox.imports import are_unchanged, files_hash, usual_places
from harness.submission.files import Submission
from harness.task.loading import Task

_PRELOADED = ("harness", "torch", "triton", "numpy")  # every worker has them before a submission asks


def runs_that_stand(past: Sequence[Run], task: Task, submission: Submission) -> tuple[Run, ...]:
    """For each device model and method, the last run that says anything of the submission, if it was of
    these files."""
    last = {(run.device.name, run.device.method): run for run in past if run.setup or run.counts}
    wanted = (task.version, submission.source_hash)
    return tuple(run for run in last.values() if run.setup and (run.task_version, run.source_hash) == wanted)


def software_hash() -> str:
    """Of what every worker starts with. An editable install changes without its version."""
    files = files_hash(place for package in _PRELOADED for place in usual_places(package))
    return content_hash({"software": ascii((files, passed_settings())).encode()})


def imports_stand(run: Run, software: str) -> bool:
    """Whether all that the run imported is as it was. That is not known of an older record."""
    return run.imports is not None and run.imports.software == software and are_unchanged(run.imports)


def card_hash(device: DeviceChoice) -> str:
    """A hash, since records are published."""
    return content_hash(
        {"card": (platform.node() if device.info.kind == "cpu" else device.identity).encode()}
    )[:8]


def machine_fingerprint(device: DeviceChoice, libraries: dict[str, str], on_cluster: bool) -> str:
    """Of the card and toolchain. On a cluster any card of one model with one toolchain will do."""
    place = None if on_cluster else card_hash(device)
    tools = [Path(found).stat() for tool in BUILD_TOOLS if (found := tool.find())]
    packages = {entry.name for folder in sys.path for entry in Path(folder).glob("*.dist-info")}
    facts = (
        (place, device.info, device.usable_bytes, libraries, sorted(packages)),
        [(tool.st_size, int(tool.st_mtime)) for tool in tools],
    )
    return content_hash({"machine": ascii(facts).encode()})


def setup_hash(machine: str, task: Task, options: Options) -> str:
    """What a full ranked run depends on, apart from its files. Other runs never stand in: theirs is empty."""
    facts = (machine, options.limits(task), str(options.timing_of(task)))
    return content_hash({"setup": ascii(facts).encode()}) if options.ranks else ""
