"""One submission's time in a worker: its build folder, its import, its log, and whose fault a failure is."""

import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import torch

from harness.core.errors import Failure
from harness.core.model import Mode, Verdict
from harness.core.text import both_ends
from harness.devices.base import Device
from harness.judge import machine_faults
from harness.judge.case_runner import CaseRunner
from harness.judge.messages import Outcome, Settings
from harness.judge.request import RunRequest
from harness.judge.task_code import TaskCode
from harness.judge.worker_process import WorkerProcess
from harness.judge.workers import Workers
from harness.sandbox.builds import BuildFolder, claim_folder
from harness.sandbox.imports import built_with_other_imports, keep_with_builds, read_imports
from harness.submission.files import Submission
from harness.submission.requirements import build_target

MAX_OUTPUT_CHARACTERS = 8000  # in a record; the log keeps more
MAX_PARSED_BYTES = 2**18
QUICK_IMPORT_S = 0.1
_LOG_HELPS = (Verdict.BUILD_ERROR, Verdict.RUNTIME_ERROR, Verdict.TIMEOUT)


@dataclass(frozen=True)
class WorkerSessions:
    """Hands out fresh workers that have imported a submission. Their logs and imports go in `outcome`."""

    code: TaskCode
    device: Device
    workers: Workers
    settings: Settings
    tell: Callable[[str, str], None]

    @contextmanager
    def in_public(self, request: RunRequest, outcome: Outcome) -> Iterator[CaseRunner]:
        with claim_folder(self.settings.cache, self._key(request)) as folder:
            if request.lineage:
                # The worker deletes stale kernels in these. It is sandboxed, so a planted link is harmless.
                folder.keep_only("extensions", "triton")
            elif built_with_other_imports(folder):
                # ninja notices a changed header, but Triton's cache misses a constant in another module.
                folder.keep_only("extensions", "submission", "task")
            folder.open()
            try:
                with self._loaded(
                    request, folder, outcome, timed=request.options.mode != Mode.TEST
                ) as runner:
                    yield runner
            except Failure as failure:
                helps = failure.verdict in _LOG_HELPS or (
                    outcome.output and failure.verdict.blames_submission
                )
                raise failure.adding(f"\nFull log: {folder.log}" if helps else "") from None

    @contextmanager
    def in_secret(self, request: RunRequest, outcome: Outcome) -> Iterator[CaseRunner]:
        """A worker for hidden tests. Nothing that it writes is kept for a later worker."""
        with (
            claim_folder(self.settings.cache, self._key(request)) as folder,
            folder.forgetting(),
            self._loaded(request, folder, outcome, timed=False, in_secret=True) as runner,
        ):
            yield runner

    def _key(self, request: RunRequest) -> str:
        return request.build_key(self.device.info, self.settings.libraries)

    @contextmanager
    def _loaded(
        self,
        request: RunRequest,
        folder: BuildFolder,
        outcome: Outcome,
        timed: bool,
        in_secret: bool = False,
    ) -> Iterator[CaseRunner]:
        parses, started_ns = _parses(request.submission), time.time_ns()
        worker = self.workers.take(folder) if parses else self.workers.take_without_gpu(folder)
        runner, failure = CaseRunner(self.code, self.device, worker, request), None
        try:
            if parses and timed:
                runner.calibrate()
            self.tell(request.submission.name, "importing")
            self._import(worker, request)
            self.workers.wait_for_retired()
            yield runner
        except Failure as error:
            failure = error.adding()
        finally:
            self.workers.retire(worker)
            runner.close()
        if not in_secret:  # the names of imported modules could leak a hidden input
            outcome.imports = read_imports(folder, started_ns)
            keep_with_builds(folder, outcome.imports)
        log = folder.read_log()
        outcome.output, outcome.log = both_ends(log, MAX_OUTPUT_CHARACTERS), str(folder.log)
        outcome.build_s, outcome.was_killed = worker.build_s, worker.was_killed
        outcome.ran_out_of_gpu_memory = worker.ran_out_of_gpu_memory
        if in_secret and failure and (worker.gave_its_verdict or failure.verdict.blames_submission):
            # Blame the submission, or it could fake a machine fault to get a free attempt.
            verdict = failure.verdict if failure.verdict.blames_submission else Verdict.RUNTIME_ERROR
            failure = machine_faults.no_room(self.settings.cache, "") or failure.with_verdict(verdict)
        elif failure and failure.verdict.blames_submission:
            failure = self._machines_fault(failure, worker, folder, log) or failure
        out_of_room = failure and failure.details.stage == "machine"  # a full disk may truncate files
        folder.close(reusable=not (in_secret or worker.was_cut_short or out_of_room))
        if failure:
            raise failure

    def _import(self, worker: WorkerProcess, request: RunRequest) -> None:
        """A large model takes seconds to draw its weights, so judge and worker draw theirs side by side."""
        target = build_target(request.submission, self.device.info, self.settings.libraries)
        with ThreadPoolExecutor(1) as aside:
            loading = aside.submit(worker.load, request, target)
            if not wait([loading], QUICK_IMPORT_S).done:  # a quick import may be a failed one: skip this
                with suppress(Exception):  # the first case hits the error again, and reports it
                    self.code.prepare_reference()
            return loading.result()

    def _machines_fault(
        self, failure: Failure, worker: WorkerProcess, folder: BuildFolder, log: str
    ) -> Failure | None:
        said, info = failure.message + log, self.device.info
        if failure.verdict in _LOG_HELPS and (full := machine_faults.no_room(self.settings.cache, said)):
            return full
        if worker.ran_out_of_gpu_memory:
            self.workers.wait_for_retired()
            free = self.device.free_bytes() + torch.cuda.memory_reserved()  # the task may keep weights
            return machine_faults.crowded_card(free, info.memory_bytes or 0)
        if failure.verdict == Verdict.TIMEOUT and info.kind == "cpu":
            return machine_faults.slow_interpreter(failure, log)
        if failure.verdict == Verdict.BUILD_ERROR and (refusal := machine_faults.unreadable_header(said)):
            return refusal
        return machine_faults.unfit_toolkit(folder, info, said)


def _parses(submission: Submission) -> bool:
    """A guess, which saves starting CUDA for a syntax error. The worker gives the verdict."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if len(submission.entry.content) <= MAX_PARSED_BYTES:
                compile(submission.entry.content, "", "exec", dont_inherit=True)
    except SyntaxError:
        return False
    except (ValueError, RecursionError, MemoryError):
        pass
    return True
