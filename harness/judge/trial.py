"""One submission from a fresh worker to a verdict."""

import platform
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from harness.devices.base import Device
from harness.errors import Failure
from harness.isolation.builds import BuildFolder
from harness.isolation.nursery import Nursery, cannot_start
from harness.judge.audit import calibrate_handover, time_case
from harness.judge.calls import Caller
from harness.judge.problem import Problem
from harness.judge.worker_process import WorkerProcess
from harness.model import CaseResult, Mode, Verdict
from harness.options import Options
from harness.protocol import Done, Load
from harness.requirements import check_can_run
from harness.submissions import Submission
from harness.tasks import Case
from harness.text import count, memory_size

_LOG_HELPS = (Verdict.BUILD_ERROR, Verdict.RUNTIME_ERROR, Verdict.TIMEOUT)


@dataclass
class Outcome:
    verdict: Verdict = Verdict.ACCEPTED
    message: str = ""
    cases: list[CaseResult] = field(default_factory=list)
    build_s: float = 0.0


@dataclass(frozen=True)
class Trial:
    nursery: Nursery
    device: Device
    problem: Problem
    submission: Submission
    folder: BuildFolder
    options: Options
    progress: Callable[[str], None]

    def run(self) -> Outcome:
        outcome = Outcome()
        try:
            with self.caller() as caller:
                handover_us = self.load(caller)
                try:
                    outcome.message = self._run_cases(caller, handover_us, outcome.cases)
                finally:
                    outcome.build_s = caller.worker.build_s
            if not self.options.ranks and self._printed():
                outcome.message += f"; its output is in {self._log}"
        except Failure as failure:
            outcome.verdict, outcome.message = failure.verdict, failure.message
        return outcome

    @property
    def _log(self) -> str:
        return f"{self.folder.log}{f' on {platform.node()}' if self.options.on_cluster else ''}"

    def _printed(self) -> bool:
        return self.folder.log.stat().st_size > 0

    @contextmanager
    def caller(self) -> Iterator[Caller]:
        """A fresh worker, unless the submission or its task cannot run at all."""
        check_can_run(self.submission, self.device.info)
        self.problem.check_functions()
        if self.options.incremental:
            # The worker then drops the kernels in these. It is confined, so a planted link leads nowhere.
            self.folder.keep_only("extensions", "triton")
        self.folder.open()
        worker = WorkerProcess(
            self.nursery, self.device.identity, self.device.gate_fd, self.folder, self.submission
        )
        caller = Caller(self.problem, self.device, worker, self.submission.origin, self.options.seed)
        reusable = False
        try:
            yield caller
            reusable = not worker.was_cut_short
        except Failure as failure:
            worker.close()
            reusable = not worker.was_cut_short
            if failure.verdict in _LOG_HELPS or (failure.verdict.blames_submission and self._printed()):
                raise Failure(failure.verdict, f"{failure.message}\nFull log: {self._log}") from None
            raise
        finally:
            worker.close()
            caller.close()
            self.folder.close(reusable)

    def load(self, caller: Caller) -> float:
        """Import the submission. Returns the cost of a hand-over, which only an empty worker can show."""
        handover_us = self._start(caller)
        caller.worker.impose(self.options.limits(self.problem.task))
        self.progress("importing")
        load = Load(self.problem.task.sources, self.submission.sources, None, self.options.incremental)
        caller.worker.ask(load, Done, building=True)
        return handover_us

    def _run_cases(self, caller: Caller, handover_us: float, timed: list[CaseResult]) -> str:
        limits = self.options.limits(self.problem.task)
        cases = self.options.select(self.problem.task, self.device.info.kind)
        checked = 0
        for case in cases:
            if case.role != "test" and caller.interpreted:
                break
            self.progress(f"{case}: first call, which may build for {limits.build_s:g} s")
            with self.inside(case, caller):
                caller.begin(case)
                self.progress(f"{'testing' if case.role == 'test' else 'timing'} {case}")
                if case.role == "test" or caller.interpreted or self.options.mode == Mode.TEST:
                    caller.call()  # the first call alone would pass a kernel that is right only once
                    checked += 1
                else:
                    timed.append(time_case(caller, handover_us))
        if caller.interpreted:
            timed.clear()
            return f"passed {count(checked, 'case')} in Triton's interpreter; timing it needs a GPU"
        return "" if timed and self.options.ranks else f"passed {count(checked + len(timed), 'case')}"

    def _start(self, caller: Caller) -> float:
        """Nothing that fails here is the submission's doing: it is not loaded yet."""
        try:
            return calibrate_handover(caller)
        except (Failure, torch.OutOfMemoryError) as error:
            caller.worker.close()
            last_words = self.folder.log.read_text(errors="replace").strip().splitlines()[-1:]
            raise cannot_start(f"{''.join(last_words) or error} (see {self.folder.log})") from None

    @contextmanager
    def inside(self, case: Case, caller: Caller) -> Iterator[None]:
        try:
            yield
        except (torch.OutOfMemoryError, MemoryError) as error:
            detail = ". ".join(str(error).split(". ")[:2])
            size = f" Its buffers take {memory_size(2 * caller.slot_bytes)}." if caller.slot_bytes else ""
            message = f"{case} does not fit the free memory of {self.device.info.name}: {detail}.{size}"
            raise Failure(Verdict.SKIPPED, message) from None
        except Failure as failure:
            if failure.verdict == Verdict.SKIPPED:
                raise
            command = [
                "harness",
                "eval",
                self.submission.origin,
                "--task",
                self.problem.task.origin,
            ]
            command += ["--device", str(self.device.torch_device), "--case", str(case.number)]
            command += [] if caller.last_seed is None else ["--seed", str(caller.last_seed)]
            message = f"{failure.message}\nIn {case}. To reproduce: {shlex.join(command)}"
            raise Failure(failure.verdict, message) from None
