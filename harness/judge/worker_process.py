"""One worker as the judge sees it: stopped except in its turn, and held to its time limits."""

import contextlib
import os
import signal
import socket
import time
from collections.abc import Iterator
from typing import Any, TypeVar

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.core.sources import origins_in
from harness.core.tracebacks import Place, describe_exit, locate_in_dump
from harness.judge.channel import LONG_WAIT_S, BadReply, Channel
from harness.judge.request import Limits, Options, RunRequest
from harness.sandbox.builds import BuildFolder
from harness.sandbox.confinement import Sandbox
from harness.sandbox.nursery import CannotStart, Nursery
from harness.sandbox.process_tree import ProcessTree
from harness.sandbox.quota import Quota
from harness.submission.requirements import BuildTarget
from harness.worker.protocol import Command, Done, Failed, Reading, Request, Returned, Used

Expected = TypeVar("Expected", Done, Returned, Reading, Used)

START_LIMITS = Limits(60.0, 60.0)  # used until a submission is loaded


class WorkerProcess:
    was_cut_short = False  # the judge ended the worker, perhaps in the middle of a build
    was_killed = False  # by a SIGKILL that was not ours
    gave_its_verdict = ran_out_of_gpu_memory = False
    build_s = 0.0
    memory_fd = -1

    def __init__(
        self,
        nursery: Nursery,
        sandbox: Sandbox,
        device_identity: str,
        folder: BuildFolder,
        command: Command | None = None,
    ) -> None:
        """An identity of "" hides every GPU. A command runs in the worker's place."""
        self.folder = folder
        self._origin, self._origins = "the worker", dict[str, str]()
        self._limits = self._tasks_limits = START_LIMITS
        self._run_left_s = START_LIMITS.run_s
        self._deadline = 0.0
        self._quota: Quota | None = None
        program = sandbox.program("harness.worker.startup:run_worker", folder, device_identity)
        if command:
            program = sandbox.program("harness.worker.startup:run_command", folder, device_identity, command)
        self._line, their_line = socket.socketpair()
        with their_line, folder.log.open("wb") as log:
            self._child = nursery.spawn(program, log.fileno(), their_line.fileno())
        self._tree = ProcessTree(self._child)
        self._channel = Channel(self._line, self._child.lifeline, self._hold_to_quota)

    def assign(self, request: RunRequest, limits: Limits) -> None:
        """From now on, what goes wrong is this submission's doing."""
        submission = request.submission
        self._origin = submission.origin
        self._origins = origins_in(self.folder.submission, submission.sources)
        self._limits, self._run_left_s = limits, limits.run_s
        self._quota = Quota(request.options.sandbox, self._tree, self.folder)
        self._tasks_limits = Options(request.options.mode).limits(request.task)

    def load(self, request: RunRequest, target: BuildTarget) -> None:
        self.assign(request, request.limits)
        try:
            self.ask(request.load_order(self.folder, target), Done, building=True)
        except Failure as failure:
            raise failure.adding(stage="build") from None

    @property
    def is_running(self) -> bool:
        return not self._child.has_ended()

    @property
    def short_of_time(self) -> bool:
        return self._run_left_s < self._limits.run_s / 2

    @property
    def wakings(self) -> int:
        """How often the worker was found to have run between two turns."""
        return self._tree.wakings

    def wait_until_ready(self) -> None:
        if self.memory_fd < 0:
            with self.starting(), self.turn(building=True):
                self.memory_fd = self._channel.receive_fd(self._deadline)
            self.build_s = 0.0

    @contextlib.contextmanager
    def starting(self) -> Iterator[None]:
        """Turn a Failure into CannotStart: no submission is loaded yet, so none can be at fault."""
        try:
            yield
        except Failure as failure:
            self.close()
            last_words = "".join(self.folder.read_log().strip().splitlines()[-1:])
            raise CannotStart(f"{last_words or failure} (see {self.folder.log})") from None

    @contextlib.contextmanager
    def turn(self, building: bool = False) -> Iterator[None]:
        started = time.monotonic()
        self._deadline = started + (self._limits.build_s if building else self._run_left_s)
        self._tree.resume()
        try:
            yield
        except TimeoutError:
            raise self._timed_out(building) from None
        except EOFError:
            raise self._crashed() from None
        except BadReply as error:
            raise Failure(
                Verdict.REJECTED,
                f"{self._origin}: the worker's message to the judge is not valid ({error}); "
                "leave the harness's code and file descriptors alone",
            ) from None
        self._tree.pause()
        if building:
            self.build_s += time.monotonic() - started
        else:
            self._run_left_s -= time.monotonic() - started

    def send(self, request: Request, *fds: int) -> None:
        self._channel.send(request, list(fds), self._deadline)

    def receive(self, kind: type[Expected], eagerly_s: float = 0.0) -> Expected:
        return self._receive(kind, self._deadline, eagerly_s)

    def receive_within(self, kind: type[Expected], seconds: float, eagerly_s: float = 0.0) -> Expected | None:
        try:
            return self._receive(kind, min(self._deadline, time.monotonic() + seconds), eagerly_s)
        except TimeoutError:
            if time.monotonic() >= self._deadline:
                raise
            return None

    def _receive(self, kind: type[Expected], deadline: float, eagerly_s: float = 0.0) -> Expected:
        reply = self._channel.receive(deadline, eagerly_s)
        if isinstance(reply, Failed):
            self.gave_its_verdict, self.ran_out_of_gpu_memory = True, reply.out_of_gpu_memory
            raise Failure(
                reply.verdict, reply.message, file=reply.file, line=reply.line, diagnostics=reply.diagnostics
            )
        if not isinstance(reply, kind):
            raise BadReply(f"expected {kind.__name__}, got {type(reply).__name__}")
        return reply

    def ask(
        self,
        request: Request,
        kind: type[Expected],
        *fds: int,
        building: bool = False,
        eagerly_s: float = 0.0,
    ) -> Expected:
        with self.turn(building):
            self.send(request, *fds)
            reply = self.receive(kind, eagerly_s)
        self._hold_to_quota()
        return reply

    def wait(self) -> None:
        """For a worker that is a command, which must end with status 0."""
        with self.turn():
            while not self._child.has_ended(LONG_WAIT_S):
                if time.monotonic() > self._deadline:
                    raise TimeoutError
                self._hold_to_quota()
            if self._child.exit_code() != 0:
                raise EOFError

    def kill(self) -> None:
        """Returns when none of the worker's processes can run, and its log is complete."""
        self._child.kill()

    def close(self) -> None:
        """Returns when all of the worker's processes are gone."""
        self._child.close()
        self._line.close()
        if self.memory_fd >= 0:
            os.close(self.memory_fd)
            self.memory_fd = -1

    def _hold_to_quota(self) -> None:
        if self._quota and (problem := self._quota.exceeded()):
            raise self._cut_short(Verdict.RUNTIME_ERROR, problem)

    def _timed_out(self, building: bool) -> Failure:
        self._child.ask_for_stack()
        if building:
            problem = (
                f"still running after {self._limits.build_s:g} s, the limit for its import and for "
                "each shape's first call; look for an endless loop, or raise --build-timeout"
            )
        else:
            problem = (
                f"still running after {self._limits.run_s:g} s in all; "
                "look for an endless loop, or raise --timeout"
            )
        ours, tasks = self._limits, self._tasks_limits
        stricter = ours.build_s < tasks.build_s if building else ours.run_s < tasks.run_s
        return self._cut_short(Verdict.TIMEOUT, problem, stricter_limit=stricter)

    def _crashed(self) -> Failure:
        code = self._child.exit_code()
        self.was_killed = code == -signal.SIGKILL or (code is None and not self.is_running)
        ending = "closed its line to the judge" if code is None else describe_exit(code)
        return self._cut_short(Verdict.RUNTIME_ERROR, f"the process {ending}")

    def _cut_short(self, verdict: Verdict, problem: str, **facts: Any) -> Failure:
        """End the worker, and find the user's line in the stack that faulthandler logged."""
        self.was_cut_short = True
        self.close()
        place = locate_in_dump(self.folder.read_log(), self._origins) or Place(self._origin)
        return Failure(verdict, f"{place}: {problem}", **place._asdict(), **facts)
