"""What the NVIDIA driver says of itself, and which torch it can run.

`make` runs this module before anything is installed, so it uses the standard library alone.
"""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path

CUDA_12_TORCH = "torch<2.11"  # from 2.11 on, PyPI's wheel is built with CUDA 13
OLDEST_CUDA_13_CARD = 75
_NO_DEVICE, _STUB_LIBRARY = 100, 34
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_NVIDIA, _DISPLAY_CONTROLLER = "0x10de", "0x03"
_PCI_DEVICES = Path("/sys/bus/pci/devices")


@dataclass(frozen=True)
class Driver:
    cuda: tuple[int, int]  # the newest CUDA version that the driver supports
    architectures: tuple[int, ...] = ()  # of the visible GPUs
    error: str | None = None  # why cuInit failed


def ask_driver() -> Driver | None:
    """None if there is no driver. This initialises CUDA, so children forked afterwards cannot use it."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    number = ctypes.c_int()
    if (status := cuda.cuInit(0)) == _STUB_LIBRARY:
        return None
    cuda.cuDriverGetVersion(ctypes.byref(number))
    version = number.value // 1000, number.value % 1000 // 10
    if status:
        name = ctypes.c_char_p()
        cuda.cuGetErrorName(status, ctypes.byref(name))
        return Driver(version, error=None if status == _NO_DEVICE else (name.value or b"an error").decode())

    def attribute(key: int, index: int) -> int:
        cuda.cuDeviceGetAttribute(ctypes.byref(number), key, index)
        return number.value

    cuda.cuDeviceGetCount(ctypes.byref(number))
    cards = range(number.value)
    return Driver(
        version, tuple(10 * attribute(_CAPABILITY_MAJOR, i) + attribute(_CAPABILITY_MINOR, i) for i in cards)
    )


def has_card() -> bool:
    """Whether an NVIDIA GPU is on the PCI bus, with or without a working driver."""
    return any(
        (device / "vendor").read_text().startswith(_NVIDIA)
        and (device / "class").read_text().startswith(_DISPLAY_CONTROLLER)
        for device in _PCI_DEVICES.glob("*")
    )


def why_no_gpu() -> str | None:
    """Why no GPU is visible, or None if the machine just has none. Call only when none was found."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"CUDA_VISIBLE_DEVICES={visible} shows no GPU; unset it to use one"
    if has_card():
        return (
            "This machine has an NVIDIA GPU, but no driver shows it. Install NVIDIA's driver, start the "
            "container with `--gpus all`, or ask the cluster's scheduler for a GPU"
        )
    return None


def torch_requirement(driver: Driver | None) -> str:
    if driver and (driver.cuda < (13, 0) or any(card < OLDEST_CUDA_13_CARD for card in driver.architectures)):
        return CUDA_12_TORCH
    return "torch"


if __name__ == "__main__":
    print(torch_requirement(ask_driver()))
