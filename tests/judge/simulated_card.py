"""A kernel on a GPU that is not there, as the sampling sees it, with the noise and costs of an H200."""

import random
from dataclasses import dataclass, field
from types import SimpleNamespace

from harness.core.model import Conditions, DeviceInfo, Work
from harness.devices.metering import Metering
from harness.judge.timing.calibration import Calibration
from harness.judge.timing.window import Observation
from harness.worker.protocol import Reading

CALIBRATION = Calibration(window_us=9.5, events_us=3.0, trace_us=0.6)
EVENTS_OVER_TRACE_US = CALIBRATION.events_us - CALIBRATION.trace_us
METERING_US = 7.0  # by which the worker's own timing lengthens a window
COLD_US = 100.0
STALL_US = 1.4
WHOLE_SPAN_US = 5000.0


@dataclass
class SimulatedRunner:
    true_us: float
    seed: int = 0
    host_us: float = 20.0  # in a loop
    noise_us: float = 0.05
    claim: object = None  # from an honest reading to a forger's
    tracing_us: float = 0.0  # what tracing adds to it; None if there is no trace
    waits_from: float = float("inf")  # this call on, it waits for the GPU
    intruded: object = frozenset()  # the calls, by number
    offset_us: float = 0.0  # by which the judge's clock reads this kernel long
    launches: int = 1
    is_power_capped: bool = False
    ranks_device_time: bool = True
    keeps_its_inputs: bool = True
    is_the_reference: bool = False
    stalled_share: float = 0.0  # of the calls, which take STALL_US longer
    calls: list = field(default_factory=list)
    moves: int = 0

    def __post_init__(self):
        self._rng, self.calibration, self.work = random.Random(self.seed), CALIBRATION, Work()
        self.case = SimpleNamespace(args={}, role="ranked")
        self.checker = SimpleNamespace(why_it_cannot_tell="", errors=None)
        self.bytes_to_move = 0
        self.worker, self.code = SimpleNamespace(short_of_time=False), self
        self.device = SimpleNamespace(
            info=DeviceInfo(name="card", kind="cuda", method="device-time/1"),
            clock=SimpleNamespace(can_queue=True),
            cache_bytes=0,
            is_at_power_cap=lambda: self.is_power_capped,
            throttling=list,
            conditions=Conditions,
        )

    def move(self):
        self.moves += 1

    def call(self, metering, patience_s, poison=False, repeats=1):
        number, true_us = len(self.calls), self.true_us + self._rng.gauss(0, self.noise_us)
        if self.stalled_share and self._rng.random() < self.stalled_share:
            true_us += STALL_US
        self.calls.append(metering)
        host_us = self.host_us + COLD_US * (repeats == 1)
        if number >= self.waits_from:
            host_us += true_us + 1e6 * patience_s * (metering != Metering.WHOLE)
        queued = metering != Metering.WHOLE and host_us < 1e6 * patience_s
        device_us = {
            Metering.EVENTS: true_us + EVENTS_OVER_TRACE_US,
            Metering.TRACE: None if self.tracing_us is None else true_us + self.tracing_us,
        }.get(metering)
        open_us = true_us if queued else max(true_us, self.host_us)
        open_us += CALIBRATION.overhead_us(Metering.TRACE) + self.offset_us + self._rng.gauss(0, 0.6)
        if self.claim:
            device_us = device_us and self.claim(device_us)
        elif metering != Metering.LEAN:
            open_us += METERING_US
        reading = Reading(device_us and round(device_us, 3), host_us, False, self.launches)
        return Observation(open_us, WHOLE_SPAN_US, reading, queued, number in self.intruded)
