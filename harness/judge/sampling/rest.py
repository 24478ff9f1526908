"""Resting a card that heavy calls drive into its power cap, so that each call starts at the same clocks.

The card's own report of the cap lags by several calls, so it only tells when to begin.
"""

import time

from harness.devices.base import Device

HEAVY_CALL_S = 0.01  # with its reference and its check. In a lighter one the GPU is idle for most of the time
REST_SHARE, LONGEST_REST_S = 1.5, 0.1


class Rest:
    has_begun = False

    def __init__(self, device: Device) -> None:
        self._device = device

    def after(self, call_s: float) -> None:
        if call_s > HEAVY_CALL_S:
            self.has_begun = self.has_begun or self._device.is_at_power_cap()
            if self.has_begun:
                time.sleep(min(REST_SHARE * call_s, LONGEST_REST_S))
