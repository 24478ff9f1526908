"""Timing several submissions in turns: in each round all get the same input, in a new random order."""

import random
import time
from collections.abc import Sequence
from contextlib import ExitStack

from harness.errors import Failure
from harness.judge.calls import Caller
from harness.judge.sampling import FEWEST_SAMPLES, TIME_CAP_S, is_enough, summarise, warm_up
from harness.judge.trial import Trial
from harness.model import Verdict
from harness.protocol import Reading
from harness.ranking.ratios import CaseRatio, paired_ratio
from harness.tasks import Case

Side = tuple[Trial, Caller]


def interleave(trials: Sequence[Trial], cases: Sequence[Case]) -> list[list[CaseRatio]]:
    """For each trial after the first, its ratios to the first. The trials must share a seed."""
    with ExitStack() as workers:
        try:
            sides = []
            for trial in trials:
                sides.append((trial, workers.enter_context(trial.caller())))
                trial.load(sides[-1][1])
            by_case = [_time_case(sides, case) for case in cases]
            return [list(ratios) for ratios in zip(*by_case, strict=True)]
        except Failure as error:
            failure = error  # raised outside, or every worker would take it for its own
    raise failure


def _time_case(sides: Sequence[Side], case: Case) -> list[CaseRatio]:
    for trial, caller in sides:
        trial.progress(f"{case}: first call")
        with trial.inside(case, caller):
            caller.begin(case)
        if caller.interpreted:
            raise Failure(Verdict.SKIPPED, f"{trial.submission.origin} uses Triton; timing it needs a GPU")
    trial.progress(f"timing {case}")
    counted = warm_up(lambda: _round(sides, case), lambda: _move(sides, case))
    rounds: list[list[Reading]] = []
    deadline = time.monotonic() + TIME_CAP_S[caller.device.info.kind]
    while True:
        rounds.append(next(counted))
        if len(rounds) >= FEWEST_SAMPLES:
            timings = [summarise(readings) for readings in zip(*rounds, strict=True)]
            # Stopping turns on the intervals' widths alone, never on which side is ahead.
            if time.monotonic() > deadline or all(map(is_enough, timings)):
                first, *others = (timing.samples_us for timing in timings)
                return [paired_ratio(case.args, first, other) for other in others]


def _move(sides: Sequence[Side], case: Case) -> None:
    for trial, caller in sides:
        with trial.inside(case, caller):
            caller.move()


def _round(sides: Sequence[Side], case: Case) -> list[Reading]:
    readings = {}
    for place in random.SystemRandom().sample(range(len(sides)), len(sides)):
        trial, caller = sides[place]
        with trial.inside(case, caller):
            readings[place] = caller.call()
    return [readings[place] for place in sorted(readings)]
