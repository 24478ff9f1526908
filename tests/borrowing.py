"""For a test's command: ways to skip the import of torch, by using nurseries that the tests share."""

import os
import socket
import sys
from types import SimpleNamespace

from harness.engine import nurseries
from harness.sandbox import nursery
from harness.sandbox.environment import nursery_environment
from harness.sandbox.keeper import Program


def borrow(root_fd, _workers_fd):
    """Use the shared nursery as it is, with its environment."""
    lasting = SimpleNamespace(poll=lambda: None, kill=int, wait=int)
    nurseries.start_nursery = lambda *_: (_at(root_fd), lasting)


def borrow_both(root_fd, workers_fd):
    """Use the CPU workers' nursery too. The command may then end a moment before its last worker does."""
    borrow(root_fd, workers_fd)
    stock, workers = nurseries.Nurseries.for_workers, _at(workers_fd)
    nurseries.Nurseries.for_workers = lambda self, on_cpu: workers if on_cpu else stock(self, on_cpu)


def copy(root_fd, _workers_fd):
    """Use a fork of the shared nursery, with the environment that a new one would get."""

    def start_nursery(*_modules):
        own, child = child_nursery(_at(root_fd), Program(f"{__name__}:serve_with", (nursery_environment(),)))
        return own, SimpleNamespace(poll=lambda: child.exit_code(0), kill=int, wait=child.close)

    nurseries.start_nursery = start_nursery


def child_nursery(parent, program):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        return nursery.Nursery(ours), parent.spawn(program, nurseries.STDERR, theirs.fileno())


def serve_with(environment, orders_fd):
    take_on(environment)
    nursery.serve(orders_fd)


def take_on(environment):
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = environment["PYTHONPATH"].split(os.pathsep)


def _at(fd):
    return nursery.Nursery(socket.socket(fileno=os.dup(fd)))
