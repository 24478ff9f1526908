"""One submission's calls of one case: how each is timed, and their summary."""

import time

from harness.devices.metering import Metering
from harness.judge.case_runner import PATIENCE_S, CaseRunner
from harness.judge.sampling.rest import Rest
from harness.judge.timing.summary import Summary, summarise_on_cpu, summarise_on_gpu, summarise_queued
from harness.judge.timing.window import Observation

MOST_MISSES = 3  # calls in a row not queued before the gate opened. Then the kernel must be synchronising


class Side:
    def __init__(self, runner: CaseRunner, rest: Rest) -> None:
        self.runner, self._rest = runner, rest
        self.metering = Metering.EVENTS if runner.ranks_device_time else Metering.WHOLE
        self.can_queue = runner.device.clock.can_queue
        self.metered: list[Observation] = []
        self.lean: list[Observation] = []
        self._host_us = 0.0
        self._misses = 0

    @property
    def is_queued(self) -> bool:
        return self.metering != Metering.WHOLE

    @property
    def waits(self) -> bool:
        """Whether the kernel synchronises, and so is charged whole calls though device time is ranked."""
        return self.runner.ranks_device_time and not self.can_queue

    def call(self, metering: Metering, poison: bool = False) -> Observation | None:
        """None if the call should have been queued, but had not returned when the gate opened.

        Part of its Python was then on the clock, so the call is no sample, and the next gets more time. A
        worker cannot pick its inputs this way, since it must decide before they exist.
        """
        metering = metering if self.can_queue else Metering.WHOLE
        started = time.monotonic()
        observed = self.runner.call(metering, PATIENCE_S + 2 * self._host_us / 1e6, poison=poison)
        self._rest.after(time.monotonic() - started)
        missed = metering != Metering.WHOLE and not observed.queued
        if not (missed and self._misses):  # a synchronising call uses up any patience, so stop raising it
            self._host_us = observed.reading.host_us
        self._misses = self._misses + 1 if missed else 0
        if self._misses == MOST_MISSES:
            self.can_queue, self.metering = False, Metering.WHOLE
        return None if missed else observed

    def summary(self) -> Summary:
        calibration = self.runner.calibration
        if self.is_queued:
            return summarise_queued(self.metered, self.lean, self.metering, calibration)
        if self.runner.device.clock.can_queue:
            return summarise_on_gpu(self.metered, calibration, self.waits)
        return summarise_on_cpu(self.metered, calibration)
