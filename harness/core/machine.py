"""What a process that has not loaded torch knows of this machine's devices and libraries."""

import re
from dataclasses import dataclass

from harness.core.errors import UsageError
from harness.core.model import DeviceInfo


@dataclass(frozen=True)
class DeviceChoice:
    label: str  # as --device names it
    identity: str  # this very card, as CUDA_VISIBLE_DEVICES takes it; "cpu" for the CPU
    info: DeviceInfo


@dataclass(frozen=True)
class Machine:
    devices: tuple[DeviceChoice, ...]  # those that --device chose
    libraries: dict[str, str]


def check_device_option(option: str, on_cluster: bool = False) -> None:
    if not re.fullmatch(r"auto|all|cpu|cuda(:[0-9]{1,3}(,(cuda:)?[0-9]{1,3})*)?", option):
        raise UsageError(
            f"--device: expected auto, cpu or cuda:N (for several, cuda:N,M or all), got `{option}`"
        )
    if on_cluster and ":" in option:
        raise UsageError(f"--device {option}: Ray chooses the card; give auto, cpu or cuda")
