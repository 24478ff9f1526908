"""Stopping and resuming all that a worker has started, in its process group or not."""

import contextlib
import os
import time
from pathlib import Path

import psutil

STOP_WAIT_S = 1.0  # a process deep in a driver call stops when it comes out, before it runs any code
_AT_REST = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)


class ProcessTree:
    def __init__(self, keeper: int) -> None:
        self._keeper = psutil.Process(keeper)
        self._members: set[psutil.Process] = set()
        self._newest_pid = 0

    def pause(self) -> None:
        deadline = time.monotonic() + STOP_WAIT_S
        running = self._members
        while True:
            for process in running:
                with contextlib.suppress(psutil.Error):
                    process.suspend()
            for process in running:
                with contextlib.suppress(psutil.Error):
                    while process.status() not in _AT_REST and time.monotonic() < deadline:
                        os.sched_yield()
            if not (running := self._find_new_members()):
                return

    def resume(self) -> None:
        for process in self._members:
            with contextlib.suppress(psutil.Error):
                process.resume()

    def _find_new_members(self) -> set[psutil.Process]:
        # A search reads all of /proc. It is spared while no process has been created anywhere.
        newest_pid = int(Path("/proc/loadavg").read_bytes().split()[-1])
        if newest_pid and newest_pid == self._newest_pid:
            return set()
        self._newest_pid, known = newest_pid, self._members
        with contextlib.suppress(psutil.NoSuchProcess):
            self._members = set(self._keeper.children(recursive=True))
        return self._members - known
