"""What an evaluation asks of a judge, here or on another machine, and what it hears back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from harness.model import DeviceInfo, Run
from harness.options import Options
from harness.submissions import Submission
from harness.tasks import Task


@dataclass(frozen=True)
class Order:
    """It holds every file's content, so a judge reads nothing of the caller's."""

    task: Task
    submission: Submission
    author: str
    earlier: tuple[Run, ...] = ()  # runs of this very source that stand if the judge's set-up is theirs


class Listener(Protocol):
    def notify(self, message: str) -> None: ...

    def started(self, device: DeviceInfo) -> None: ...

    def progress(self, submission: str, step: str) -> None: ...

    def finished(self, run: Run, unchanged: bool) -> None: ...


Deliver = Callable[[int, Run], None]  # an order's place in the list, and its run
Judge = Callable[[Sequence[Order], Options, Listener, Deliver], None]
