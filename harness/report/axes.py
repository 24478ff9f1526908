"""Scales with round ticks. A position is in the drawing's own units."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

MOST_INTERVALS = 6
MOST_TIME_INTERVALS = 4  # fewer on a date axis, whose labels are wide
LOG_FROM_RATIO = 5  # a narrower range has too few round values on a log scale
_DAY = 86_400
_TIME_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: float  # the position of `low`
    end: float
    ticks: list[tuple[float, str]]
    logarithmic: bool = False

    def at(self, value: float) -> float:
        low, high, value = (math.log(v) if self.logarithmic else v for v in (self.low, self.high, value))
        return round(self.start + (self.end - self.start) * (value - low) / (high - low), 1)


def linear_axis(low: float, high: float, start: float, end: float) -> Axis:
    step = _round_step((high - low) / MOST_INTERVALS)
    values = [step * n for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
    return Axis(values[0], values[-1], start, end, _labelled(values))


def duration_axis(low: float, high: float, start: float, end: float) -> Axis:
    """Logarithmic where the times lie far apart, so that a late, small gain still shows."""
    if high / low < LOG_FROM_RATIO:
        margin = max((high - low) / 20, low / 50)  # keeps the record off the axis line
        return linear_axis(low - margin, high + margin, start, end)
    return log_axis(low, high, start, end)


def log_axis(low: float, high: float, start: float, end: float) -> Axis:
    low, high = low / 1.25, high * 1.25
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = [m * 10.0**d for d in decades for m in ((1, 2, 5) if len(decades) <= 4 else (1,))]
    values = [value for value in values if low <= value <= high]
    return Axis(low, high, start, end, _labelled(values[:: 1 + len(values) // 10]), logarithmic=True)


def date_axis(first: datetime, last: datetime, start: float, end: float) -> Axis:
    """Its values are POSIX times."""
    margin = max((last - first).total_seconds() * 0.05, 1)
    low, high = first.timestamp() - margin, last.timestamp() + margin
    least = (high - low) / MOST_TIME_INTERVALS
    step = next((s for s in _TIME_STEPS if s >= least), None) or _DAY * math.ceil(least / _DAY)
    form = "%H:%M:%S" if step < 60 else "%H:%M" if step < _TIME_STEPS[-2] else "%m-%d %H:%M"
    form = "%Y-%m-%d" if step >= _DAY else form
    values = range(math.ceil(low / step) * step, math.floor(high) + 1, step)
    return Axis(low, high, start, end, [(v, f"{datetime.fromtimestamp(v, UTC):{form}}") for v in values])


def _round_step(least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(least))
    return next(m * decade for m in (1, 2, 5, 10, 20) if m * decade >= least)


def _labelled(values: list[float]) -> list[tuple[float, str]]:
    return [(value, f"{value:,.8g}") for value in values]
