"""How long to sample a case, and which of the worker's readings to charge."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from harness.judge.calls import Caller
from harness.model import Estimate
from harness.protocol import Reading
from harness.ranking.estimates import median_estimate

WARM_UP_CALLS = 2
FEWEST_SAMPLES = 6  # the fewest that give a 95% interval; taken however long they take
USUAL_SAMPLES = 20  # before a tight interval is believed
MOST_SAMPLES = 1000
TIME_CAP_S = {"cuda": 1.5, "cpu": 0.5}
TIGHT_FRACTION = 0.003  # the interval's whole width, as a share of the median
TIGHT_US = 0.1  # or three ticks of the timer
SHORT_US = 40.0  # where its buffers lie moves a kernel's time by about 0.2 µs, which is 0.5% of this
SAMPLES_AT_ONE_PLACE = 4
CLEARLY_LONGER_US = 1.5
THROTTLE_POLL_S = 0.05


@dataclass(frozen=True)
class Timing:
    samples_us: tuple[float, ...]
    time: Estimate
    host_us: float
    includes_host_time: bool
    charged_all_streams: bool


def sample(caller: Caller, throttling: set[str]) -> Timing:
    """Sample the current case until its interval is tight, adding what throttles it to `throttling`."""
    rounds = warm_up(lambda: [caller.call()], caller.move)
    readings: list[Reading] = []
    started = polled = time.monotonic()
    while True:
        readings += next(rounds)
        now = time.monotonic()
        if now - polled > THROTTLE_POLL_S:
            throttling.update(caller.device.throttling())
            polled = now
        if len(readings) >= FEWEST_SAMPLES:
            timing = summarise(readings)
            out_of_time = now - started > TIME_CAP_S[caller.device.info.kind] or caller.worker.short_of_time
            if out_of_time or is_enough(timing):
                return timing


def warm_up(call_each: Callable[[], list[Reading]], move_each: Callable[[], None]) -> Iterator[list[Reading]]:
    """Make the warm-up calls, and return the rounds of calls that count."""
    shortest_us = min(_on_any_stream_us(reading) for _ in range(WARM_UP_CALLS) for reading in call_each())

    def rounds() -> Iterator[list[Reading]]:
        for done in itertools.count():
            if shortest_us < SHORT_US and done % SAMPLES_AT_ONE_PLACE == 0:
                move_each()
                call_each()  # not counted: new addresses may mean a new graph
            yield call_each()

    return rounds()


def is_enough(timing: Timing) -> bool:
    count, estimate = len(timing.samples_us), timing.time
    tight = estimate.high_us - estimate.low_us <= max(TIGHT_FRACTION * estimate.median_us, TIGHT_US)
    return count >= MOST_SAMPLES or (count >= USUAL_SAMPLES and tight)


def summarise(readings: Sequence[Reading]) -> Timing:
    all_streams = _other_streams_work_on(readings)
    samples = tuple(max(r.stream_us, r.context_us or 0) if all_streams else r.stream_us for r in readings)
    return Timing(
        samples_us=samples,
        time=median_estimate(samples),
        host_us=statistics.median(reading.host_us for reading in readings),
        includes_host_time=2 * sum(reading.late for reading in readings) > len(readings),
        charged_all_streams=all_streams,
    )


def _on_any_stream_us(reading: Reading) -> float:
    return max(reading.stream_us, (reading.context_us or 0) - (reading.idle_lag_us or 0))


def _other_streams_work_on(readings: Sequence[Reading]) -> bool:
    """Whether the context-wide end trails the stream's by clearly more than it does in the control."""
    lags = [(r.context_us or r.stream_us) - r.stream_us for r in readings]
    idle_lag = median_estimate([r.idle_lag_us or 0.0 for r in readings])
    return statistics.median(lags) > idle_lag.high_us + CLEARLY_LONGER_US
