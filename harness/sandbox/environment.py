"""The environments of judges and workers. A worker's is built from a list of harmless names, so no token or
key reaches it."""

import os
import re
import sys
from pathlib import Path

from harness.core.errors import UsageError
from harness.core.nvcc import find_nvcc
from harness.core.text import quoted
from harness.core.toolchain import tool_path

PASS_SETTING = "HARNESS_PASS_ENV"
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
    *("TORCHINDUCTOR_VEC_ISA_OK", "HARNESS_STOCK_BUILDS"),
)
_FOR_LIBRARIES = ("CUTLASS_DIR", "THUNDERKITTENS_ROOT", "HELION_AUTOTUNE_EFFORT", "FLASHINFER_CUBIN_DIR")
_TRITON_TOOL = re.compile(r"TRITON_\w+_PATH")  # NVIDIA's images ship Triton without its own tools

# Workers never get these either. In the judge, the TF32 variables would change the reference's arithmetic,
# and the CUDA ones would make the clock's streams wait for each other.
_NOT_FOR_THE_JUDGE = (
    *("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "NVIDIA_TF32_OVERRIDE"),
    *("CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_LAUNCH_BLOCKING"),
    "PYTEST_CURRENT_TEST",  # or each test would need a new judge
)
_SET_BY_THE_HARNESS = ("PATH", "PYTHONPATH", "USER", "CUDA_VISIBLE_DEVICES", "TRITON_INTERPRET")


def passed_settings() -> dict[str, str]:
    """The caller's environment variables that workers inherit unchanged."""
    names = (name for name in sorted(os.environ) if name in _PASSED_ON or _TRITON_TOOL.fullmatch(name))
    return {name: os.environ[name] for name in names} | library_settings()


def library_settings() -> dict[str, str]:
    """Environment variables for a submission's libraries: well-known ones, and any that the user names."""
    return {
        name: os.environ[name] for name in sorted({*_FOR_LIBRARIES, *_named_by_user()}) if name in os.environ
    }


def _named_by_user() -> list[str]:
    names = re.findall(r"[^\s,:]+", os.environ.get(PASS_SETTING, ""))
    for name in names:
        if not name.isidentifier():
            raise UsageError(
                f"{PASS_SETTING}: `{quoted(name)}` is no variable's name. Export the variable, and list "
                f"only names, as in {PASS_SETTING}=MY_ROOT,MY_FLAGS"
            )
        if name in (*_NOT_FOR_THE_JUDGE, *_SET_BY_THE_HARNESS, *folder_environment(Path(), Path())):
            raise UsageError(f"{PASS_SETTING}: the harness must decide {name} itself; take it off the list")
    return names


def nursery_environment() -> dict[str, str]:
    return (
        {"TORCHINDUCTOR_COMPILE_THREADS": "1"}  # a pool would import torch again in each of its processes
        | passed_settings()
        | _tool_settings()
        | {
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            "PYTHONUTF8": "1",
            "PYTHONUNBUFFERED": "1",
            "USER": "worker",  # torch asks for a name, and a container's user may have none
        }
    )


def judge_environment() -> dict[str, str]:
    """The task's code is trusted, so the judge inherits the caller's environment."""
    return {
        name: value for name, value in os.environ.items() if name not in _NOT_FOR_THE_JUDGE
    } | _tool_settings()


def _tool_settings() -> dict[str, str]:
    """Set PATH and CUDA_HOME so that load_inline and a plain `nvcc` both use the nvcc that we found."""
    if not (nvcc := find_nvcc()):
        return {"PATH": tool_path()}
    programs = Path(nvcc).absolute().parent
    return {"PATH": f"{tool_path()}{os.pathsep}{programs}", "CUDA_HOME": str(programs.parent)}


def folder_environment(build: Path, temp: Path) -> dict[str, str]:
    """Per-worker variables, which put every cache in the worker's own build folder."""
    return {
        "HOME": str(build),
        "TMPDIR": str(temp),
        "TORCH_EXTENSIONS_DIR": str(build / "extensions"),
        "TORCHINDUCTOR_CACHE_DIR": str(build / "inductor"),
        "TRITON_CACHE_DIR": str(build / "triton"),
        "CUDA_CACHE_PATH": "/proc/self/cwd/.nv",  # via cwd, as the folder is renamed after CUDA reads this
    }
