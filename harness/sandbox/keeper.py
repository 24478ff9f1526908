"""The parent of each process that a nursery forks. It runs no task's or submission's code.

It adopts its child's orphans, caps the log's size, and kills all its descendants when the lifeline closes.
The lifeline is a socket to the process that asked for the child, so it closes even on `kill -9`.
"""

import contextlib
import os
import pkgutil
import select
import signal
import socket
import struct
import traceback
from typing import NamedTuple, NoReturn

import psutil

from harness.sandbox.linux import adopt_orphans, die_with_parent
from harness.sandbox.namespaces import set_children_apart

PIDS = struct.Struct("=iii")  # first lifeline message: PIDs of keeper, child, and its namespace's init
EXIT_CODE = struct.Struct("=i")  # second message: the child's exit code
LOG_IS_WHOLE = b"."  # last message
LOG_END_BYTES = 256 * 2**10  # kept from each end of the output
POLL_S = 0.02


class Program(NamedTuple):
    """A function to run in a forked process. Given by name, so that the caller need not import torch."""

    function: str  # as module:name
    arguments: tuple[object, ...] = ()
    apart: bool = False  # in a PID namespace of its own


class CappedLog:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._head_room = LOG_END_BYTES
        self._tail = b""
        self._after_head = 0

    def add(self, chunk: bytes) -> None:
        head, rest = chunk[: self._head_room], chunk[self._head_room :]
        self._head_room -= len(head)
        self._write(head)
        self._after_head += len(rest)
        self._tail = (self._tail + rest)[-LOG_END_BYTES:]

    def finish(self) -> None:
        if dropped := self._after_head - len(self._tail):
            self._write(f"\n[{dropped:,} bytes left out]\n".encode())
        self._write(self._tail)

    def _write(self, content: bytes) -> None:
        with contextlib.suppress(OSError):  # a full disk may lose the log, but must not stop the clean-up
            os.write(self._fd, content)


def keep(program: Program, lifeline_fd: int, log_fd: int, *child_fds: int) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        adopt_orphans()
        first = set_children_apart() if program.apart else None
        output, output_for_child = os.pipe()
        child = os.fork()
        if child == 0:
            die_with_parent()
            os.setsid()
            if first and first.stdin:
                first.stdin.close()
            for fd in (1, 2):
                os.dup2(output_for_child, fd)
            for fd in (lifeline_fd, log_fd, output, output_for_child):
                os.close(fd)
            pkgutil.resolve_name(program.function)(*program.arguments, *child_fds)
        else:
            for fd in child_fds:
                os.close(fd)
            _watch(
                child, first.pid if first else 0, socket.socket(fileno=lifeline_fd), output, CappedLog(log_fd)
            )
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _watch(child: int, first: int, lifeline: socket.socket, output: int, log: CappedLog) -> None:
    try:
        lifeline.send(PIDS.pack(os.getpid(), child, first))
        while lifeline.fileno() not in (
            ready := select.select([lifeline.fileno(), output], [], [], POLL_S)[0]
        ):
            if ready:
                log.add(os.read(output, LOG_END_BYTES))
            for pid, status in _reap():
                if pid == child:
                    lifeline.send(EXIT_CODE.pack(os.waitstatus_to_exitcode(status)))
    except ConnectionError:
        pass  # the process that asked for the child is gone
    finally:
        _kill_descendants()
        if select.select([output], [], [], 0)[0]:
            log.add(os.read(output, LOG_END_BYTES))  # one read empties the pipe, which holds less than this
        log.finish()
        with contextlib.suppress(ConnectionError):
            lifeline.send(LOG_IS_WHOLE)
        _outlive_descendants()


def _reap() -> list[tuple[int, int]]:
    ended = []
    with contextlib.suppress(ChildProcessError):
        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            ended.append(reaped)
    return ended


def _kill_descendants() -> None:
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _outlive_descendants() -> None:
    """Kill and reap until no child is left. A process forked meanwhile is adopted and killed next."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if not _reap():
                _kill_descendants()
                os.waitpid(-1, 0)
