"""What became of each problem and each of its answers."""

from dataclasses import dataclass

from msgspec.structs import replace

from harness.core.model import Run, Verdict
from harness.core.text import first_line
from harness.ranking.ratios import indistinguishable
from harness.scoring.run_folder import Problem

FALLBACK_SHARE = 0.05  # with less of its time in its own kernels, an answer only calls PyTorch


@dataclass(frozen=True)
class Answer:
    sample: int
    run: Run | None  # None if the file is missing
    speedup: float | None
    ties_with_baseline: bool = False

    @property
    def verdict(self) -> str:
        return self.run.verdict if self.run else "missing"

    @property
    def correct(self) -> bool:
        return self.verdict == Verdict.ACCEPTED

    def is_faster_than(self, p: float) -> bool:
        """Whether the speed-up exceeds `p`. For p >= 1, a statistical tie with the baseline does not."""
        return (self.speedup or 0) > p and not (p >= 1 and self.ties_with_baseline)

    @property
    def cannot_tell(self) -> str:
        return _cannot_tell(self.run)

    @property
    def own_share(self) -> float | None:
        return self.run.usage.own_share if self.run and self.run.usage else None

    @property
    def only_calls_pytorch(self) -> bool:
        return self.own_share is not None and self.own_share < FALLBACK_SHARE


@dataclass(frozen=True)
class Result:
    problem: Problem
    baseline: Run | None  # None if no answer needed one
    answers: tuple[Answer, ...]  # in the order of their samples
    unjudged: str | None  # why the problem could not be judged here

    @property
    def label(self) -> str:
        return f"level {self.problem.level}, {self.problem.path.stem}"

    @property
    def first(self) -> Answer:
        """Sample 0, from which fast_p is computed."""
        return next((answer for answer in self.answers if answer.sample == 0), Answer(0, None, None))

    @property
    def cannot_tell(self) -> str:
        """Why the problem cannot tell answers apart. Empty if it can."""
        return _cannot_tell(self.baseline)

    @property
    def weaknesses(self) -> tuple[str, ...]:
        return self.baseline.weaknesses if self.baseline else ()

    def memory_ratio(self, answer: Answer) -> float | None:
        ours, theirs = (run and run.usage and run.usage.peak_bytes for run in (answer.run, self.baseline))
        return ours / theirs if isinstance(ours, int) and isinstance(theirs, int) and theirs else None


def result_of(problem: Problem, baseline: Run | None, runs: dict[int, Run], refusal: str | None) -> Result:
    """Only a fault of the task, baseline or set-up leaves a problem unjudged. A skipped answer counts as
    failed, or any answer could drop out of the count by importing a missing package."""
    faults = [run for run in runs.values() if run.verdict == Verdict.TASK_ERROR]
    if baseline and not is_timed(baseline):
        faults.insert(0, baseline)
    reasons = [_reason(run, run is baseline) for run in faults]
    models = {run.device.name for run in (baseline, *runs.values()) if run and run.score}
    if len(models) > 1:
        reasons.append(f"its runs were timed on different cards ({', '.join(sorted(models))}); use one model")
    answers = tuple(_answer(sample, runs.get(sample), baseline) for sample in problem.answers)
    return Result(problem, baseline, answers, refusal or next(iter(reasons), None))


def is_timed(run: Run) -> bool:
    """A timed run may still have no score, if its case cannot tell answers apart."""
    return run.verdict == Verdict.ACCEPTED and bool(run.cases)


def _reason(run: Run, is_baseline: bool) -> str:
    said = first_line(run.message)
    return (
        f"its own Model gets {run.verdict}: {said}" if is_baseline and run.verdict.blames_submission else said
    )


def _answer(sample: int, run: Run | None, baseline: Run | None) -> Answer:
    if not (baseline and baseline.score and run and run.score):
        return Answer(sample, run, None)
    speedup = baseline.score.median_us / run.score.median_us
    # The baseline's resolution, since an answer could claim a finer one to turn noise into a win.
    score = replace(run.score, resolution_us=baseline.score.resolution_us)
    return Answer(sample, run, speedup, indistinguishable(baseline.score, score))


def _cannot_tell(run: Run | None) -> str:
    return run.cases[-1].cannot_tell if run and is_timed(run) else ""
