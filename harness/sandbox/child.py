"""A handle on a process that a nursery forked. Its keeper reports its exit, and kills it on request."""

import contextlib
import os
import select
import signal
import socket
import time

import psutil

from harness.sandbox.keeper import EXIT_CODE, LOG_IS_WHOLE, PIDS

SHOW_STACK_SIGNAL = signal.SIGUSR1  # a judge or a worker answers it by writing its stack to a file
SHOW_STACK_WAIT_S = 0.1
EXIT_WAIT_S = 10.0  # time for the driver to destroy a large CUDA context


class Child:
    def __init__(self, lifeline: socket.socket) -> None:
        self.lifeline = lifeline  # readable once the process has ended
        if not (first := lifeline.recv(PIDS.size)):
            raise EOFError
        keeper, self.pid, self.reaper = PIDS.unpack(first)
        self.keeper = psutil.Process(keeper)

    def has_ended(self, within_s: float = 0.0) -> bool:
        ending = select.poll()
        ending.register(self.lifeline, select.POLLIN)
        return bool(ending.poll(1000 * within_s))

    def exit_code(self, within_s: float = EXIT_WAIT_S) -> int | None:
        """Negative for a signal. None if the process is still running, or its keeper was killed."""
        with contextlib.suppress(OSError):
            if self.has_ended(within_s) and (message := self.lifeline.recv(EXIT_CODE.size, socket.MSG_PEEK)):
                return int(EXIT_CODE.unpack(message)[0])
        return None

    def ask_for_stack(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, SHOW_STACK_SIGNAL)
        time.sleep(SHOW_STACK_WAIT_S)

    def kill(self) -> None:
        """Return once the process and its descendants have been sent SIGKILL and the log is complete."""
        self._end(LOG_IS_WHOLE)

    def close(self) -> None:
        """Kill the process and its descendants, and wait until they have exited."""
        if self.lifeline.fileno() < 0:
            return
        self._end(b"")
        self.lifeline.close()
        with contextlib.suppress(psutil.Error):  # the keeper closes the lifeline just before it exits
            deadline = time.monotonic() + EXIT_WAIT_S
            while self.keeper.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.001)

    def _end(self, awaited: bytes) -> None:
        with contextlib.suppress(OSError):
            self.lifeline.settimeout(EXIT_WAIT_S)
            self.lifeline.shutdown(socket.SHUT_WR)
            while self.lifeline.recv(EXIT_CODE.size) not in (awaited, b""):
                pass
