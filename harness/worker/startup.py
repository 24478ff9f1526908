"""From a fork of a nursery to a confined process that serves the judge."""

import contextlib
import faulthandler
import multiprocessing.context
import os
import resource
import socket
import sys
import tempfile
from pathlib import Path

from harness.devices.base import Timer
from harness.devices.cpu_clock import CpuTimer
from harness.devices.cuda_timer import CudaTimer
from harness.sandbox import nursery
from harness.sandbox.builds import BuildFolder
from harness.sandbox.child import SHOW_STACK_SIGNAL
from harness.sandbox.confinement import Sandbox
from harness.worker import without_gpu
from harness.worker.compilers.failures import AHEAD_SETTING
from harness.worker.loading import move_into
from harness.worker.protocol import Command
from harness.worker.serve import Server

BUILD_NICENESS = 19  # a build must not take the core of a worker that is being timed


def serve_workers(on_cpu: bool, for_triton: bool, orders_fd: int) -> None:
    """A nursery for one kind of device. It loads what each of its workers would, and does not start CUDA."""
    with nursery.preloading():
        import setuptools.command.build_ext  # noqa: F401  # for load_inline, whose own module starts CUDA

        if on_cpu:
            without_gpu.install()
        elif for_triton:
            _preload_triton()
    nursery.serve(orders_fd)


def _preload_triton() -> None:
    """Before it compiles, Triton hashes its own files and builds a module that calls the driver."""
    with tempfile.TemporaryDirectory() as cache, contextlib.suppress(Exception):  # each worker then finds why
        os.environ["TRITON_CACHE_DIR"] = cache
        from triton.backends.nvidia.driver import CudaUtils
        from triton.runtime.cache import triton_key

        triton_key()
        CudaUtils()
        CudaUtils.__init__ = lambda self: None  # there is one instance, and it is now complete
        import triton.experimental.gluon.nvidia.hopper  # noqa: F401  # any kernel's first launch imports it


def settle_in(
    folder: BuildFolder,
    sandbox: Sandbox,
    device_identity: str,
    for_tool: bool = False,
    keep_capabilities: bool = False,
) -> None:
    """An identity of "" hides every GPU, for a build."""
    os.environ["CUDA_VISIBLE_DEVICES"] = "" if device_identity == "cpu" else device_identity
    if not device_identity:
        os.nice(BUILD_NICENESS)
        os.environ[AHEAD_SETTING] = "1"
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    Path("/proc/self/oom_score_adj").write_text("1000")  # when memory runs out, the worker goes first
    sandbox.confine([folder.work, folder.temp], for_tool, keep_capabilities)
    move_into(folder)
    sys.dont_write_bytecode = True
    avoid_fork_server()
    show_stack_on_demand()


def avoid_fork_server() -> None:
    """Python 3.14's process pools connect to a fork server by default, and the sandbox refuses `connect`.

    `set_start_method` cannot be used, since the submission's own call of it would then fail.
    """
    contexts = vars(multiprocessing.context)
    contexts["_default_context"]._default_context = multiprocessing.get_context("fork")
    contexts["_concrete_contexts"]["forkserver"] = multiprocessing.get_context("spawn")


def show_stack_on_demand() -> None:
    faulthandler.enable()
    faulthandler.register(SHOW_STACK_SIGNAL)


def run_worker(folder: BuildFolder, sandbox: Sandbox, device_identity: str, channel_fd: int) -> None:
    settle_in(folder, sandbox, device_identity)
    timer: Timer = CpuTimer() if device_identity in ("cpu", "") else CudaTimer()
    Server(socket.socket(fileno=channel_fd), timer, on_cpu=device_identity == "cpu").serve()


def run_command(
    folder: BuildFolder, sandbox: Sandbox, device_identity: str, command: Command, _channel_fd: int
) -> None:
    """In a worker's place. It is confined before it starts, and so before it has any other thread."""
    settle_in(folder, sandbox, device_identity, command.has_tool, command.keeps_capabilities)
    os.execv(command.words[0], command.words)
