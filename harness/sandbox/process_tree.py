"""Stopping and resuming a worker and all its descendants, even those outside its process group.

A stopped process can be woken, say by a timer that it set to send SIGCONT. Not every way can be blocked, so
waking is detected instead: a process that stayed stopped has used no CPU time.
"""

import contextlib
import os
import signal
import time
from collections.abc import Iterable
from pathlib import Path

import psutil

from harness.sandbox.child import Child
from harness.sandbox.linux import cpu_time_ns

STOP_WAIT_S = 1.0  # a process inside a driver call stops only on return, but before it runs any code
LEAVE_CORE_S = 30e-6  # a thread shows as stopped just before its processor time is brought up to date
FEW_NEW_PROCESSES = 100
_AT_REST = b"TtZX"  # stopped, traced or ended


class ProcessTree:
    def __init__(self, child: Child) -> None:
        self._keeper, self._worker = child.keeper, child.pid
        self._reaper = child.reaper  # the PID namespace's init is the harness's, so it is never stopped
        self._others: set[psutil.Process] = set()
        self._newest_pid = 0
        self._cpu_times: dict[int, int | None] = {}
        self.wakings = 0

    def pause(self) -> None:
        deadline = time.monotonic() + STOP_WAIT_S
        self._signal(signal.SIGSTOP)
        while True:
            pids = [self._worker, *(process.pid for process in self._others)]
            while not all(map(_is_at_rest, pids)) and time.monotonic() < deadline:
                os.sched_yield()
                self._signal(signal.SIGSTOP)  # again, since a SIGCONT cancels a pending SIGSTOP
            settled = time.perf_counter() + LEAVE_CORE_S
            while time.perf_counter() < settled:
                pass
            self._cpu_times = _cpu_times(pids)  # read before the search, so that no fork goes unnoticed
            if not self._found_new_members():
                return
            self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        # Check the state as well as the CPU time, which lags for a thread that is still running.
        paused = self._cpu_times
        self.wakings += not all(map(_is_at_rest, paused)) or _cpu_times(paused) != paused
        self._signal(signal.SIGCONT)

    def members(self) -> list[int]:
        self._found_new_members()
        return [self._worker, *(process.pid for process in self._others)]

    def _signal(self, number: int) -> None:
        # psutil guards against PID reuse. The worker needs no guard: its exit would have been noticed.
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._worker, number)
        for process in self._others:
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)

    def _found_new_members(self) -> bool:
        # Listing descendants reads all of /proc, so skip that unless a new PID may belong to this tree.
        newest_pid = int(_read("/proc/loadavg").split()[-1])
        started, known = range(self._newest_pid + 1, newest_pid + 1), self._others
        self._newest_pid = newest_pid
        if newest_pid and 0 <= started.stop - started.start <= FEW_NEW_PROCESSES:
            family = {self._keeper.pid, self._reaper, self._worker, *(process.pid for process in known)}
            if family.isdisjoint(map(_parent_of, started)):
                return False
        with contextlib.suppress(psutil.NoSuchProcess):
            descendants = self._keeper.children(recursive=True)
            self._others = {each for each in descendants if each.pid not in (self._worker, self._reaper)}
        return bool(self._others - known)


def _cpu_times(pids: Iterable[int]) -> dict[int, int | None]:
    return {pid: cpu_time_ns(pid) for pid in pids}


def _is_at_rest(pid: int) -> bool:
    try:
        threads = os.listdir(f"/proc/{pid}/task")  # noqa: PTH208  # this is inside a timed window
        return all(_status_fields(f"/proc/{pid}/task/{tid}/stat")[0] in _AT_REST for tid in threads)
    except (OSError, IndexError):  # the process, or one of its threads, has exited
        return not Path(f"/proc/{pid}").exists()


def _parent_of(pid: int) -> int | None:
    try:
        return int(_status_fields(f"/proc/{pid}/stat")[1])
    except (OSError, IndexError):
        return None


def _status_fields(path: str) -> list[bytes]:
    """Split a /proc stat file into the state, the parent's PID, and the rest."""
    return _read(path).rpartition(b") ")[2].split(maxsplit=2)


def _read(path: str) -> bytes:
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.read(fd, 4096)
    finally:
        os.close(fd)
