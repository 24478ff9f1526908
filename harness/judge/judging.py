"""One submission from a fresh worker to a verdict, or several to a comparison."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from harness.core.errors import Failure
from harness.core.model import Mode, Usage, Verdict
from harness.core.text import count
from harness.devices.base import Device
from harness.judge.case_runner import CaseRunner
from harness.judge.case_work import stated_work
from harness.judge.checking.checker import Checker
from harness.judge.checking.problem_faults import check_reference_repeats, weaknesses
from harness.judge.messages import Outcome, Settings, Turns
from harness.judge.request import Options, RunRequest
from harness.judge.sampling import time_case
from harness.judge.task_code import TaskCode
from harness.judge.worker_process import WorkerProcess
from harness.judge.worker_sessions import WorkerSessions
from harness.judge.workers import Workers
from harness.ranking.figures import untelling
from harness.ranking.ratios import Comparison, ratio_in_turns
from harness.task.task import Case
from harness.worker.protocol import Measure, Used

# The judge's copy of the buffers, the arena's, the copy of the outputs, and the temporaries of the reference
# and the kernel. grayscale at 16384 was measured at 2.85 times its bytes.
BUFFER_COPIES = 3.5
FIXED_BYTES = 2.5 * 2**30  # four CUDA contexts, the buffer that flushes L2, and a comparison's chunks


class Judge:
    def __init__(
        self,
        code: TaskCode,
        device: Device,
        workers: Workers,
        settings: Settings,
        tell: Callable[[str, str], None],
    ) -> None:
        self.code, self.device = code, device
        self._workers, self._settings, self._tell = workers, settings, tell
        self._sessions = WorkerSessions(code, device, workers, settings, tell)

    def evaluate(self, request: RunRequest) -> Outcome:
        for _ in range(2):  # retry a SIGKILL once: another program may have used up the memory
            outcome = Outcome()
            try:
                cases, outcome.left_out = self._cases(request.options, with_hidden=True)
                if hidden := [case for case in cases if case.hidden]:
                    self._settings.sandbox.check_keeps_secrets()
                if public := [case for case in cases if not case.hidden]:
                    with self._sessions.in_public(request, outcome) as runner:
                        self._run_cases(request, runner, public, outcome)
                        if request.task.format.is_strict and outcome.cases:
                            outcome.usage = _usage(runner.worker)
                if hidden:
                    self._run_hidden(request, hidden, outcome)
                if request.options.is_the_reference:
                    outcome.weaknesses = self._examine(cases[-1])
            except Failure as failure:
                outcome.failure = failure.adding()
            if not outcome.was_killed:
                break
        if outcome.output and not request.options.ranks:
            outcome.message += f"; its output is in {outcome.log}"
        return outcome

    def compare(self, requests: Sequence[RunRequest]) -> list[Comparison]:
        turns = self._in_turns(requests, with_tests=True)
        if turns.failure:
            raise turns.failure
        task, device, results = self.code.task, self.device.info, turns.cases
        names = [request.submission.name for request in requests]
        return [
            Comparison(
                task.name,
                device.name,
                names[0],
                name,
                stored=False,
                cases=tuple(ratio_in_turns(each[0], each[side]) for each in results),
            )
            for side, name in enumerate(names[1:], 1)
        ]

    def race(self, requests: Sequence[RunRequest]) -> Turns:
        """Time the sides on all the cases that a lone run gets, so that the scores are comparable."""
        options = requests[0].options
        if self._cases(options, workers=len(requests)) != self._cases(options):
            raise Failure(Verdict.SKIPPED, "the largest case does not fit the card that many times")
        turns = self._in_turns(requests, with_tests=False)  # a sweep's first round has run them
        if turns.failure and turns.failed_side is None:
            raise turns.failure
        return turns

    def _in_turns(self, requests: Sequence[RunRequest], with_tests: bool) -> Turns:
        """Time the submissions interleaved, with the same input for all in each round."""
        turns, options = Turns(), requests[0].options
        cases, _ = self._cases(options, workers=len(requests))
        timed = [case for case in cases if case.role != "test" or len(cases) == 1]
        runners, outcomes = list[CaseRunner](), [Outcome() for _ in requests]
        with ExitStack() as stack:
            try:
                for request, outcome in zip(requests, outcomes, strict=True):
                    runners.append(stack.enter_context(self._sessions.in_public(request, outcome)))
                for case in cases if with_tests else timed:
                    # New for each case, or a benchmark would repeat the inputs of a test of its size.
                    seed = self.code.task.seeds.secret()
                    for request, runner in zip(requests, runners, strict=True):
                        self._tell(request.submission.name, f"{case}: first call")
                        runner.begin(case, seed)
                        if runner.interpreted:
                            why = f"{request.submission.origin} uses Triton; timing it needs a GPU"
                            raise Failure(Verdict.SKIPPED, why)
                        if case not in timed:
                            runner.test()
                    if case in timed:
                        self._tell(requests[-1].submission.name, f"timing {case}")
                        turns.cases.append(time_case(runners, options.effort))
            except Failure as error:
                turns.failure = error  # raised in here, every worker's session would take the blame
        if turns.failure:
            turns.failed_side = _side_to_blame(turns.failure, runners, outcomes)
        return turns

    def _examine(self, case: Case) -> tuple[str, ...]:
        """Raise a task error if the reference is random. In strict mode, return the task's weaknesses."""
        self._workers.wait_for_retired()
        check_reference_repeats(self.code, case, seed=0)
        return weaknesses(self.code, case) if self.code.task.format.is_strict else ()

    def _cases(
        self, options: Options, workers: int = 1, with_hidden: bool = False
    ) -> tuple[list[Case], list[Case]]:
        self.code.check_functions()
        cases = options.select(self.code.task, self.device.info.kind, with_hidden)
        return split_by_size(self.code, cases, self._settings.device.usable_bytes, workers)

    def _run_cases(
        self, request: RunRequest, runner: CaseRunner, cases: list[Case], outcome: Outcome
    ) -> None:
        name, options = request.submission.name, request.options
        checked: list[tuple[Case, Checker]] = []
        ranked_count = sum(case.role == "ranked" for case in cases)
        for case in cases:
            if case.role != "test" and runner.interpreted and request.task.spec.tests:
                break
            self._tell(name, f"{case}: first call, which may build for {request.limits.build_s:g} s")
            runner.begin(case)
            self._tell(name, f"{'testing' if case.role == 'test' else 'timing'} {case}")
            if case.role == "test" or runner.interpreted or options.mode == Mode.TEST:
                runner.test()
            else:
                outcome.cases += time_case(
                    [runner], options.effort, ranked_count if case.role == "ranked" else 1
                )
            checked.append((case, runner.checker))
        shares = (checker.tolerance_used for _, checker in checked)
        outcome.tolerance_used = max((share for share in shares if share is not None), default=None)
        outcome.cannot_tell = bool(checked) and all(checker.why_it_cannot_tell for _, checker in checked)
        passed = f"passed {count(len(checked), 'case')}"
        if runner.interpreted:
            outcome.cases.clear()
            passed += " in Triton's interpreter; timing it needs a GPU"
        said = [] if outcome.cases and options.ranks else [passed]
        outcome.message = "; ".join(said + _untelling_cases(checked))

    def _run_hidden(self, request: RunRequest, cases: list[Case], outcome: Outcome) -> None:
        """Run hidden tests in a separate worker, whose files are discarded so that no input can leak."""
        own = Outcome()
        try:
            with self._sessions.in_secret(request, own) as runner:
                self._tell(request.submission.name, "hidden tests")
                for case in cases:
                    runner.begin(case)
                    runner.test()
        finally:
            outcome.hidden_output, outcome.was_killed = own.output, own.was_killed
        outcome.message = outcome.message or ("" if outcome.cases else "passed the hidden test")


