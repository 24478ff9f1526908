"""The one way to a judge: builds run side by side, then each job waits for a turn on a device."""

import itertools
import queue
import threading
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Protocol, cast

from harness.core.errors import UsageError
from harness.core.machine import Machine, check_device_option
from harness.core.model import Run
from harness.engine.local import LocalBackend
from harness.engine.local_slot import LocalSlot
from harness.engine.tickets import Batch, Cancelled, Finished, JudgeLost, Observer, Slot, Ticket
from harness.judge.messages import Answer, Job, Notice, Progress
from harness.judge.request import RunRequest
from harness.sandbox.nursery import Nursery
from harness.workspace.folder import Workspace

LEAST_WINDOW = 32  # how many of one caller's jobs may be in flight at once
MOST_LOSSES = 3
SILENCE_S = 10.0
CLOSED = "this evaluator is closed; make a new one"


class Backend(Protocol):
    builds_at_once: int

    def introduce(self, listener: Observer) -> None:
        """Wait until the back end is up, and tell the listener its devices."""

    def device_names(self) -> list[str]:
        """One name for each job that can be judged at once."""

    def new_slots(self, wanted: int) -> Sequence[Slot]:
        """Slots not handed out before, to bring the total towards `wanted`."""

    def local_slots(self) -> Sequence[LocalSlot]:
        """None on a cluster, where only a node can tell what is unchanged, and builds in its own turn."""

    def close(self) -> None:
        """Shut down. Calls that are waiting on the back end then fail."""


