"""Which device an evaluation uses, and waiting for one's turn on it."""

import errno
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from harness.devices.base import Device
from harness.devices.cpu import CpuDevice
from harness.errors import UsageError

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
def use_device(option: str, notify: Callable[[str], None]) -> Iterator[Device]:
    index = choose_gpu(option)
    if index is None:
        with _turn(CpuDevice.identity, "the CPU", notify):
            yield CpuDevice()
        return

    from harness.devices.cuda import CudaDevice, card_identity

    with _turn(card_identity(index), f"cuda:{index}", notify):
        try:
            device = CudaDevice(index)
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise UsageError(f"cannot use cuda:{index}: {cause}. Look at it with nvidia-smi") from None
        yield device


@contextmanager
def _turn(identity: str, label: str, notify: Callable[[str], None]) -> Iterator[None]:
    """The lock is an abstract socket name: shared by all users, with no file, and freed by any death."""
    with socket.socket(socket.AF_UNIX) as lock:
        waiting = False
        while True:
            try:
                lock.bind(f"\0kernel-harness/{identity}")
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            if not waiting:
                notify(f"waiting for {label}: another evaluation is using it")
                waiting = True
            time.sleep(POLL_S)
        yield
