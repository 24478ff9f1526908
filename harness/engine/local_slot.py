"""One device of this machine. Its judge stays until the task changes, and is started again if it dies."""

import platform
from collections.abc import Callable
from contextlib import nullcontext, suppress

from harness.core.errors import Failure
from harness.core.files import NO_ROOM
from harness.core.model import Verdict
from harness.engine.builds import Builder, hint_if_slow
from harness.engine.judge_process import JudgeDied, JudgeProcess
from harness.engine.record import make_record
from harness.engine.reuse import Setup
from harness.engine.tickets import POLL_S, Batch
from harness.judge.messages import AnyJob, CaseReport, CheckCase, Evaluate, Outcome, Spent
from harness.judge.request import RunRequest
from harness.sandbox.builds import full_cache, prune_cache
from harness.sandbox.claims import take_turn
from harness.sandbox.nursery import CannotStart
from harness.submission.requirements import check_can_run


class LocalSlot:
    def __init__(self, builder: Builder, software: str, stays_warm: bool, on_cluster: bool) -> None:
        self.builder, self.device, self._libraries = builder, builder.device, builder.libraries
        self._stays_warm, self._on_cluster = stays_warm, on_cluster
        self.setup = Setup(self.device, self._libraries, software, on_cluster)
        self._judge: JudgeProcess | None = None

    def wait_until_ready(self, is_closed: Callable[[], bool]) -> None:
        """Nothing to wait for: the judge starts under the device's lock, or it would disturb timings."""

    def will_run(self, job: AnyJob) -> list[RunRequest]:
        """The job's requests, except those that have a reusable run or cannot run here."""
        due = []
        for request in job.requests:
            with suppress(Failure):
                self._check_can_run(request)
                due += [] if self.setup.standing_run(request) else [request]
        return due

    def run(self, job: AnyJob, batch: Batch, more_to_come: bool) -> object:
        # Called only to refuse a wrong --case.
        job.options.select(job.task, self.device.info.kind, with_hidden=isinstance(job, Evaluate))
        if isinstance(job, Evaluate) and (standing := self.setup.standing_run(job.request)):
            return standing
        try:
            for request in job.requests:
                self._check_can_run(request)
            answer = self._in_turn(job, batch, more_to_come or self._stays_warm)
        except Failure as failure:
            if isinstance(job, CheckCase):
                return CaseReport(faults=[failure.message])
            if not isinstance(job, Evaluate):
                raise
            answer = Outcome(failure.adding())
        if not isinstance(job, Evaluate):
            return answer
        assert isinstance(answer, Outcome)
        hint_if_slow(job.request, answer.build_s, batch)
        prune_cache(self.builder.cache)
        node = platform.node() if self._on_cluster else None
        return make_record(job.request, answer, self.builder, self.setup, node)

    def close(self) -> None:
        if self._judge:
            self._judge.close()
        self._judge = None

    def _check_can_run(self, request: RunRequest) -> None:
        self.builder.sandbox.check_meets(request.options.sandbox, request.is_foreign)
        check_can_run(request.submission, self.device.info, self._libraries)

    def _in_turn(self, job: AnyJob, batch: Batch, more_to_come: bool) -> object:
        has_own_core = self._on_cluster and self.device.info.kind == "cpu"
        with nullcontext() if has_own_core else take_turn(self.device, batch.notify, batch.pause):
            try:
                return self._ask_twice(job, batch, more_to_come)
            except OSError as error:
                if error.errno not in NO_ROOM:
                    raise
                raise full_cache(self.builder.cache) from None

    def _ask_twice(self, job: AnyJob, batch: Batch, more_to_come: bool) -> object:
        """If the judge dies, retry once with a new one, unless the task clearly caused the death."""
        try:
            try:
                return self._ask(job, batch, more_to_come)
            except (JudgeDied, CannotStart) as error:
                if isinstance(error, JudgeDied) and not error.in_doubt:
                    raise
            batch.pause(POLL_S)  # time to notice a cancellation, or a nursery that died too
            return self._ask(job, batch, more_to_come)
        except JudgeDied as death:
            raise death.failure from None

    def _ask(self, job: AnyJob, batch: Batch, more_to_come: bool) -> object:
        if not (self._judge and self._judge.can_judge(job.task)):
            self.close()
            self._judge = JudgeProcess(self.builder)
        judge, sound = self._judge, False
        try:
            answer = judge.ask(job, batch, more_to_come)
            is_in_doubt = isinstance(answer, Spent) or _blames_task(answer)
            # A task's fault may have broken the judge's CUDA context.
            sound = not (is_in_doubt or isinstance(answer, Exception))
        finally:
            if not sound:
                self.close()
        if is_in_doubt and judge.has_served_another_task:  # that task may be to blame, so ask a new judge
            return self._ask(job, batch, more_to_come)
        if isinstance(answer, Exception):
            raise answer
        return answer


def _blames_task(answer: object) -> bool:
    failure = answer.failure if isinstance(answer, Outcome) else answer
    if isinstance(failure, Failure):
        return failure.verdict == Verdict.TASK_ERROR
    return isinstance(answer, CaseReport) and bool(answer.faults)
