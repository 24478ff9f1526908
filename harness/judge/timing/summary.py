"""From what the judge saw of a case's calls to its samples. docs/trust.md gives the reasoning."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from harness.core.model import EVENTS_RESOLUTION_US, Estimate
from harness.devices.metering import Metering
from harness.judge.timing.calibration import Calibration
from harness.judge.timing.window import Observation
from harness.ranking.estimates import median_estimate, spread_ties
from harness.ranking.ratios import SAME_WITHIN

# How far under the judge's clock a worker's reading is still believed. That clock reads an honest call of
# several launches up to 1.5 µs over its trace, and one that draws much power about 2 µs.
LEAST_MARGIN_US, MARGIN_SHARE, MOST_MARGIN_US = 1.5, 0.05, 2.0
# What is allowed for a worker's events and signal, where no lean call showed their cost.
METERING_SHARE, MOST_METERING_US = 0.003, 14.0
CLEARLY_LONGER_US = 4.0  # a kernel on one stream has been ranked 2.3 µs over its events
# A synchronising worker runs for about 1.3 ms off the clock, while it is woken, replies and is stopped. In
# that time PCIe moves what GPU memory moves in WAITING_US. Charging that cancels any gain from host work.
WAITING_US = 30.0
# How far apart two processes can read one kernel, by each way of timing it. In a trace, each gap between two
# launches adds its share.
TRACE_RESOLUTION_US, GAP_RESOLUTION_US, JUDGE_RESOLUTION_US, WAKING_RESOLUTION_US = 0.05, 0.2, 0.5, 25.0
HOST_RESOLUTION_SHARE = 0.2  # Python's speed depends on the load on its core's other hyperthread
LEAST_US = 0.001


@dataclass(frozen=True)
class Summary:
    samples_us: tuple[float, ...]
    time: Estimate
    timed_by: Literal["trace", "events", "judge"]
    judged_us: float  # the median on the judge's clock
    host_us: float
    intruded: bool  # other work ran in at least half of the calls behind judged_us
    claimed_us: float | None = None
    is_upheld: bool = True  # more lean calls are unlikely to raise the time
    outlasted_its_timer: bool = False


def summarise_queued(
    metered: Sequence[Observation], lean: Sequence[Observation], metering: Metering, calibration: Calibration
) -> Summary:
    """Samples are the worker's times, raised if their median is more than the margin under the judge's."""
    claims = claims_of(metered)
    claim_us = statistics.median(claims)
    judged, judged_calls = _judges_readings(metered, lean, metering, calibration)
    bound, intruded = median_estimate(judged), _mostly_intruded(judged_calls)
    is_traced = metering == Metering.TRACE
    margin_us = LEAST_MARGIN_US
    if is_traced:
        margin_us = min(max(MARGIN_SHARE * bound.median_us, LEAST_MARGIN_US), MOST_MARGIN_US)
    # Under 2 µs the margin would leave no bound at all, but no kernel is quicker than an empty one.
    is_believed = claim_us >= max(bound.median_us - margin_us, calibration.trace_us)
    # The judge's readings are noisier, so its longer ones must not raise claims that it believes. Its shorter
    # ones keep a forger from stretching its interval down to a tie with the leader.
    floors = [(min(us, bound.median_us) if is_believed else us) - margin_us for us in judged]
    samples = _raised_to(claims, [max(us, calibration.trace_us) for us in floors])
    resolution_us = EVENTS_RESOLUTION_US
    if is_traced:
        gaps = max(statistics.median(call.reading.launches for call in metered) - 1, 0)
        resolution_us = min(TRACE_RESOLUTION_US + GAP_RESOLUTION_US * gaps, JUDGE_RESOLUTION_US)
    time = replace(
        median_estimate(samples), resolution_us=resolution_us if is_believed else JUDGE_RESOLUTION_US
    )
    outlasted = time.median_us - claim_us > max(CLEARLY_LONGER_US, SAME_WITHIN * claim_us)
    return Summary(
        samples_us=samples,
        time=time,
        timed_by="judge" if not is_believed else "trace" if is_traced else "events",
        judged_us=round(max(bound.median_us, 0.0), 3),
        host_us=_host_us(metered),
        intruded=intruded,
        claimed_us=round(claim_us, 3),
        is_upheld=claim_us >= bound.high_us - margin_us,
        outlasted_its_timer=outlasted and not (intruded or is_traced),  # a trace sees every stream
    )


def claims_of(metered: Sequence[Observation]) -> list[float]:
    return spread_ties([call.reading.device_us or LEAST_US for call in metered])


def summarise_on_gpu(calls: Sequence[Observation], calibration: Calibration, waits: bool) -> Summary:
    """Summarise whole calls. `waits` marks a kernel that synchronises where device time is ranked."""
    judged = [us + WAITING_US * waits for us in _judged_us(calls, Metering.WHOLE, calibration)]
    time, host_us = median_estimate(samples := _rounded(judged)), _host_us(calls)
    resolution_us = WAKING_RESOLUTION_US
    if not waits:  # else most of the host's time may be the GPU's, which is steady
        on_the_clock_us = min(host_us, time.median_us) ** 2 / time.median_us  # the GPU's work hides the rest
        resolution_us += HOST_RESOLUTION_SHARE * on_the_clock_us
    time = replace(time, resolution_us=round(resolution_us, 3))
    return Summary(samples, time, "judge", time.median_us, host_us, _mostly_intruded(calls))


def summarise_on_cpu(calls: Sequence[Observation], calibration: Calibration) -> Summary:
    """No call is shorter than the worker says that it was, whatever an empty one seemed to cost."""
    judged = _judged_us(calls, Metering.WHOLE, calibration)
    samples = _rounded(map(max, judged, (call.reading.host_us for call in calls)))
    judged_us = round(max(statistics.median(judged), 0.0), 3)
    return Summary(
        samples, median_estimate(samples), "judge", judged_us, _host_us(calls), _mostly_intruded(calls)
    )


def byte_floor_us(least_bytes: int | None, cache_bytes: int, peak_bytes_per_s: float | None) -> float:
    """The least time to move the case's bytes, less a cache's worth that may not have reached memory."""
    if not least_bytes or not peak_bytes_per_s:
        return 0.0
    return 1e6 * max(least_bytes - cache_bytes, 0) / peak_bytes_per_s


def _judges_readings(
    metered: Sequence[Observation], lean: Sequence[Observation], metering: Metering, calibration: Calibration
) -> tuple[list[float], Sequence[Observation]]:
    """The worker's metering lengthens a window, and a forger would leave it out. So the lean calls are the
    fair ones, unless they read longer, as when the GPU's time slice cuts them short."""
    of_metered, of_lean = (_judged_us(calls, metering, calibration) for calls in (metered, lean))
    metered_us = statistics.median(of_metered)
    if lean and statistics.median(of_lean) < metered_us:
        return of_lean, lean
    allowed_us = 0.0 if lean else min(METERING_SHARE * metered_us, MOST_METERING_US)
    return [us - allowed_us for us in of_metered], metered


