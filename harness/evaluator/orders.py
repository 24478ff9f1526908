"""What an evaluation asks of a judge, here or on another machine, and what it hears back."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.core.model import DeviceInfo, Run
from harness.core.sources import content_hash
from harness.core.toolchain import library_versions
from harness.judge.options import Options
from harness.submission.files import Submission
from harness.task.loading import Task
from harness.workspace.selection import Job


@dataclass(frozen=True)
class Order:
    """It holds every file's content, so a judge reads nothing of the caller's."""

    task: Task
    submission: Submission
    author: str
    earlier: tuple[Run, ...] = ()  # runs of this very source that stand if the judge's set-up is theirs
    lineage: str | None = None  # names a build folder that the file's versions share

    def build_key(self, device_identity: str) -> str:
        parts = (self.lineage or self.submission.source_hash, self.task.version, device_identity, sys.prefix)
        return content_hash({"build": ascii((parts, library_versions())).encode()})


class Listener:
    """Hears of work as it goes. Override what you need."""

    def notify(self, message: str) -> None:
        """Something that the user should know, such as why a file was passed over."""

    def finished(self, run: Run, unchanged: bool) -> None:
        """One submission has its verdict. If `unchanged`, the run is an earlier one."""

    def selected(self, jobs: Sequence[Job]) -> None:
        """What is about to be evaluated."""

    def started(self, device: DeviceInfo) -> None:
        """It is our turn on this machine's device."""

    def progress(self, submission: str, step: str) -> None:
        """A step has begun."""


Deliver = Callable[[int, Run], None]  # an order's place in the list, and its run
Judge = Callable[[Sequence[Order], Options, Listener, Deliver], None]
