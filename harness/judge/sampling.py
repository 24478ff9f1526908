"""Sampling one case, for one submission or for several in turns, until every interval is tight."""

import random
import time
from collections.abc import Sequence

from msgspec.structs import replace

from harness.core.model import Audit, CaseResult, Conditions, Verdict
from harness.judge.case_runner import CaseRunner
from harness.judge.request import Effort
from harness.judge.timing.summary import Timing, byte_floor_us, summarise
from harness.judge.timing.window import Observation

WARM_UP_CALLS = 2
FEWEST_SAMPLES = 6  # the fewest that give a 95% interval; taken however long they take
USUAL_SAMPLES = 20  # before a tight interval is believed
MOST_SAMPLES = 1000
TIME_CAP_S = {"cuda": 1.5, "cpu": 0.5}
TIGHT_FRACTION = 0.003  # the interval's whole width, as a share of the median
TIGHT_US = 0.1  # or this, for a short kernel
TIGHT_JUDGED_US = 1.0  # the judge's clock resolves no better
TIGHT_WAITING_US = 30.0  # nor does a host that was just woken
SHORT_US = 40.0  # where its buffers lie moves a kernel's time by about 0.2 µs, which is 0.5% of this
SAMPLES_AT_ONE_PLACE = 4
LONG_US = 1600.0  # a call without the timer must end within the GPU's time slice of 2 ms
UNTIMED_CALLS = 10  # enough to know that cost to 0.3 µs
THROTTLE_POLL_S = 0.05
DISTURBED_SHARE = 0.25  # of the calls. A desktop's own drawing lands in a few, which the median ignores

_INTRUDED = (
    "other work ran while the judge was staging or copying, so that time is charged too. "
    "It is another program's, or your own outside custom_kernel"
)


def time_case(runners: Sequence[CaseRunner], effort: Effort | None = None) -> list[CaseResult]:
    """In each round all get the same input, in a new random order. They must have begun the same case."""
    device, disturbances = runners[0].device, set[str]()
    effort = effort or Effort(WARM_UP_CALLS, FEWEST_SAMPLES, MOST_SAMPLES, TIME_CAP_S[device.info.kind])
    warm_ups = (_round(runners, poison=number == 0) for number in range(effort.warm_up_calls))
    shortest_us = min(_shortest_us(runners, calls) for calls in warm_ups)
    timed: list[list[Observation]] = []
    untimed: list[list[Observation]] = []
    started = polled = time.monotonic()
    while True:
        if shortest_us < SHORT_US and len(timed) % SAMPLES_AT_ONE_PLACE == 0:
            for runner in runners:
                runner.move()
            _round(runners)  # not counted: new addresses may mean a new graph
        timed.append(_round(runners))
        # Kept up to date, since other work on the device can make any first few calls look long.
        shortest_us = min(shortest_us, _shortest_us(runners, timed[-1]))
        if shortest_us < LONG_US and len(untimed) < min(len(timed) / 2, UNTIMED_CALLS):
            untimed.append(_round(runners, with_timer=False))
        if (now := time.monotonic()) - polled > THROTTLE_POLL_S:
            disturbances.update(device.throttling())
            polled = now
        if len(timed) >= effort.fewest_samples:
            timings = _summaries(runners, timed, untimed)
            late = now - started > effort.cap_s or any(r.worker.short_of_time for r in runners)
            # Stopping turns on the intervals' widths alone, never on which side is ahead.
            if late or len(timed) >= effort.most_samples or all(map(is_enough, timings)):
                break
    calls = [call for calls in timed for call in calls]
    if sum(call.intruded for call in calls) > DISTURBED_SHARE * len(calls):
        disturbances.add("other work kept taking turns on the device")
    conditions = device.conditions()
    conditions = replace(conditions, disturbances=tuple(sorted(disturbances.union(conditions.disturbances))))
    return [_result(runner, timing, conditions) for runner, timing in zip(runners, timings, strict=True)]


def is_enough(timing: Timing) -> bool:
    count, estimate = len(timing.samples_us), timing.time
    tight_us = TIGHT_US if timing.refined else TIGHT_WAITING_US if timing.waited else TIGHT_JUDGED_US
    tight = estimate.high_us - estimate.low_us <= max(TIGHT_FRACTION * estimate.median_us, tight_us)
    return count >= MOST_SAMPLES or (count >= USUAL_SAMPLES and tight)


def _round(runners: Sequence[CaseRunner], with_timer: bool = True, poison: bool = False) -> list[Observation]:
    order = random.SystemRandom().sample(range(len(runners)), len(runners))
    observed = {place: runners[place].call(with_timer=with_timer, poison=poison) for place in order}
    return [observed[place] for place in sorted(observed)]


def _shortest_us(runners: Sequence[CaseRunner], calls: list[Observation]) -> float:
    return min(timing.time.median_us for timing in _summaries(runners, [calls], []))


def _summaries(
    runners: Sequence[CaseRunner], timed: list[list[Observation]], untimed: list[list[Observation]]
) -> list[Timing]:
    return [
        summarise(
            [calls[place] for calls in timed],
            [calls[place] for calls in untimed],
            runner.excess_us,
            runner.device.clock.margin_us,
        )
        for place, runner in enumerate(runners)
    ]


def _result(runner: CaseRunner, timing: Timing, conditions: Conditions) -> CaseResult:
    device, median_us, ranked = runner.device, timing.time.median_us, runner.case.role == "ranked"
    floor_us = byte_floor_us(runner.work.least_bytes, device.cache_bytes, device.info.peak_bytes_per_s)
    if median_us < floor_us:
        with runner.inside_case():
            raise runner.failure(
                Verdict.REJECTED,
                f"it took {median_us:,.1f} µs a call, but moving this case's bytes takes at least "
                f"{floor_us:,.1f} µs on this device. Do all the work inside custom_kernel",
            )
    return CaseResult(
        args=runner.case.args,
        ranked=ranked,
        time=timing.time,
        host_us=timing.host_us,
        includes_host_time=timing.waited,
        charged_all_streams=timing.outlasted_its_timer and device.info.kind == "cuda",
        work=runner.work,
        audit=Audit(not timing.intruded, timing.judged_us, _INTRUDED * timing.intruded) if ranked else None,
        conditions=conditions,
        samples_us=timing.samples_us,
        cannot_tell=runner.checker.why_it_cannot_tell,
    )
