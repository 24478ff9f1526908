"""The current cost of a context switch on a GPU, which varies with the GPU's clocks."""

import statistics
from collections import deque

RECENT_SWITCHES = 7
LONGEST_SWITCH_US = 1000.0  # beyond this, another context has had a time slice
SWITCHES_IN_A_DETOUR = 1.5  # a detour through another context takes at least two switches


class SwitchCost:
    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=RECENT_SWITCHES)
        self._shortest_us = LONGEST_SWITCH_US

    def add(self, measured_us: float, from_unbroken_watch: bool) -> None:
        """Ignore a watch that lost the GPU: it ends only when it runs again, maybe after the next watch
        began. Count a detour as the shortest switch, so that a worker's turn cannot inflate the cost."""
        if from_unbroken_watch:
            self._shortest_us = min(self._shortest_us, measured_us)
            direct = measured_us < SWITCHES_IN_A_DETOUR * self._shortest_us
            self._recent.append(measured_us if direct else self._shortest_us)

    @property
    def us(self) -> float:
        return statistics.median(self._recent) if self._shortest_us < LONGEST_SWITCH_US else 0.0

    def is_detour(self, measured_us: float) -> bool:
        return measured_us >= SWITCHES_IN_A_DETOUR * self.us
