"""The process that workers are forked from.

It is started with a clean environment, imports torch once while the judge does the same, and never
starts CUDA or learns a seed. So a fresh worker costs a fork, and inherits no secret.
"""

import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from harness.core.errors import UsageError
from harness.sandbox.builds import BuildFolder
from harness.sandbox.environment import nursery_environment
from harness.sandbox.linux import die_with_parent

_MAX_ORDER_BYTES = 2**16
_MAX_FDS = 3


@dataclass(frozen=True)
class WorkerOrder:
    """Sent with the worker's file descriptors: lifeline, log and channel."""

    folder: BuildFolder
    device_identity: str
    command: tuple[str, ...] = ()  # to run in the worker's place; it must confine itself


class Nursery:
    def __init__(self, orders: socket.socket) -> None:
        self._orders = orders

    def spawn(self, order: WorkerOrder, fds: Sequence[int]) -> None:
        try:
            socket.send_fds(self._orders, [pickle.dumps(order)], fds)
        except OSError:
            raise cannot_start() from None


def cannot_start(cause: str = "the process that forks them has ended") -> UsageError:
    return UsageError(f"workers cannot start: {cause}\nRun `harness doctor` to check this machine")


@contextmanager
def start_nursery() -> Iterator[Nursery]:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    entry = "from harness.sandbox.nursery import main; main()"
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", entry],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            env=nursery_environment(),
            start_new_session=True,  # Ctrl-C is for the judge, which then ends the workers
        )
    try:
        yield Nursery(ours)
    finally:
        ours.close()
        process.kill()
        process.wait()


@contextmanager
def collection_paused() -> Iterator[None]:
    """For importing torch, a quarter of which would go to looking for garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def main() -> None:
    die_with_parent()
    with collection_paused():
        from harness.sandbox.keeper import keep_worker
        from harness.worker.startup import preload, preload_for_later

        gc.freeze()

    orders = socket.socket(fileno=sys.stdin.fileno())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers need no reaping
    while True:
        message, fds, _, _ = socket.recv_fds(orders, _MAX_ORDER_BYTES, _MAX_FDS)
        if not message:
            os._exit(0)
        order: WorkerOrder = pickle.loads(message)
        on_cpu = order.device_identity == "cpu"
        with collection_paused():
            preload(on_cpu)
        if os.fork() == 0:
            # Replacing standard input also closes the socket, so no worker can order another.
            os.dup2(os.open(os.devnull, os.O_RDONLY), orders.detach())
            keep_worker(order, *fds)
        for fd in fds:
            os.close(fd)
        preload_for_later(on_cpu)