class Engine:
    """Safe to use from many threads. No process starts before `start` or the first job."""

    def __init__(
        self,
        device: str = "auto",
        ray: str | None = None,
        stays_warm: bool = False,
        workspace: Workspace | None = None,
    ) -> None:
        """The sandbox hides `workspace`, and the nearest workspace, from workers."""
        check_device_option(device, on_cluster=ray is not None)
        self.device, self._ray, self._stays_warm = device, ray, stays_warm
        self._workspace = workspace
        self._changed = threading.Condition()
        self._backend: Backend | None = None
        self._builders: ThreadPoolExecutor | None = None
        self._threads: list[threading.Thread] = []
        self._queue: list[Ticket] = []
        self._batches: set[Batch] = set()
        self._unanswered = 0
        self._closed = False
        self._fault: Exception | None = None  # what ended a device's thread

    def start(self, for_many: bool = False) -> Backend:
        with self._changed:
            if self._closed:
                raise UsageError(CLOSED)
            if self._backend is None:
                if self._ray is None:
                    self._backend = LocalBackend(
                        self.device, self._stays_warm, for_many, workspace=self._workspace
                    )
                else:
                    from harness.engine.cluster import RayBackend

                    self._backend = RayBackend(self._ray, self.device)
                self._builders = ThreadPoolExecutor(self._backend.builds_at_once, "harness-build")
            return self._backend

    def machine(self, device_option: str | None = None) -> Machine | None:
        """None for a cluster, whose nodes are not known ahead."""
        backend = self.start()
        return backend.survey(device_option or self.device) if isinstance(backend, LocalBackend) else None

    def this_machine(self) -> tuple[Nursery, Machine]:
        """For a caller that starts a process of its own."""
        if not isinstance(backend := self.start(), LocalBackend):
            raise UsageError(
                "inspect, profile and sanitize run on this machine; use an evaluator without `ray`"
            )
        return backend.root_nursery(), backend.survey(self.device)

    def standing_run(self, request: RunRequest) -> Run | None:
        """A stored run that can be reused for the request. None on a cluster, where only a node can tell."""
        slots = self.start().local_slots() if request.earlier else []
        return next(filter(None, (slot.setup.standing_run(request) for slot in slots)), None)

    def run(
        self, jobs: Iterable[Job[Answer]], listener: Observer, turn: int = 0
    ) -> Generator[tuple[int, Answer], None, None]:
        """Yield (index, answer) as each job finishes. `jobs` is read lazily."""
        batch, jobs = Batch(turn), iter(jobs)
        if not (ahead := list(itertools.islice(jobs, 2))):
            return
        backend, unanswered = self.start(for_many=len(ahead) > 1), 0
        numbered = enumerate(itertools.chain(ahead, jobs))
        try:
            with self._changed:
                self._batches.add(batch)
            backend.introduce(listener)
            while True:
                window = max(LEAST_WINDOW, 2 * (backend.builds_at_once + len(self._threads)))
                for place, job in itertools.islice(numbered, max(window - unanswered, 0)):
                    self._submit(backend, Ticket(job, batch, place), alone=len(ahead) == 1)
                    unanswered += 1
                if not unanswered:
                    return
                finished = _hear(batch, listener, unanswered)
                unanswered -= 1
                with self._changed:
                    self._unanswered -= 1
                if isinstance(finished.answer, Exception):
                    raise UsageError(CLOSED) if self._closed else finished.answer
                yield finished.place, cast(Answer, finished.answer)
        finally:
            batch.cancel()
            with self._changed:
                self._batches.discard(batch)
                self._queue[:] = [ticket for ticket in self._queue if ticket.batch is not batch]
                self._unanswered -= unanswered

    def close(self) -> None:
        """Returns when all of the engine's processes are gone."""
        with self._changed:
            self._closed = True
            for batch in self._batches:
                batch.cancel()
                batch.events.put(Finished(0, Cancelled()))
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
        if self._backend and self._builders:
            self._backend.close()
            self._builders.shutdown(cancel_futures=True)

    def _due_to_build(self, backend: Backend, ticket: Ticket, alone: bool) -> list[RunRequest]:
        """For the first device. Cards of another model build in their own turn."""
        if not (slots := backend.local_slots()):
            return []
        ticket.batch.to_judge[ticket.place] = len(requests := slots[0].will_run(ticket.job))
        with self._changed:
            backlog = sum(sum(batch.to_judge.copy().values()) for batch in self._batches)
        if alone and backlog == 1:  # a lone job gains nothing from a prebuild, which imports it twice
            return []
        return [request for request in requests if slots[0].builder.needs_building(request, backlog)]

    def _submit(self, backend: Backend, ticket: Ticket, alone: bool) -> None:
        ahead = self._due_to_build(backend, ticket, alone)
        with self._changed:
            if self._closed or self._builders is None:
                raise UsageError(CLOSED)
            if self._fault:
                raise self._fault
            self._unanswered += 1
            for slot in backend.new_slots(self._unanswered):
                self._threads.append(threading.Thread(target=self._serve, args=[slot], daemon=True))
                self._threads[-1].start()
            if ahead:
                self._builders.submit(self._build, backend, ticket, ahead)
            else:
                self._enqueue(ticket)

    def _build(self, backend: Backend, ticket: Ticket, requests: list[RunRequest]) -> None:
        try:
            with suppress(UsageError, OSError):  # the job will hit the same error when it runs, and report it
                backend.local_slots()[0].builder.build(requests, ticket.batch)
            self._enqueue(ticket)
        except Exception as error:
            ticket.finish(error)

    def _enqueue(self, ticket: Ticket) -> None:
        with self._changed:
            self._queue.append(ticket)
            self._changed.notify()

    def _serve(self, slot: Slot) -> None:
        ticket = None
        try:
            while True:
                slot.wait_until_ready(lambda: self._closed)
                with self._changed:
                    self._changed.wait_for(lambda: self._queue or self._closed)
                    if self._closed:
                        return
                    self._queue.remove(ticket := _next_ticket(self._queue, ticket))
                    more_to_come = any(_share_a_judge(ticket, other) for other in self._queue)
                self._run(slot, ticket, more_to_come)
        except Exception as error:  # a bug of ours, for which the callers would else wait for ever
            with self._changed:
                self._fault = error
                for batch in self._batches:
                    batch.events.put(Finished(0, error))
        finally:
            slot.close()

    def _run(self, slot: Slot, ticket: Ticket, more_to_come: bool) -> None:
        try:
            ticket.batch.pause()
            ticket.finish(slot.run(ticket.job, ticket.batch, more_to_come))
        except JudgeLost as lost:
            ticket.losses += 1
            if ticket.losses > MOST_LOSSES:
                ticket.finish(UsageError(str(lost)))
            else:
                self._enqueue(ticket)
        except Exception as error:
            ticket.finish(error)


def _share_a_task(one: Ticket, other: Ticket) -> bool:
    return one.job.task.public_version == other.job.task.public_version


def _share_a_judge(one: Ticket, other: Ticket) -> bool:
    return _share_a_task(one, other) or one.job.task.may_share_a_judge_with(other.job.task)


def _next_ticket(waiting: list[Ticket], last: Ticket | None) -> Ticket:
    """Lowest `turn` first, then by arrival. Within a batch, prefer the last task, to reuse its judge."""
    first = min(waiting, key=lambda ticket: ticket.batch.turn)
    own = (ticket for ticket in waiting if ticket.batch is first.batch)
    return next((ticket for ticket in own if last and _share_a_task(ticket, last)), first)


def _hear(batch: Batch, listener: Observer, unanswered: int) -> Finished:
    latest = Progress("", f"{unanswered:,} left")
    while True:
        try:
            event = batch.events.get(timeout=SILENCE_S)
        except queue.Empty:
            event = latest
        match event:
            case Finished():
                return event
            case Notice():
                listener.notify(event.message)
            case Progress():
                latest = event
                listener.progress(event.submission, event.step)
