"""What the clocks read for an empty kernel, in a worker that holds no submission yet.

Each worker needs its own figures: a switch to one context can take 1 µs longer than a switch to another.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from harness.devices.base import Clock
from harness.devices.metering import Metering
from harness.judge.timing.window import Observation

EMPTY_WINDOWS = 32
ROUGH_EMPTY_WINDOWS = 12  # enough where Python's own jitter is in the time
EMPTY_READINGS = 3  # of the worker's events and trace, which are steadier


@dataclass(frozen=True)
class Calibration:
    window_us: float = 0.0
    events_us: float = 0.0
    trace_us: float = 0.0

    def overhead_us(self, metering: Metering) -> float:
        """How much longer a lean window is than what this way of timing reads."""
        readings_us = {Metering.TRACE: self.trace_us, Metering.EVENTS: self.events_us}
        return self.window_us - readings_us.get(metering, 0.0)


def calibrate(
    empty_call: Callable[[Metering], Observation], clock: Clock, for_device_time: bool
) -> Calibration:
    def undisturbed(metering: Metering, count: int) -> list[Observation]:
        calls = (empty_call(metering) for _ in range(count))
        return [call for call in calls if not call.intruded and call.queued == clock.can_queue]

    def typical(readings_us: Iterable[float]) -> float:
        ordered = sorted(readings_us)
        return ordered[int(clock.typical_share * len(ordered))] if ordered else 0.0

    events_us, trace_us = (
        typical(call.reading.device_us or 0.0 for call in undisturbed(each, EMPTY_READINGS * for_device_time))
        for each in (Metering.EVENTS, Metering.TRACE)
    )
    barest = Metering.LEAN if clock.can_queue else Metering.WHOLE
    calls = undisturbed(barest, EMPTY_WINDOWS if for_device_time else ROUGH_EMPTY_WINDOWS)
    return Calibration(typical(call.open_us for call in calls), events_us, trace_us)