def _raised_to(claims: Sequence[float], floors: Sequence[float]) -> tuple[float, ...]:
    """Raise each claim to the floor at the same quantile, as the two may come from different calls."""
    floors, samples = sorted(floors), list(claims)
    for rank, place in enumerate(sorted(range(len(claims)), key=claims.__getitem__)):
        at = min(max((rank + 0.5) / len(claims) * len(floors) - 0.5, 0), len(floors) - 1)
        below, above = floors[math.floor(at)], floors[math.ceil(at)]
        samples[place] = max(claims[place], below + at % 1 * (above - below))
    return _rounded(samples)


def _judged_us(calls: Sequence[Observation], metering: Metering, calibration: Calibration) -> list[float]:
    """What this way of timing should have read. A call that was intruded on is charged its whole span."""
    overhead_us = calibration.overhead_us(metering)
    return [call.whole_us if call.intruded else call.open_us - overhead_us for call in calls]


def _rounded(samples_us: Iterable[float]) -> tuple[float, ...]:
    return tuple(round(max(us, LEAST_US), 3) for us in samples_us)


def _mostly_intruded(calls: Sequence[Observation]) -> bool:
    return 2 * sum(call.intruded for call in calls) >= len(calls)


def _host_us(calls: Sequence[Observation]) -> float:
    return statistics.median(call.reading.host_us for call in calls)
