"""This machine's nurseries: one that imports torch and forks judges, and its children that fork the rest."""

import os
import socket
import threading
from multiprocessing.connection import Connection

from harness.core.driver import has_card
from harness.core.errors import UsageError
from harness.core.machine import Machine
from harness.core.toolchain import check_libraries
from harness.sandbox.child import Child
from harness.sandbox.keeper import Program
from harness.sandbox.nursery import CannotStart, Nursery, start_nursery

STDERR = 2
PRELOADED = ("harness.judge.server", "harness.worker.startup")


class Nurseries:
    """A nursery that has died is restarted when it is next needed."""

    def __init__(self, preloads_triton: bool = False) -> None:
        check_libraries()
        self._preloads_triton = preloads_triton
        self._lock = threading.RLock()
        self._closed = False
        self._root, self._process = start_nursery(*PRELOADED)
        self._children: dict[Program, tuple[Nursery, Child]] = {}

    def root(self) -> Nursery:
        with self._lock:
            if self._closed:
                raise CannotStart("the evaluator is closed")
            if self._root.has_failed or self._process.poll() is not None:
                self._close_root()
                self._root, self._process = start_nursery(*PRELOADED)
            return self._root

    def for_workers(self, on_cpu: bool) -> Nursery:
        return self._child(Program("harness.worker.startup:serve_workers", (on_cpu, self._preloads_triton)))

    def for_rehearsals(self) -> Nursery:
        return self._child(Program("harness.engine.rehearsal:serve_rehearsals"))

    def survey(self, device_option: str) -> Machine:
        ours, theirs = socket.socketpair()
        with Connection(ours.detach()) as channel:
            with theirs:
                child = self.root().spawn(Program("harness.devices.survey:answer"), STDERR, theirs.fileno())
            try:
                channel.send((device_option, dict(os.environ)))
                if device_option != "cpu" and not self._children and has_card():
                    self.for_workers(on_cpu=False)  # it loads while the survey starts CUDA
                answer: Machine | UsageError = channel.recv()
            except (EOFError, ConnectionError):
                raise CannotStart("looking for devices ended its process") from None
            finally:
                child.lifeline.close()  # the survey has no CUDA context to tear down, so do not wait
        if isinstance(answer, UsageError):
            raise answer
        return answer

    def close(self) -> None:
        self._closed = True
        self._process.kill()  # first, since a thread may be waiting for it with the lock held
        with self._lock:
            for program in list(self._children):
                self._close_child(program)
            self._close_root()

    def _child(self, program: Program) -> Nursery:
        with self._lock:
            if program in self._children and self._children[program][1].has_ended():
                self._close_child(program)
            if program not in self._children:
                ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    self._children[program] = (
                        Nursery(ours),
                        self.root().spawn(program, STDERR, theirs.fileno()),
                    )
            return self._children[program][0]

    def _close_root(self) -> None:
        self._root.orders.close()
        self._process.kill()
        self._process.wait()

    def _close_child(self, program: Program) -> None:
        nursery, child = self._children.pop(program)
        nursery.orders.close()
        child.close()
