"""A judge's process. It serves one task on one device, so that nothing a task does can reach another.

Starting one takes a second on a GPU. So in a format with `shares_judges` it goes on to the next task, unless
leftovers.py finds that the last one left something behind.
"""

import faulthandler
import gc
import importlib
import os
import shutil
import socket
import sys
import traceback
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from harness.core.errors import Failure, UsageError
from harness.core.model import Verdict
from harness.core.tracebacks import summarise
from harness.devices.base import Device
from harness.devices.survey import open_device
from harness.judge.checking.study import forget_studies
from harness.judge.checking.task_check import check_case
from harness.judge.describing import describe
from harness.judge.judging import Judge
from harness.judge.leftovers import CleanState
from harness.judge.messages import (
    AnyJob,
    CheckCase,
    Compare,
    Describe,
    Evaluate,
    Progress,
    Race,
    Settings,
    Spent,
)
from harness.judge.task_code import is_out_of_memory, open_task_code
from harness.judge.task_status import TaskStatus
from harness.judge.workers import Workers
from harness.sandbox.child import SHOW_STACK_SIGNAL
from harness.sandbox.nursery import Nursery


def serve(channel_fd: int, status_fd: int, nursery_fd: int) -> None:
    channel, status = Connection(channel_fd), TaskStatus(status_fd)
    faulthandler.enable(status_fd)
    faulthandler.register(SHOW_STACK_SIGNAL, status_fd)
    settings: Settings = channel.recv()
    os.environ.update(settings.environment)
    os.chdir(settings.working_folder)
    sys.dont_write_bytecode = True
    workers = Workers(
        Nursery(socket.socket(fileno=nursery_fd)), settings.sandbox, settings.spares, settings.device.identity
    )

    def tell(submission: str, step: str) -> None:
        channel.send(Progress(submission, step))

    judge: Judge | None = None
    device: Device | None = None
    with ExitStack() as opened, suppress(EOFError, ConnectionError):
        while True:
            job, more_to_come = channel.recv()
            status.case = status.seed = None
            try:
                if device is None:
                    if job.requests:
                        workers.start_spare()  # the spare starts CUDA while the judge does
                    device = open_device(settings.device)
                    clean_state = CleanState() if job.task.format.shares_judges else None
                if judge and not judge.code.task.has_the_code_of(job.task):
                    judge = None
                    opened.close()
                    gc.collect()  # a module's globals, which may hold tensors, refer to each other
                    if not (clean_state and clean_state.holds()):
                        return channel.send(Spent())
                if judge is None:
                    opened.callback(_forget_task, settings.task_folder)
                    task_code = open_task_code(job.task, device, settings.task_folder, status)
                    judge = Judge(opened.enter_context(task_code), device, workers, settings, tell)
                judge.code.task, workers.keeps_a_spare = job.task, more_to_come  # timeouts may differ
                answer = _answer(judge, job)
                with suppress(RuntimeError):  # the task's own kernel may have broken the context
                    device.free_bytes()  # a judge that stays warm must not sit on the card's memory
            except (Failure, UsageError, OSError) as error:
                answer = error
            except Exception as error:
                answer = _own_fault(job, error).adding(case=status.case)
            channel.send(answer)


def _forget_task(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    importlib.invalidate_caches()
    forget_studies()


def _answer(judge: Judge, job: AnyJob) -> object:
    match job:
        case Evaluate():
            return judge.evaluate(job.request)
        case Race():
            return judge.race(job.requests)
        case Compare():
            return judge.compare(job.requests)
        case CheckCase():
            return check_case(judge.code, job.case)
        case _:
            assert isinstance(job, Describe)
            return describe(judge.code, judge.device, job.options.case)


def _own_fault(job: AnyJob, error: Exception) -> Failure:
    """Only the task's code shares this process, and it can break ours, say by patching torch."""
    if is_out_of_memory(error):
        return Failure(Verdict.SKIPPED, "the device has too little free memory to start", stage="machine")
    where = traceback.extract_tb(error.__traceback__)[-1]
    return Failure(
        Verdict.TASK_ERROR,
        f"{job.task.origin}: the judge failed in its own {where.name}: {summarise(error)}\n"
        "Look for what the task changes in torch or leaves on the GPU. If nothing, report this as a bug",
    )
