"""One worker as the judge sees it: stopped except in its turn, and held to its time limits."""

import contextlib
import os
import re
import signal
import socket
import time
from collections.abc import Iterator
from typing import TypeVar

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.judge.channel import BadReply, Channel
from harness.judge.options import Limits
from harness.sandbox.builds import BuildFolder
from harness.sandbox.keeper import EXIT_CODE, PIDS
from harness.sandbox.nursery import Nursery, WorkerOrder, cannot_start
from harness.sandbox.process_tree import ProcessTree
from harness.submission.files import Submission
from harness.worker.protocol import SHOW_STACK_SIGNAL, Done, Failed, Reading, Request, Returned

Expected = TypeVar("Expected", Done, Returned, Reading)

START_S = 60.0  # before the submission is loaded, its limits do not apply
SHOW_STACK_WAIT_S = 0.1
EXIT_WAIT_S = 10.0  # for the driver to take a large context down
_FRAME = re.compile(r'^  File ".*/work/submission/(.+)", line (\d+) in ', re.MULTILINE)
_SIGNAL_CAUSES = {signal.SIGKILL: "; the machine may have run out of memory"}


class WorkerProcess:
    def __init__(
        self,
        nursery: Nursery,
        device_identity: str,
        folder: BuildFolder,
        submission: Submission,
        command: tuple[str, ...] = (),
    ) -> None:
        self._folder = folder
        self._submission = submission
        self.impose(Limits(START_S, START_S))
        self.was_cut_short = False  # it may have left a build half done
        self.build_s = 0.0
        self._deadline = 0.0
        self.memory_fd = -1
        self._line, their_line = socket.socketpair()
        self._lifeline, their_lifeline = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with their_line, their_lifeline, folder.log.open("wb") as log:
            fds = [their_lifeline.fileno(), log.fileno(), their_line.fileno()]
            nursery.spawn(WorkerOrder(folder, device_identity, command), fds)
        try:
            keeper, self._pid = PIDS.unpack(self._lifeline.recv(PIDS.size) or b"")
        except Exception:
            raise cannot_start() from None
        self._tree = ProcessTree(keeper, self._pid)
        self._channel = Channel(self._line, self._lifeline)

    def impose(self, limits: Limits) -> None:
        self._limits = limits
        self._run_left_s = limits.run_s

    @property
    def short_of_time(self) -> bool:
        return self._run_left_s < self._limits.run_s / 2

    @property
    def wakings(self) -> int:
        """How often it was found to have run between two turns."""
        return self._tree.wakings

    def wait_until_ready(self) -> None:
        with self.turn(building=True):
            self.memory_fd = self._channel.receive_fd(self._deadline)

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
                f"{self._submission.origin}: the worker's message to the judge is not valid ({error}); "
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

    def receive_within(self, kind: type[Expected], seconds: float) -> Expected | None:
        try:
            return self._receive(kind, min(self._deadline, time.monotonic() + seconds))
        except TimeoutError:
            if time.monotonic() >= self._deadline:
                raise
            return None

    def _receive(self, kind: type[Expected], deadline: float, eagerly_s: float = 0.0) -> Expected:
        reply = self._channel.receive(deadline, eagerly_s)
        if isinstance(reply, Failed):
            raise Failure(reply.verdict, reply.message)
        if not isinstance(reply, kind):
            raise BadReply(f"expected {kind.__name__}, got {type(reply).__name__}")
        return reply

    def ask(self, request: Request, kind: type[Expected], *fds: int, building: bool = False) -> Expected:
        with self.turn(building):
            self.send(request, *fds)
            return self.receive(kind)

    def wait(self) -> None:
        """For a worker that is a command, which must end with status 0."""
        with self.turn():
            self._lifeline.settimeout(self._run_left_s)
            if self._lifeline.recv(EXIT_CODE.size, socket.MSG_PEEK) != EXIT_CODE.pack(0):
                raise EOFError

    def close(self) -> None:
        """Returns when the worker and all that it started are gone, and its log is whole."""
        with contextlib.suppress(OSError):
            self._lifeline.settimeout(EXIT_WAIT_S)
            self._lifeline.shutdown(socket.SHUT_WR)
            while self._lifeline.recv(EXIT_CODE.size):
                pass
        self._lifeline.close()
        self._line.close()
        if self.memory_fd >= 0:
            os.close(self.memory_fd)
            self.memory_fd = -1

    def _timed_out(self, building: bool) -> Failure:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._pid, SHOW_STACK_SIGNAL)
        time.sleep(SHOW_STACK_WAIT_S)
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
        return Failure(Verdict.TIMEOUT, f"{self._last_place()}: {problem}")

    def _crashed(self) -> Failure:
        self._lifeline.settimeout(EXIT_WAIT_S)
        ending = "closed its line to the judge"
        with contextlib.suppress(OSError):
            if message := self._lifeline.recv(EXIT_CODE.size):
                (code,) = EXIT_CODE.unpack(message)
                ending = f"exited with status {code} instead of returning"
                if code < 0:
                    ending = (
                        f"ended on signal {-code} ({signal.strsignal(-code)}){_SIGNAL_CAUSES.get(-code, '')}"
                    )
        return Failure(Verdict.RUNTIME_ERROR, f"{self._last_place()}: the process {ending}")

    def _last_place(self) -> str:
        """End the worker, and find the user's line in the stack that faulthandler logged."""
        self.was_cut_short = True
        self.close()
        stack = self._folder.log.read_text(errors="replace").rpartition("Current thread 0x")[2]
        origins = {source.name: source.origin for source in self._submission.sources}
        frame = _FRAME.search(stack.partition("\n\n")[0])
        return f"{origins[frame[1]]}:{frame[2]}" if frame and frame[1] in origins else self._submission.origin
