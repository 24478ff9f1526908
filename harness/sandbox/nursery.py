"""A process that others are forked from, so that each costs a fork and not an import of torch.

It has a clean environment, never starts CUDA and never learns a seed, so its children inherit no secret. It
does not change once it is serving, and exits when the last socket to it closes, in whichever thread.
"""

import gc
import importlib
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from harness.core.errors import UsageError
from harness.sandbox.child import Child
from harness.sandbox.environment import nursery_environment
from harness.sandbox.keeper import Program, keep

_MAX_ORDER_BYTES = 2**16
_MAX_FDS = 8


class CannotStart(UsageError):
    """A fault of the machine, before any task's or submission's code has run."""

    def __str__(self) -> str:
        return f"workers cannot start: {self.args[0]}\nRun `harness doctor` to check this machine"


class Nursery:
    def __init__(self, orders: socket.socket) -> None:
        self.orders = orders
        self.has_failed = False

    def spawn(self, program: Program, log_fd: int, *fds: int) -> Child:
        """Fork a child that runs `program`, with `fds` as its last arguments. Output goes to `log_fd`."""
        lifeline, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        try:
            with theirs:
                socket.send_fds(self.orders, [pickle.dumps(program)], [theirs.fileno(), log_fd, *fds])
            return Child(lifeline)
        except (OSError, EOFError, psutil.Error):
            lifeline.close()
            self.has_failed = True
            raise CannotStart("the process that forks them has ended") from None


def start_nursery(*modules: str) -> tuple[Nursery, subprocess.Popen[bytes]]:
    """Returns at once, while the new process imports the modules."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import main; main()", *modules],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            env=nursery_environment(),
            start_new_session=True,  # Ctrl-C is for the caller, which then ends the rest
        )
    return Nursery(ours), process


@contextmanager
def preloading() -> Iterator[None]:
    """Exempt imports from the GC, which would take a quarter of torch's import and stall timed calls."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def serve(orders_fd: int) -> None:
    orders = socket.socket(fileno=orders_fd)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers need no reaping
    while True:
        message, fds, _, _ = socket.recv_fds(orders, _MAX_ORDER_BYTES, _MAX_FDS)
        if not message:
            os._exit(0)
        if os.fork() == 0:
            orders.close()  # so that no child can ask the nursery for more processes
            keep(pickle.loads(message), *fds)
        for fd in fds:
            os.close(fd)


def main() -> None:
    orders_fd = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with preloading():
        for module in sys.argv[1:]:
            importlib.import_module(module)
    serve(orders_fd)
