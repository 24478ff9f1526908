"""Building and launching machine.cu, on a GPU or on the CPU."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver, nvrtc

SOURCE = Path(__file__).with_name("machine.cu").read_bytes()
THREADS = 128


def run_stage(state: list[int], limbs: int, lanes: int, device: torch.device) -> None:
    """`state` holds the fields of machine.cu's State, in order."""
    packed = (ctypes.c_int64 * len(state))(*state)
    if device.type == "cpu":
        _on_cpu(limbs)(packed)
        return
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(packed))
    shape, stream = (-(-lanes // THREADS), 1, 1, THREADS, 1, 1), torch.cuda.current_stream().cuda_stream
    _checked(driver.cuLaunchKernel(_on_gpu(limbs, device), *shape, 0, stream, ctypes.addressof(arguments), 0))


def build_cubin(limbs: int, architecture: int) -> bytes:
    program = _checked(nvrtc.nvrtcCreateProgram(SOURCE, b"machine.cu", 0, [], []))
    options = [f"--gpu-architecture=sm_{architecture}".encode(), f"-DLIMBS={limbs}".encode()]
    _checked(nvrtc.nvrtcCompileProgram(program, len(options), options))
    cubin = bytearray(_checked(nvrtc.nvrtcGetCUBINSize(program)))
    _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
    return bytes(cubin)


@cache
def _on_gpu(limbs: int, device: torch.device) -> Any:
    major, minor = torch.cuda.get_device_capability(device)
    module = _checked(driver.cuModuleLoadData(build_cubin(limbs, 10 * major + minor)))
    return _checked(driver.cuModuleGetFunction(module, b"run_stage"))


@cache
def _on_cpu(limbs: int) -> Callable[[Any], object]:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/machine.so"
        flags = ["-O1", "-shared", "-fPIC", f"-DLIMBS={limbs}", "-x", "c++", "-", "-o", library]
        subprocess.run([*os.environ.get("CXX", "c++").split(), *flags], input=SOURCE, check=True)
        return ctypes.CDLL(library).run_stage


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise RuntimeError(result[0].name)
    return result[-1]
