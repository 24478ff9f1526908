"""Sampling one case, for one submission or for several in turns, until every interval is tight."""

import itertools
import math
import random
import statistics
import time
from collections.abc import Sequence

from msgspec.structs import replace

from harness.core.model import Audit, CaseResult, Conditions, Verdict
from harness.devices.metering import Metering
from harness.judge.case_runner import CaseRunner
from harness.judge.request import Effort
from harness.judge.sampling.launching import Launching, weigh_launching
from harness.judge.sampling.rest import Rest
from harness.judge.sampling.side import Side
from harness.judge.timing.summary import Summary, byte_floor_us, claims_of
from harness.judge.timing.window import Observation
from harness.ranking.estimates import lies_between_two_groups, median_estimate

WARM_UP_CALLS = 2
FEWEST_SAMPLES = 6  # the fewest that give a 95% interval; taken however long they take
USUAL_SAMPLES = 8  # before a tight interval is believed
MOST_SAMPLES = 1000
SAMPLES_AT_ONCE = 4  # between two looks at the intervals
TIME_CAP_S = {"cuda": 1.5, "cpu": 0.5}
TIGHT_FRACTION = 0.003  # the interval's whole width, as a share of the median
TIGHT_US = 0.1  # or this, for a short kernel
TIGHT_IN_TURNS_US = 0.04  # or this in a comparison, which must see a gap as small as a trace's resolution
SHORT_US = 40.0  # buffer addresses move a kernel's time by about 0.2 µs, which is 0.5% of this
# So a shorter kernel is sampled at several addresses: this many in each case, or in all of a score's cases.
PLACES_IN_A_CASE, PLACES_IN_A_SCORE = 20, 80
LONG_US = 1600.0  # a lean call must end within the GPU's time slice of 2 ms
SLOWEST_TRACE = 1.01  # as a ratio to the events' time. Any nearer 1, and one call's noise would decide
FEWEST_LEAN_CALLS, MOST_LEAN_CALLS = 4, 32
DISTURBED_SHARE = 0.25  # of the calls. A desktop's own drawing lands in a few, which the median ignores
NOISY_FRACTION, NOISY_US = 0.03, 2.0  # interquartile range; noisy samples exceed both

_INTRUDED = (
    "other work ran while the judge was staging or copying, so that time is charged too. "
    "It is another program's, or your own outside custom_kernel"
)


def time_case(
    runners: Sequence[CaseRunner], effort: Effort | None = None, cases_in_score: int = 1
) -> list[CaseResult]:
    """Each round calls all runners on one input, in random order. All must have begun the same case."""
    return _Sampling(runners, effort, cases_in_score).run()


