"""What a process that has not loaded torch knows of this machine's devices and libraries."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.core.errors import UsageError
from harness.core.model import DeviceInfo

MEMORY_SETTING = "HARNESS_MEMORY_GB"
USABLE_SHARE = 0.75  # of GPU memory; a desktop may hold the rest. With less free, an OOM is the machine's


@dataclass(frozen=True)
class DeviceChoice:
    label: str  # as --device names it
    identity: str  # the GPU's UUID, as CUDA_VISIBLE_DEVICES takes it; "cpu" for the CPU
    info: DeviceInfo
    usable_bytes: float | None = None  # decides which benchmarks are run
    properties: Mapping[str, int | str] = field(default_factory=dict, compare=False)  # as torch names them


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


def usable_bytes(device: DeviceInfo) -> float | None:
    if not (setting := os.environ.get(MEMORY_SETTING, "").strip()):
        return device.memory_bytes and USABLE_SHARE * device.memory_bytes
    number = re.fullmatch(r"([0-9]*\.?[0-9]+) *(?:GB?)?", setting, re.IGNORECASE)
    if not (number and float(number[1])):
        raise UsageError(f"{MEMORY_SETTING}: expected gigabytes above 0, such as 6 or 7.5, got `{setting}`")
    return min(1e9 * float(number[1]), device.memory_bytes or math.inf)
