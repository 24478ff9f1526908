"""Which devices `--device` means. Asking starts CUDA, so it is done in a process that then ends."""

import os
import re
from multiprocessing.connection import Connection

import torch

from harness.core.errors import UsageError
from harness.core.machine import DeviceChoice, Machine
from harness.core.toolchain import library_versions
from harness.devices.base import Device
from harness.devices.cpu import CpuDevice
from harness.devices.cuda import Card, CudaDevice


def answer(channel_fd: int) -> None:
    with Connection(channel_fd) as channel:
        option, environment = channel.recv()
        os.environ.update(environment)
        try:
            channel.send(Machine(_choose(option), library_versions()))
        except UsageError as error:
            channel.send(error)


def open_device(choice: DeviceChoice) -> Device:
    """Before anything else in this process uses CUDA. The card is then its only one."""
    if choice.info.kind == "cpu":
        return CpuDevice()
    os.environ["CUDA_VISIBLE_DEVICES"] = choice.identity
    os.environ.pop("CUDA_DEVICE_MAX_CONNECTIONS", None)  # the clock's streams must not share a queue
    try:
        return CudaDevice(0, choice.label)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"cannot use {choice.label}: {cause}. Look at it with nvidia-smi") from None


def _choose(option: str) -> tuple[DeviceChoice, ...]:
    present = 0 if option == "cpu" or not torch.cuda.is_available() else torch.cuda.device_count()
    if option in ("cpu", "auto") and not present:
        return (DeviceChoice("cpu", "cpu", CpuDevice().info),)
    indices = range(present or 1) if option == "all" else list(map(int, re.findall("[0-9]+", option))) or [0]
    if max(indices) >= present:
        raise UsageError(
            f"--device {option}: torch sees no such GPU; run `harness doctor`, or use --device cpu"
        )
    cards = {index: Card(index) for index in indices}
    return tuple(DeviceChoice(f"cuda:{index}", card.identity, card.info) for index, card in cards.items())
