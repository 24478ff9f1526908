"""From CUDA source to a launch, through NVRTC and the driver."""

import ctypes
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver, nvrtc

CLUSTER_BLOCKS, CLUSTER_THREADS = 16, 1024  # which hold all the lanes of any staged case


class Kernel:
    def __init__(self, source: str, threads: int) -> None:
        self._threads = threads
        major, minor = torch.cuda.get_device_capability()
        module = _checked(driver.cuModuleLoadData(build_cubin(source, 10 * major + minor)))
        self._function = _checked(driver.cuModuleGetFunction(module, b"run"))

    def launch(self, job: ctypes.Array[ctypes.c_int64], lanes: int, cooperative: bool) -> None:
        self._launch(job, -(-lanes // self._threads), cooperative)

    def _launch(self, job: ctypes.Array[ctypes.c_int64], blocks: int, cooperative: bool) -> None:
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(job))
        shape, stream = (blocks, 1, 1, self._threads, 1, 1), torch.cuda.current_stream().cuda_stream
        launch = (self._function, *shape, 0, stream, ctypes.addressof(arguments))
        _checked(
            driver.cuLaunchCooperativeKernel(*launch) if cooperative else driver.cuLaunchKernel(*launch, 0)
        )


class ClusterKernel(Kernel):
    def __init__(self, source: str) -> None:
        super().__init__(source, CLUSTER_THREADS)

    def fits(self) -> bool:
        """CUDA promises clusters of only 8 blocks, so the card must be asked."""
        allowed = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
        _checked(driver.cuFuncSetAttribute(self._function, allowed, 1))
        launch = driver.CUlaunchConfig()
        launch.gridDimX, launch.blockDimX = CLUSTER_BLOCKS, CLUSTER_THREADS
        launch.gridDimY = launch.gridDimZ = launch.blockDimY = launch.blockDimZ = 1
        error, clusters = driver.cuOccupancyMaxActiveClusters(self._function, launch)
        return not error and clusters > 0

    def launch(self, job: ctypes.Array[ctypes.c_int64], lanes: int, cooperative: bool) -> None:
        self._launch(job, CLUSTER_BLOCKS, cooperative=False)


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
