"""Timing several submissions in turns: in each round all get the same input, in a new random order."""

from collections.abc import Sequence
from contextlib import ExitStack

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.judge.case_runner import CaseRunner
from harness.judge.timing.sampling import time_case
from harness.judge.trial import Trial
from harness.ranking.ratios import CaseRatio, paired_ratio
from harness.task.loading import Case

Side = tuple[Trial, CaseRunner]


def interleave(trials: Sequence[Trial], cases: Sequence[Case]) -> list[list[CaseRatio]]:
    """For each trial after the first, its ratios to the first. The trials must share a seed."""
    with ExitStack() as workers:
        try:
            sides = []
            for trial in trials:
                sides.append((trial, workers.enter_context(trial.runner())))
                trial.load(sides[-1][1])
            by_case = [_time_case(sides, case) for case in cases]
            return [list(ratios) for ratios in zip(*by_case, strict=True)]
        except Failure as error:
            failure = error  # raised outside, or every worker would take it for its own
    raise failure


def _time_case(sides: Sequence[Side], case: Case) -> list[CaseRatio]:
    for trial, runner in sides:
        trial.progress(f"{case}: first call")
        runner.begin(case)
        if runner.interpreted:
            raise Failure(Verdict.SKIPPED, f"{trial.submission.origin} uses Triton; timing it needs a GPU")
    trial.progress(f"timing {case}")
    first, *others = time_case([runner for _, runner in sides])
    return [paired_ratio(case.args, first.samples_us, other.samples_us) for other in others]
