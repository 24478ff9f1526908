"""What NVML says of a card. It is only ever read: the harness changes no setting."""

from collections.abc import Callable
from typing import Any

import pynvml

# NVML's clock event reasons. Idling, and clocks that the owner set, are not throttling. A healthy GPU reaches
# its power cap under any heavy load, so the cap is reported separately.
_POWER_CAP_BIT = 0x04
_THROTTLE_BITS = {
    0x08: "a hardware slowdown",
    0x20: "its temperature",
    0x40: "a hardware thermal limit",
    0x80: "its power brake",
}


def throttle_reasons(bits: int) -> list[str]:
    return [f"the GPU was throttled by {cause}" for bit, cause in _THROTTLE_BITS.items() if bits & bit]


class Monitor:
    def __init__(self, identity: str) -> None:
        _if_supported(pynvml.nvmlInit)
        self._card = _if_supported(pynvml.nvmlDeviceGetHandleByUUID, identity)

    def driver_version(self) -> str | None:
        version: str | None = _if_supported(pynvml.nvmlSystemGetDriverVersion)
        return version

    def clocks_mhz(self) -> tuple[int | None, int | None]:
        read = pynvml.nvmlDeviceGetClockInfo
        return self._ask(read, pynvml.NVML_CLOCK_SM), self._ask(read, pynvml.NVML_CLOCK_MEM)

    def throttling(self) -> list[str]:
        return throttle_reasons(self._reasons())

    def is_at_power_cap(self) -> bool:
        return bool(self._reasons() & _POWER_CAP_BIT)

    def _reasons(self) -> int:
        return self._ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons) or 0

    def _ask(self, query: Callable[..., Any], *arguments: object) -> Any:
        return self._card and _if_supported(query, self._card, *arguments)


def _if_supported(query: Callable[..., Any], *arguments: object) -> Any:
    """Consumer cards, MIG slices and containers each refuse some queries."""
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None
