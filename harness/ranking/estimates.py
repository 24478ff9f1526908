"""Medians and scores with intervals.

Timer readings are full of ties, on which a bootstrap gives NaN or no width. Order statistics need
no assumption about the distribution.
"""

import itertools
import math
import random
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from harness.core.model import Estimate
from harness.task.schema import RankingRule

TAIL_PROBABILITY = 0.025  # on each side: a 95% interval
# From 64 samples of one bell-shaped group, the median's interval is about half their interquartile range.
# One that is much wider spans a gap.
SAMPLES_TO_SEE_GROUPS, GAP_SHARE = 64, 0.7
PROMISED_TICK_US = 0.5  # the documented resolution of CUDA events, used if the readings reveal no tick
SAME_TICK_US = 0.0035  # a trace converts the GPU's time to the host's, which moves it by a nanosecond or two
LONGEST_TICK_US = 1.1  # an H100's is 0.032, and older cards' about 1


def median_estimate(samples: Sequence[float]) -> Estimate:
    ordered = sorted(samples)
    outside = _samples_outside_interval(len(ordered))
    return Estimate(statistics.median(ordered), ordered[outside], ordered[-1 - outside])


def lies_between_two_groups(samples: Sequence[float]) -> bool:
    """Whether the median's interval spans a gap between two large groups. Narrowing it would take hundreds
    more samples, or never end. On an H200 a stall of 1.4 µs lands in half the calls of a 60 µs kernel."""
    if len(samples) < SAMPLES_TO_SEE_GROUPS:
        return False
    median, (lower, _, upper) = median_estimate(samples), statistics.quantiles(samples, n=4)
    return median.high_us - median.low_us > GAP_SHARE * (upper - lower)


def spread_ties(readings: Sequence[float]) -> list[float]:
    """Equal readings of a timer, spread evenly over the tick that they stand for, in no particular order.

    Otherwise the median could only be a whole tick, and its interval would often have no width.
    """
    places: dict[float, list[int]] = defaultdict(list)
    tick_start = -math.inf
    for place, reading in sorted(enumerate(readings), key=lambda pair: pair[1]):
        tick_start = tick_start if reading - tick_start < SAME_TICK_US else reading
        places[tick_start].append(place)
    gaps = (later - earlier for earlier, later in itertools.pairwise(sorted(places)))
    tick = min((gap for gap in gaps if gap <= LONGEST_TICK_US), default=PROMISED_TICK_US)
    spread, shuffle = list(readings), random.Random(sum(readings)).shuffle
    for reading, tied in places.items():
        shuffle(tied)
        for order, place in enumerate(tied):
            spread[place] = reading + tick * ((order + 0.5) / len(tied) - 0.5)
    return spread


def score_estimate(times: Sequence[Estimate], rule: RankingRule) -> Estimate:
    """Cases are sampled independently, so errors add in quadrature. Rule `last` passes in a single case."""
    combine = statistics.geometric_mean if rule == "geom" else statistics.fmean
    medians_us = [time.median_us for time in times]
    score_us = combine(medians_us)

    def reach_us(ends_us: Iterable[float]) -> float:
        """The score's error on one side: move each case in turn to that end, and combine the shifts."""
        moved = ([*medians_us[:place], end, *medians_us[place + 1 :]] for place, end in enumerate(ends_us))
        return math.hypot(*(combine(each) - score_us for each in moved))

    lows_us = [time.low_us for time in times]
    return Estimate(
        score_us,
        max(score_us - reach_us(lows_us), combine(lows_us)),
        score_us + reach_us(time.high_us for time in times),
        combine([time.median_us + time.resolution_us for time in times])
        - score_us,  # resolutions add linearly: one process's bias affects all its cases
    )


@cache
def _samples_outside_interval(count: int) -> int:
    """How many sorted samples lie beyond each end of the median's 95% interval. With fewer than six
    samples, even the full range is short of 95%."""
    outside, ways = 0, 1
    while (ways := ways + math.comb(count, outside + 1)) / 2**count <= TAIL_PROBABILITY:
        outside += 1
    return outside
