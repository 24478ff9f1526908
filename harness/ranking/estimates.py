"""Medians and scores with intervals.

Timer readings are full of ties, on which a bootstrap gives NaN or no width. Order statistics need
no assumption about the distribution.
"""

import math
import statistics
from collections.abc import Sequence
from functools import cache

from harness.core.model import Estimate
from harness.task.schema import RankingRule

TAIL_PROBABILITY = 0.025  # on each side: a 95% interval


def median_estimate(samples: Sequence[float]) -> Estimate:
    ordered = sorted(samples)
    outside = _samples_outside_interval(len(ordered))
    return Estimate(statistics.median(ordered), ordered[outside], ordered[-1 - outside])


def score_estimate(times: Sequence[Estimate], rule: RankingRule) -> Estimate:
    """Combine the cases' ends as their medians are, which errs on the wide side. `last` ranks one case."""
    combine = statistics.geometric_mean if rule == "geom" else statistics.fmean
    return Estimate(
        combine([time.median_us for time in times]),
        combine([time.low_us for time in times]),
        combine([time.high_us for time in times]),
    )


@cache
def _samples_outside_interval(count: int) -> int:
    """How many can be dropped from each end. Under six samples, even the full range is short of 95%."""
    outside, ways = 0, 1
    while (ways := ways + math.comb(count, outside + 1)) / 2**count <= TAIL_PROBABILITY:
        outside += 1
    return outside
