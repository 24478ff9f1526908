"""From what the judge saw of a case's calls to its samples. docs/trust.md gives the reasoning."""

import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.model import Estimate
from harness.judge.timing.window import Observation
from harness.ranking.estimates import median_estimate, spread_ties
from harness.ranking.ratios import SAME_WITHIN

EMPTY_WINDOWS_KEPT = 63
FEWEST_EMPTY_WINDOWS = 31
MOST_TIMER_US = 14.0  # the timer and its signal lengthen a window by 6 to 10 µs
UNMEASURED_TIMER_SHARE = 0.003  # what is allowed for them where no call went without them
# A worker that waits is awake for about 1.3 ms off the clock, while it replies and is stopped. In that
# time PCIe moves what the GPU's memory does in this, so using the host for part of the work gains nothing.
WAITING_US = 30.0
CLEARLY_LONGER_US = 4.0  # a kernel on one stream has been ranked 2.3 µs over its events


class EmptyWindows:
    """How much longer than the timer the judge's clock reads, in workers that hold no submission yet."""

    def __init__(self) -> None:
        self._excesses_us: deque[float] = deque(maxlen=EMPTY_WINDOWS_KEPT)

    def wanted(self) -> int:
        """Each new worker adds a few, which follows a machine that changes."""
        return max(FEWEST_EMPTY_WINDOWS - len(self._excesses_us), 2)

    def add(self, without_timer: Observation, with_timer: Observation) -> None:
        if not (without_timer.intruded or without_timer.waited or with_timer.waited):
            self._excesses_us.append(without_timer.open_us - (with_timer.reading.device_us or 0.0))

    def excess_us(self, typical_share: float) -> float:
        ordered = sorted(self._excesses_us)
        return ordered[int(typical_share * len(ordered))] if ordered else 0.0


@dataclass(frozen=True)
class Timing:
    samples_us: tuple[float, ...]
    time: Estimate
    judged_us: float  # the median on the judge's clock
    host_us: float
    refined: bool  # these hold of most samples. A refined one is the worker's own reading
    waited: bool
    intruded: bool
    outlasted_its_timer: bool


def summarise(
    timed: Sequence[Observation], untimed: Sequence[Observation], excess_us: float, margin_us: float
) -> Timing:
    """A sample is the worker's claim, but their median is never more than the margin under the judge's.

    The timer's events lengthen the window, and a forger would leave them out. So they are allowed for only
    as far as this worker's `untimed` calls, which have none, are really shorter.
    """

    def judged_us(call: Observation) -> float:
        return call.whole_us if call.intruded else call.open_us - excess_us + WAITING_US * call.waited

    bounds = list(map(judged_us, timed))
    bound_us = statistics.median(bounds)
    timer_us = (
        bound_us - statistics.median(map(judged_us, untimed))
        if untimed
        else UNMEASURED_TIMER_SHARE * bound_us
    )
    timer_us = min(max(timer_us, 0.0), MOST_TIMER_US)
    claims = spread_ties([call.reading.device_us or 0.001 for call in timed])
    claim_us = statistics.median(claims)
    if refined := claim_us >= bound_us - timer_us - margin_us:
        margin_us *= 2  # single readings of the judge's are noisier than the claims
    samples = tuple(
        round(max(claim, bound - timer_us - margin_us, 0.001), 3)
        for claim, bound in zip(claims, bounds, strict=True)
    )
    time = median_estimate(samples)
    waited = 2 * sum(call.waited for call in timed) > len(timed)
    intruded = 2 * sum(call.intruded for call in timed) >= len(timed)
    outlasted = time.median_us - claim_us > max(CLEARLY_LONGER_US, SAME_WITHIN * claim_us)
    return Timing(
        samples_us=samples,
        time=time,
        judged_us=round(max(bound_us - timer_us, 0.0), 3),
        host_us=statistics.median(call.reading.host_us for call in timed),
        refined=refined and not waited,
        waited=waited,
        intruded=intruded,
        outlasted_its_timer=outlasted and not (waited or intruded),
    )


def byte_floor_us(least_bytes: int | None, cache_bytes: int, peak_bytes_per_s: float | None) -> float:
    """No kernel is faster. A cache's worth of its writes may not have reached memory when it ends."""
    if not least_bytes or not peak_bytes_per_s:
        return 0.0
    return 1e6 * max(least_bytes - cache_bytes, 0) / peak_bytes_per_s
