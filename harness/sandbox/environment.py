"""A worker's environment. It is built from a list of harmless names, so no token or key reaches it."""

import os
import sys
from pathlib import Path

from harness.core.toolchain import tool_path

_PASSED_ON = (
    *("LANG", "TZ", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE"),
    *("PYTHONHOME", "PYTHONPYCACHEPREFIX", "PYTHONDONTWRITEBYTECODE"),
    *(
        "CC",
        "CXX",
        "CUDAHOSTCXX",
        "MAX_JOBS",
        "CPATH",
        "C_INCLUDE_PATH",
        "CPLUS_INCLUDE_PATH",
        "LIBRARY_PATH",
    ),
    *("CUDA_HOME", "CUDA_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "TORCH_CUDA_ARCH_LIST"),
    *("TRITON_PTXAS_PATH", "TRITON_LIBCUDA_PATH"),
    "HARNESS_STOCK_BUILDS",
)


def nursery_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {
        "PATH": tool_path(),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
        "USER": "worker",  # torch asks for a name, and a container's user may have none
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool would import torch again in each of its processes
    }


def folder_environment(build: Path, temp: Path) -> dict[str, str]:
    """What each worker adds: every cache lies in its own folder."""
    return {
        "HOME": str(build),
        "TMPDIR": str(temp),
        "TORCH_EXTENSIONS_DIR": str(build / "extensions"),
        "TORCHINDUCTOR_CACHE_DIR": str(build / "inductor"),
        "TRITON_CACHE_DIR": str(build / "triton"),
        "CUDA_CACHE_PATH": "/proc/self/cwd/.nv",  # read when CUDA starts, after which the folder is renamed
    }
