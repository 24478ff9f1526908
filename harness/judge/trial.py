"""One submission from a fresh worker to a verdict."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from harness.core.errors import Failure
from harness.core.model import CaseResult, Mode, Verdict
from harness.core.text import count
from harness.devices.base import Device
from harness.judge.case_runner import CaseRunner
from harness.judge.options import Options
from harness.judge.task_code import TaskCode
from harness.judge.timing.sampling import time_case
from harness.judge.timing.summary import EmptyWindows
from harness.judge.worker_process import WorkerProcess
from harness.sandbox.builds import BuildFolder
from harness.sandbox.nursery import Nursery, cannot_start
from harness.submission.files import Submission
from harness.submission.requirements import check_can_run
from harness.worker.protocol import Done, Load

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
    empty_windows: EmptyWindows
    code: TaskCode
    submission: Submission
    folder: BuildFolder
    options: Options
    progress: Callable[[str], None]

    def run(self) -> Outcome:
        outcome = Outcome()
        try:
            with self.runner() as runner:
                self.load(runner)
                try:
                    outcome.message = self._run_cases(runner, outcome.cases)
                finally:
                    outcome.build_s = runner.worker.build_s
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
    def runner(self) -> Iterator[CaseRunner]:
        """A fresh worker, unless the submission or its task cannot run at all."""
        check_can_run(self.submission, self.device.info)
        self.code.check_functions()
        if self.options.incremental:
            # The worker then drops the kernels in these. It is confined, so a planted link leads nowhere.
            self.folder.keep_only("extensions", "triton")
        self.folder.open()
        worker = WorkerProcess(self.nursery, self.device.identity, self.folder, self.submission)
        runner = CaseRunner(self.code, self.device, worker, self.submission.origin, self.options.seed)
        reusable = False
        try:
            yield runner
            reusable = not worker.was_cut_short
        except Failure as failure:
            worker.close()
            reusable = not worker.was_cut_short
            if failure.verdict in _LOG_HELPS or (failure.verdict.blames_submission and self._printed()):
                raise Failure(failure.verdict, f"{failure.message}\nFull log: {self._log}") from None
            raise
        finally:
            worker.close()
            runner.close()
            self.folder.close(reusable)

    def load(self, runner: CaseRunner) -> None:
        self._start(runner)
        runner.worker.impose(self.options.limits(self.code.task))
        self.progress("importing")
        load = Load(self.code.task.sources, self.submission.sources, None, self.options.incremental)
        runner.worker.ask(load, Done, building=True)

    def _run_cases(self, runner: CaseRunner, timed: list[CaseResult]) -> str:
        limits = self.options.limits(self.code.task)
        cases = self.options.select(self.code.task, self.device.info.kind)
        checked = 0
        for case in cases:
            if case.role != "test" and runner.interpreted:
                break
            self.progress(f"{case}: first call, which may build for {limits.build_s:g} s")
            runner.begin(case)
            self.progress(f"{'testing' if case.role == 'test' else 'timing'} {case}")
            if case.role == "test" or runner.interpreted or self.options.mode == Mode.TEST:
                runner.call(poison=True)  # the first call alone would pass a kernel that is right only once
                checked += 1
            else:
                timed += time_case([runner])
        if runner.interpreted:
            timed.clear()
            return f"passed {count(checked, 'case')} in Triton's interpreter; timing it needs a GPU"
        return "" if timed and self.options.ranks else f"passed {count(checked + len(timed), 'case')}"

    def _start(self, runner: CaseRunner) -> None:
        """Nothing that fails here is the submission's doing: it is not loaded yet."""
        try:
            runner.worker.wait_until_ready()
            if self.options.mode != Mode.TEST:
                runner.calibrate(self.empty_windows)
        except (Failure, torch.OutOfMemoryError) as error:
            runner.worker.close()
            last_words = self.folder.log.read_text(errors="replace").strip().splitlines()[-1:]
            raise cannot_start(f"{''.join(last_words) or error} (see {self.folder.log})") from None
