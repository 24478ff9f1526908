"""From a fork of the nursery to a confined process that serves the judge."""

import faulthandler
import gc
import os
import resource
import socket
import sys
import tempfile
from functools import cache
from pathlib import Path

import setuptools.command.build_ext  # noqa: F401  # for load_inline, whose own module would start CUDA

from harness.devices.base import Timer
from harness.devices.cpu_clock import CpuTimer
from harness.devices.cuda_timer import CudaTimer
from harness.sandbox.builds import BuildFolder
from harness.sandbox.environment import worker_environment
from harness.sandbox.landlock import confine
from harness.sandbox.linux import drop_capabilities, forbid_new_privileges
from harness.sandbox.nursery import WorkerOrder
from harness.worker import without_gpu
from harness.worker.compilers import ninja_shim
from harness.worker.protocol import SHOW_STACK_SIGNAL
from harness.worker.serve import Server


@cache
def preload(on_cpu: bool) -> None:
    """In the nursery, once: what every worker would otherwise repeat. Nothing here starts CUDA."""
    if on_cpu:
        without_gpu.install()
    gc.freeze()  # a collection that walked torch's objects would stall a timed call


@cache
def preload_for_later(on_cpu: bool) -> None:
    """In the nursery, once the first worker is away. Triton hashes its own files before it compiles."""
    if not on_cpu:
        from triton.runtime import cache as triton_cache

        if hash_triton := getattr(triton_cache, "triton_key", None):
            hash_triton()
        gc.freeze()


def confine_to(folder: BuildFolder, keep_capabilities: bool = False) -> None:
    tempfile.tempdir = None
    sys.dont_write_bytecode = True
    forbid_new_privileges()
    if not keep_capabilities:
        drop_capabilities()
    confine([folder.work, folder.temp])
    faulthandler.enable()
    faulthandler.register(SHOW_STACK_SIGNAL)


def run_worker(order: WorkerOrder, channel_fd: int) -> None:
    folder = order.folder
    os.environ.update(worker_environment(folder.work, folder.temp, order.device_identity))
    ninja_shim.install(folder.temp / "bin")
    os.chdir(folder.work)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    Path("/proc/self/oom_score_adj").write_text("1000")  # when memory runs out, the worker goes first
    if order.command:
        os.execv(order.command[0], order.command)
    confine_to(folder)

    on_cpu = order.device_identity == "cpu"
    timer: Timer = CudaTimer() if order.device_identity not in ("cpu", "") else CpuTimer()
    Server(socket.socket(fileno=channel_fd), timer, folder.work, on_cpu).serve()
