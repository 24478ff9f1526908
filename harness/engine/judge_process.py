"""The engine's handle on a judge process. Task code can crash or hang the judge, but not the caller."""

import contextlib
import signal
import socket
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.core.sources import origins_in
from harness.core.tracebacks import Place, describe_exit, locate_in_dump
from harness.engine.builds import Builder
from harness.engine.nurseries import STDERR
from harness.engine.tickets import POLL_S, Batch
from harness.judge.messages import AnyJob, Progress, Settings
from harness.judge.task_status import TaskCall, read_call, read_dump
from harness.sandbox.environment import judge_environment
from harness.sandbox.keeper import Program
from harness.task.task import Task


class JudgeDied(Exception):
    """`failure` blames the task. `in_doubt` means that something else may have killed the judge."""

    def __init__(self, failure: Failure, in_doubt: bool) -> None:
        self.failure, self.in_doubt = failure, in_doubt


class JudgeProcess:
    has_served_another_task = False

    def __init__(self, builder: Builder) -> None:
        nurseries, device, cache = builder.nurseries, builder.device, builder.cache
        self._device = device
        self._task: Task | None = None
        self._surroundings = environment, working_folder = _surroundings()
        with contextlib.ExitStack() as opened:
            private = opened.enter_context(tempfile.TemporaryDirectory(prefix="kernel-harness-"))
            folder = self._task_folder = Path(private, "task")  # the judge removes it between two tasks
            spares = tempfile.TemporaryDirectory(prefix="spares-", dir=cache, ignore_cleanup_errors=True)
            opened.callback(spares.cleanup)
            self._status = opened.enter_context(tempfile.TemporaryFile()).fileno()
            workers = nurseries.for_workers(on_cpu=device.info.kind == "cpu")
            ours, theirs = socket.socketpair()
            self._channel = opened.enter_context(Connection(ours.detach()))
            with theirs:
                fds = theirs.fileno(), self._status, workers.orders.fileno()
                self._child = nurseries.root().spawn(Program("harness.judge.server:serve"), STDERR, *fds)
            opened.callback(self._child.close)
            folders = cache, Path(spares.name), folder, working_folder
            settings = Settings(device, builder.libraries, builder.sandbox, environment, *folders)
            with contextlib.suppress(ConnectionError):  # its first job will find that it has died
                self._channel.send(settings)
            self.close = opened.pop_all().close

    def can_judge(self, task: Task) -> bool:
        """A practice run has the task without its hidden tests, and needs no judge of its own."""
        ours = self._task or task
        if ours.has_the_code_of(task):  # a judge caches what it learns of each case, hidden ones too
            fits = ours.version == task.version or not (ours.has_hidden_tests and task.has_hidden_tests)
        else:
            fits = ours.may_share_a_judge_with(task) and self._surroundings == _surroundings()
        return fits and not self._child.has_ended()

    def ask(self, job: AnyJob, batch: Batch, more_to_come: bool) -> object:
        is_another = bool(self._task and not self._task.has_the_code_of(job.task))
        self.has_served_another_task |= is_another
        if self._task is None or is_another or job.task.has_hidden_tests:
            self._task = job.task
        limit_s = job.options.task_call_s(job.task)
        with contextlib.suppress(EOFError, ConnectionError):
            self._channel.send((job, more_to_come))
            while True:
                batch.pause()
                if self._channel.poll(POLL_S):
                    if not isinstance(message := self._channel.recv(), Progress):
                        return message
                    batch.events.put(message)
                elif self._child.has_ended():  # a process that the task forked may hold the channel open
                    break
                elif (call := read_call(self._status)) and time.monotonic() - call.since > limit_s:
                    raise self._overdue(job, call, limit_s)
        raise self._crashed(job)

    def _overdue(self, job: AnyJob, call: TaskCall, limit_s: float) -> JudgeDied:
        self._child.ask_for_stack()
        problem = f"still running after {limit_s:g} s; look for an endless loop, or raise --timeout"
        return JudgeDied(self._failure(job, call, problem), in_doubt=False)

    def _crashed(self, job: AnyJob) -> JudgeDied:
        code, call = self._child.exit_code(), read_call(self._status)
        problem = f"its process {'ended' if code is None else describe_exit(code)}"
        from_outside = code in (None, -signal.SIGKILL, -signal.SIGTERM)
        return JudgeDied(self._failure(job, call, problem), in_doubt=from_outside or call is None)

    def _failure(self, job: AnyJob, call: TaskCall | None, problem: str) -> Failure:
        task = job.task
        place = locate_in_dump(read_dump(self._status), origins_in(self._task_folder, task.sources))
        place = place or Place(task.reference_origin)
        message = f"{place}: the task failed{f' in {call.function}' if call else ''}: {problem}"
        failure = Failure(Verdict.TASK_ERROR, message, **place._asdict())
        if call and call.case is not None and job.requests:
            case = task.all_cases(self._device.info.kind)[call.case]
            return job.requests[0].in_case(failure, case, call.seed, self._device.label)
        return failure


def _surroundings() -> tuple[dict[str, str], Path]:
    return judge_environment(), Path.cwd()
