"""A job on its way to a judge, and the slot that carries it there."""

import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from harness.core.model import DeviceInfo
from harness.judge.messages import AnyJob, Notice, Progress

POLL_S = 0.1


class Cancelled(Exception):
    """The caller no longer wants this job's answer."""


class JudgeLost(Exception):
    """A judge was lost through no fault of the job, which is retried. The message is for the last loss."""


class Observer(Protocol):
    """The part of a `Listener` that the engine talks to."""

    def notify(self, message: str) -> None: ...

    def started(self, devices: Sequence[DeviceInfo]) -> None: ...

    def progress(self, submission: str, step: str) -> None: ...


@dataclass(frozen=True)
class Finished:
    place: int
    answer: object  # an exception is raised in the caller


class Batch:
    """One caller's jobs, whose events it reads in its own thread."""

    def __init__(self, turn: int = 0) -> None:
        self.turn = turn  # a lower one goes first
        self.events: queue.SimpleQueue[Progress | Notice | Finished] = queue.SimpleQueue()
        self.to_judge: dict[int, int] = {}  # by job index: how many submissions still need a device
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def pause(self, seconds: float = 0.0) -> None:
        """Sleep, or raise Cancelled. Every wait for a batch calls this, so that it can be cancelled."""
        if self._cancelled.wait(seconds):
            raise Cancelled

    def notify(self, message: str) -> None:
        self.events.put(Notice(message))


@dataclass(eq=False)
class Ticket:
    job: AnyJob
    batch: Batch
    place: int
    losses: int = 0

    def finish(self, answer: object) -> None:
        self.batch.to_judge.pop(self.place, None)
        self.batch.events.put(Finished(self.place, answer))


class Slot(Protocol):
    """One device, which runs one job at a time."""

    def wait_until_ready(self, is_closed: Callable[[], bool]) -> None: ...

    def run(self, job: AnyJob, batch: Batch, more_to_come: bool) -> object:
        """`more_to_come` says that another job of the same task is in the queue."""

    def close(self) -> None: ...
