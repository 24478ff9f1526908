"""Whether a case is GPU-bound or launch-bound. Nothing here is ranked, so the worker's times are trusted."""

import statistics
from typing import Literal, NamedTuple

from harness.devices.metering import Metering
from harness.judge.case_runner import PATIENCE_S
from harness.judge.sampling.side import MOST_MISSES, Side
from harness.judge.timing.summary import Summary

CALLS_IN_A_LOOP = 5
DEVICE_TIME_CALLS = 3
COLD_START_US = 200.0  # a process that was just woken takes up to this much longer than one in a loop


class Launching(NamedTuple):
    host_us: float
    device_us: float | None = None  # set only when the ranked time is the whole call's
    limited_by: Literal["device", "launching"] | None = None


def weigh_launching(side: Side, summary: Summary) -> Launching:
    """This may make a few more calls."""
    host_us, time_us = summary.host_us, summary.time.median_us
    if not side.can_queue:
        return Launching(host_us)
    if host_us < time_us / 2:
        return Launching(host_us, limited_by="device")
    if (device_us := time_us if side.is_queued else _device_us(side)) is None:
        return Launching(host_us)
    in_a_loop_us = _host_us_in_a_loop(side) if host_us < 10 * COLD_START_US else None
    least_us, host_us = in_a_loop_us or host_us - COLD_START_US, in_a_loop_us or host_us
    limit: Literal["device", "launching"] | None = None
    if host_us <= device_us or least_us > device_us:
        limit = "device" if host_us <= device_us else "launching"
    return Launching(host_us, None if side.is_queued else device_us, limit)


def _device_us(side: Side) -> float | None:
    readings: list[float] = []
    for _ in range(DEVICE_TIME_CALLS * MOST_MISSES):
        if (call := side.call(Metering.EVENTS)) and call.reading.device_us:
            readings.append(call.reading.device_us)
        if not side.can_queue or len(readings) == DEVICE_TIME_CALLS:
            break
    return statistics.median(readings) if readings else None


def _host_us_in_a_loop(side: Side) -> float | None:
    if not side.runner.code.keeps_its_inputs:
        return None
    call = side.runner.call(Metering.EVENTS, 2 * PATIENCE_S, repeats=CALLS_IN_A_LOOP)
    return call.reading.host_us if call.queued else None
