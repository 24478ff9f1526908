"""Which device an evaluation uses, and waiting for one's turn on it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache

import torch

from harness.core.errors import UsageError
from harness.devices.base import Device
from harness.devices.cpu import CpuDevice
from harness.sandbox.claims import try_claim

POLL_S = 0.05


def choose_gpu(option: str) -> int | None:
    """The index of the GPU that `--device` means, or None for the CPU."""
    if option == "cpu" or (option == "auto" and not torch.cuda.is_available()):
        return None
    index = int(option.partition(":")[2] or 0)
    if not torch.cuda.is_available() or index >= torch.cuda.device_count():
        raise UsageError(
            f"--device {option}: torch sees no such GPU; run `harness doctor`, or use --device cpu"
        )
    return index


@contextmanager
def use_device(option: str, notify: Callable[[str], None], has_own_core: bool = False) -> Iterator[Device]:
    """A cluster gives each job a core, so there the CPU needs no turns."""
    index = choose_gpu(option)
    if index is None:
        with nullcontext() if has_own_core else turn_on(CpuDevice.identity, "the CPU", notify):
            yield CpuDevice()
        return

    from harness.devices.cuda import card_identity

    with turn_on(card_identity(index), f"cuda:{index}", notify):
        device = _open_card(index)
        torch.cuda.set_device(index)
        yield device
        with suppress(RuntimeError):  # a task's own kernel may have broken the context
            device.free_bytes()  # a process that stays warm must not sit on the card's memory


@cache
def _open_card(index: int) -> Device:
    from harness.devices.cuda import CudaDevice

    try:
        return CudaDevice(index)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"cannot use cuda:{index}: {cause}. Look at it with nvidia-smi") from None


@contextmanager
def turn_on(identity: str, label: str, notify: Callable[[str], None]) -> Iterator[None]:
    if not (claim := try_claim(identity)):
        notify(f"waiting for {label}: another evaluation is using it")
        while not (claim := try_claim(identity)):
            time.sleep(POLL_S)
    with claim:
        yield
