"""Which devices `--device` means, or why none is usable. It starts CUDA, so it runs in its own process."""

import os
import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from multiprocessing.connection import Connection

import torch

from harness.core.driver import Driver, ask_driver, has_card, torch_requirement
from harness.core.errors import UsageError
from harness.core.machine import DeviceChoice, Machine, usable_bytes
from harness.core.nvcc import build_only_for
from harness.core.text import first_line
from harness.core.toolchain import library_versions
from harness.devices.base import Device
from harness.devices.cpu import CpuDevice
from harness.devices.cuda import NO_SHARED_MEMORY, Card, CudaDevice

OLDEST_DRIVER = (12, 0)
OLDEST_CARD = 70

# Device properties that kernels often derive their constants from.
_FOR_BUILDS = (
    *("name", "major", "minor", "total_memory", "L2_cache_size", "warp_size", "multi_processor_count"),
    *("max_threads_per_multi_processor", "regs_per_multiprocessor", "shared_memory_per_block_optin"),
    *("shared_memory_per_block", "shared_memory_per_multiprocessor"),
)


def answer(channel_fd: int) -> None:
    with Connection(channel_fd) as channel:
        option, environment = channel.recv()
        os.environ.update(environment)
        try:
            channel.send(Machine(_choose(option), library_versions()))
        except UsageError as error:
            channel.send(error)


def open_device(choice: DeviceChoice) -> Device:
    """Call before anything else in this process uses CUDA. Hides every GPU but the chosen one."""
    if choice.info.kind == "cpu":
        return CpuDevice()
    os.environ["CUDA_VISIBLE_DEVICES"] = choice.identity
    build_only_for(choice.info.architecture or 0)  # for a task that builds its reference
    try:
        return CudaDevice(0, choice.label)
    except RuntimeError as error:
        cause = first_line(str(error))
        raise UsageError(f"cannot use {choice.label}: {cause}. Look at it with nvidia-smi") from None


def _choose(option: str) -> tuple[DeviceChoice, ...]:
    present = 0 if option == "cpu" else _count_cards()
    if option in ("cpu", "auto") and not present:
        cpu = CpuDevice().info
        return (DeviceChoice("cpu", "cpu", cpu, usable_bytes(cpu)),)
    indices = range(present or 1) if option == "all" else list(map(int, re.findall("[0-9]+", option))) or [0]
    if max(indices) >= present:
        raise UsageError(
            f"--device {option}: torch sees no such GPU; run `harness doctor`, or use --device cpu"
        )
    return tuple(map(_usable_card, dict.fromkeys(indices)))


def _count_cards() -> int:
    with warnings.catch_warnings(action="ignore"):  # torch's warning about an old driver gives no remedy
        if torch.cuda.is_available():
            return torch.cuda.device_count()
    if why := why_torch_sees_none(ask_driver(), torch.version.cuda):
        raise _unusable("this machine's GPU", why)
    return 0


def _usable_card(index: int) -> DeviceChoice:
    label, card = f"cuda:{index}", Card(index)
    if not card.is_shared():
        raise _unusable(
            label,
            "its compute mode allows one context at most, and the judge and its worker each need their own. "
            "Have its administrator run `nvidia-smi --compute-mode=DEFAULT`, or ask the scheduler for that",
        )
    if not card.can_share_memory():
        raise _unusable(label, NO_SHARED_MEMORY)
    if why := why_torch_has_no_code(card.info.architecture or 0, torch.cuda.get_arch_list(), ask_driver()):
        raise _unusable(label, why)
    known = torch.cuda.get_device_properties(index)
    properties = {name: getattr(known, name) for name in _FOR_BUILDS if hasattr(known, name)}
    return DeviceChoice(label, card.identity, card.info, usable_bytes(card.info), properties)


def _unusable(card: str, why: str) -> UsageError:
    return UsageError(f"{card} cannot be used: {why}. To go on without it, give --device cpu")


def why_torch_sees_none(driver: Driver | None, torch_cuda: str | None) -> str | None:
    """Why torch sees no GPU, or None if the driver shows none either."""
    if driver and driver.error and has_card():
        return (
            f"its driver does not start ({driver.error}). Look at it with nvidia-smi; "
            "after an update of the driver, restart the machine"
        )
    if not (driver and driver.architectures):
        return None
    runs = f"its driver runs CUDA {driver.cuda[0]}.{driver.cuda[1]} at most"
    if driver.cuda < OLDEST_DRIVER:
        return f"{runs}. Update the driver to 525 or later"
    if not torch_cuda:
        return f"this torch is built without CUDA. {_reinstall(driver)}"
    if int(torch_cuda.partition(".")[0]) > driver.cuda[0]:
        return f"{runs}, and this torch is built with CUDA {torch_cuda}. {_reinstall(driver)}"
    return f"torch cannot start CUDA. See why with `{_python()} -c 'import torch; torch.cuda.init()'`"


def why_torch_has_no_code(architecture: int, built_for: Sequence[str], driver: Driver | None) -> str | None:
    """`built_for` is as torch lists it. Machine code runs on later cards of its generation, PTX on any."""
    for entry in built_for:
        kind, _, number = entry.rstrip("af").partition("_")
        if int(number) <= architecture and (kind == "compute" or int(number) // 10 == architecture // 10):
            return None
    if architecture < OLDEST_CARD:
        return f"it is sm_{architecture}, and the torch on PyPI has no code for a card older than a V100"
    return f"this torch has no code for sm_{architecture}. {_reinstall(driver)}" if built_for else None


def _reinstall(driver: Driver | None) -> str:
    return f"Run `{_python()} -m pip install --force-reinstall {shlex.quote(torch_requirement(driver))}`"


def _python() -> str:
    return shlex.quote(sys.executable)
