"""From CUDA source to a launch, through NVRTC and the driver."""

import ctypes
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver, nvrtc

THREADS = 128  # as in lane.cuh


class Kernel:
    def __init__(self, source: str) -> None:
        major, minor = torch.cuda.get_device_capability()
        module = _checked(driver.cuModuleLoadData(build_cubin(source, 10 * major + minor)))
        self._function = _checked(driver.cuModuleGetFunction(module, b"run"))

    def launch(self, job: ctypes.Array[ctypes.c_int64], lanes: int, cooperative: bool) -> None:
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(job))
        shape, stream = (-(-lanes // THREADS), 1, 1, THREADS, 1, 1), torch.cuda.current_stream().cuda_stream
        launch = (self._function, *shape, 0, stream, ctypes.addressof(arguments))
        _checked(
            driver.cuLaunchCooperativeKernel(*launch) if cooperative else driver.cuLaunchKernel(*launch, 0)
        )


def build_cubin(source: str, architecture: int) -> bytes:
    program = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"program.cu", 0, [], []))
    options = [f"--gpu-architecture=sm_{architecture}".encode(), f"-I{Path(__file__).parent}".encode()]
    if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
        log = bytearray(_checked(nvrtc.nvrtcGetProgramLogSize(program)))
        nvrtc.nvrtcGetProgramLog(program, log)
        raise RuntimeError(log.decode())
    cubin = bytearray(_checked(nvrtc.nvrtcGetCUBINSize(program)))
    _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
    nvrtc.nvrtcDestroyProgram(program)
    return bytes(cubin)


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise RuntimeError(result[0].name)
    return result[-1]