def _untelling_cases(checked: Sequence[tuple[Case, Checker]]) -> list[str]:
    """Name the cases that cannot tell right from wrong. A trivial test is named only if every case is one."""
    reasons = [(case, checker.why_it_cannot_tell) for case, checker in checked]
    only_tests = all(case.role == "test" and why for case, why in reasons)
    return [
        f"{case} {untelling(why)}" for case, why in reasons if why and (only_tests or case.role != "test")
    ]


def _side_to_blame(
    failure: Failure, runners: Sequence[CaseRunner], outcomes: Sequence[Outcome]
) -> int | None:
    """A worker that ran out of memory may have been crowded out by the others."""
    crowded = any(outcome.ran_out_of_gpu_memory or outcome.was_killed for outcome in outcomes)
    if crowded or not failure.verdict.blames_submission:
        return None
    loading = len(runners) if len(runners) < len(outcomes) else None
    return next((side for side, runner in enumerate(runners) if runner.has_failed), loading)


def _usage(worker: WorkerProcess) -> Usage | None:
    """The profiler does not run everywhere, which is no fault of the submission's."""
    try:
        used = worker.ask(Measure(), Used, building=True)
    except Failure:
        return None
    return Usage(used.own_share, used.peak_bytes)


def split_by_size(
    code: TaskCode, cases: Sequence[Case], usable_bytes: float | None, workers: int = 1
) -> tuple[list[Case], list[Case]]:
    """The cases to run, and those too large for the card. Tests always run, and so does the smallest ranked
    case. The limit comes from the GPU's total memory, never from what is free now."""
    if usable_bytes is None or len(cases) == 1:
        return list(cases), []
    sizes = {case.number: stated_work(code, case).least_bytes or 0 for case in cases if case.role != "test"}
    smallest = min((sizes[case.number] for case in cases if case.role == "ranked"), default=0)
    largest = max((usable_bytes - FIXED_BYTES) / (BUFFER_COPIES + workers - 1), smallest)
    left_out = [case for case in cases if sizes.get(case.number, 0) > largest]
    return [case for case in cases if case not in left_out], left_out