class _Sampling:
    def __init__(self, runners: Sequence[CaseRunner], effort: Effort | None, cases_in_score: int) -> None:
        self._device = runners[0].device
        self._rest = Rest(self._device)
        self._sides = [Side(runner, self._rest) for runner in runners]
        self._usual_cap_s = TIME_CAP_S[self._device.info.kind]
        self._effort = effort or Effort(WARM_UP_CALLS, FEWEST_SAMPLES, MOST_SAMPLES, self._usual_cap_s)
        self._is_a_full_run = effort is None and len(runners) == 1
        self._cases_in_score = cases_in_score
        self._fewest_places = max(min(PLACES_IN_A_CASE, PLACES_IN_A_SCORE // cases_in_score), USUAL_SAMPLES)
        self._disturbances: set[str] = set()
        self._shortest_us = math.inf

    def run(self) -> list[CaseResult]:
        for number in range(self._effort.warm_up_calls):
            by_events = self._round(poison=number == 0)
        if self._are_queued_and_short():
            self._choose_traces(by_events)
        meterings = None
        # Start over if a side turns out to synchronise, since its samples must all be timed one way.
        while meterings != (meterings := [side.metering for side in self._sides]):
            self._take_samples()
            if self._are_queued_and_short():
                self._take_lean_calls()
        if _are_disturbed([call for side in self._sides for call in side.metered]):
            self._disturbances.add("other work kept taking turns on the device")
        conditions = self._device.conditions()
        return [self._result(side, side.summary(), conditions) for side in self._sides]

    def _are_queued_and_short(self) -> bool:
        return any(side.is_queued for side in self._sides) and self._shortest_us < LONG_US

    def _choose_traces(self, by_events: list[Observation]) -> None:
        """Prefer tracing, as events read 2 to 3 µs long. Keep events if tracing slows the launches."""
        for _ in range(2):  # the first call may have to prepare kernels for tracing
            for side, events in zip(self._sides, by_events, strict=True):
                call = side.call(Metering.TRACE if side.is_queued else Metering.WHOLE)
                trace_us = call.reading.device_us if call else None
                if (
                    side.is_queued
                    and trace_us
                    and trace_us < SLOWEST_TRACE * (events.reading.device_us or 0.0)
                ):
                    side.metering = Metering.TRACE
            if all(side.metering != Metering.EVENTS for side in self._sides):
                return

    def _take_samples(self) -> None:
        sides, started = self._sides, time.monotonic()
        was_resting = None
        while was_resting != self._rest.has_begun or not self._has_enough(started):
            if was_resting != (was_resting := self._rest.has_begun):  # earlier samples were throttled
                for side in sides:
                    side.metered.clear()
            self._move_if_short(len(sides[0].metered))
            for side, call in zip(sides, self._round(), strict=True):
                side.metered.append(call)
            self._disturbances.update(self._device.throttling())

    def _has_enough(self, started: float) -> bool:
        """Stopping depends on the intervals' widths, never on which side is ahead."""
        effort, calls = self._effort, [side.metered for side in self._sides]
        if (count := len(calls[0])) < effort.fewest_samples or self._waits_for_quiet(calls, started):
            return False
        if count >= effort.most_samples or self._is_late(started, effort.cap_s):
            return True
        if count < (self._fewest_places if self._shortest_us < SHORT_US else USUAL_SAMPLES):
            return False
        has_had_its_share = self._is_late(started, effort.cap_s / self._cases_in_score)
        return has_had_its_share or (count % SAMPLES_AT_ONCE == 0 and all(map(self._is_settled, self._sides)))

    def _is_settled(self, side: Side) -> bool:
        if side.is_queued:
            claims = claims_of(side.metered)
            if len(self._sides) == 1 and lies_between_two_groups(claims):
                return True
            time, tight_us = median_estimate(claims), TIGHT_US if len(self._sides) == 1 else TIGHT_IN_TURNS_US
        else:
            time = side.summary().time
            tight_us = time.resolution_us / 4
        # The errors of a score's cases partly cancel, so each may be looser than the score must be.
        allowed_us = max(TIGHT_FRACTION * time.median_us, tight_us) * math.sqrt(self._cases_in_score)
        return time.high_us - time.low_us <= allowed_us

    def _take_lean_calls(self) -> None:
        """Make unmetered calls until the judge's clock confirms each worker's time, or a limit is hit."""
        sides, started = self._sides, time.monotonic()
        share_s = self._usual_cap_s / self._cases_in_score
        # A task's own reference forges nothing, so one call that agrees with it is enough.
        fewest = 1 if all(side.runner.is_the_reference for side in sides) else FEWEST_LEAN_CALLS
        for count in itertools.count(1):
            self._move_if_short(count - 1)
            for side, call in zip(sides, self._round(lean=True), strict=True):
                side.lean.append(call)
            if count < fewest:
                continue
            if all(side.summary().is_upheld for side in sides if side.is_queued):
                return
            if all(_are_disturbed(side.metered) and _are_disturbed(side.lean) for side in sides):
                return  # the disturbance has been waited for already
            is_over = count >= MOST_LEAN_CALLS or self._is_late(started, share_s)
            if is_over and not self._waits_for_quiet([side.lean for side in sides], started):
                return

    def _waits_for_quiet(self, calls: list[list[Observation]], started: float) -> bool:
        """Keep sampling a disturbed device up to the usual cap, so that clean calls can outnumber it."""
        return any(map(_are_disturbed, calls)) and not self._is_late(started, self._usual_cap_s)

    def _is_late(self, started: float, cap_s: float) -> bool:
        short_of_time = any(side.runner.worker.short_of_time for side in self._sides)
        return short_of_time or time.monotonic() - started > cap_s

    def _move_if_short(self, taken: int) -> None:
        """Move short kernels' buffers. That may recapture a CUDA graph, so whole calls warm up again."""
        are_queued = all(side.is_queued for side in self._sides)
        if self._shortest_us < SHORT_US and (are_queued or taken % SAMPLES_AT_ONCE == 0):
            for side in self._sides:
                side.runner.move()
            if not are_queued:
                self._round()

    def _round(self, lean: bool = False, poison: bool = False) -> list[Observation]:
        """If one side misses the gate, all go again, so that they keep getting the same inputs."""
        while True:
            calls = {
                side: side.call(Metering.LEAN if lean and side.is_queued else side.metering, poison)
                for side in random.SystemRandom().sample(self._sides, len(self._sides))
            }
            if len(observed := [call for side in self._sides if (call := calls[side])]) == len(calls):
                break
        # Kept up to date, since other work on the device can make any first few calls look long.
        for side, call in zip(self._sides, observed, strict=True):
            call_us = call.open_us - side.runner.calibration.window_us
            self._shortest_us = min(self._shortest_us, max(call_us, 0.0))
        return observed

    def _result(self, side: Side, summary: Summary, conditions: Conditions) -> CaseResult:
        runner, time, ranked = side.runner, summary.time, side.runner.case.role == "ranked"
        _check_byte_floor(runner, time.median_us)
        disturbances = self._disturbances.union(conditions.disturbances)
        if self._rest.has_begun and _are_noisy(summary.samples_us):
            disturbances.add("the GPU was throttled by its power cap, and resting it did not help")
        launching = weigh_launching(side, summary) if self._is_a_full_run else Launching(summary.host_us)
        audit = Audit(
            not summary.intruded, summary.judged_us, _INTRUDED * summary.intruded, summary.claimed_us
        )
        return CaseResult(
            args=runner.case.args,
            ranked=ranked,
            time=time,
            timed_by=summary.timed_by,
            **launching._asdict(),
            includes_host_time=side.waits,
            charged_all_streams=summary.outlasted_its_timer,
            work=runner.work,
            audit=audit if ranked else None,
            conditions=replace(conditions, disturbances=tuple(sorted(disturbances))),
            samples_us=summary.samples_us,
            cannot_tell=runner.checker.why_it_cannot_tell,
            errors=runner.checker.errors,
        )


def _are_disturbed(calls: Sequence[Observation]) -> bool:
    return sum(call.intruded for call in calls) > DISTURBED_SHARE * len(calls)


def _are_noisy(samples_us: Sequence[float]) -> bool:
    lower, median, upper = statistics.quantiles(samples_us, n=4, method="inclusive")
    return upper - lower > max(NOISY_FRACTION * median, NOISY_US)


def _check_byte_floor(runner: CaseRunner, median_us: float) -> None:
    device = runner.device
    floor_us = byte_floor_us(runner.bytes_to_move, device.cache_bytes, device.info.peak_bytes_per_s)
    if median_us < floor_us:
        with runner.inside_case():
            raise runner.failure(
                Verdict.REJECTED,
                f"it took {median_us:,.1f} µs a call, but moving this case's bytes takes at least "
                f"{floor_us:,.1f} µs on this device. Do all the work inside custom_kernel",
            )
