"""The libraries and compilers that a result depends on."""

import importlib.util
import os
import platform
import shutil
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from harness.core.errors import UsageError
from harness.core.nvcc import find_nvcc, release

OLDEST_LIBRARIES = {"torch": "2.10", "triton": "3.6"}  # as in pyproject.toml, which `make PYTHON=` skips
_PACKAGES = ("kernel-harness", "triton", "cuda-bindings")


@cache
def library_versions() -> dict[str, str]:
    import torch  # imported late, since some commands need no torch

    versions = {"python": platform.python_version(), "torch": str(torch.__version__)}
    if torch.version.cuda:
        versions["cuda"] = torch.version.cuda
    for package in _PACKAGES:
        for installed in metadata.distributions(name=package):
            versions.setdefault(package, installed.version)
    return versions


def check_libraries() -> None:
    """Raise if torch or Triton is too old, without importing either."""
    for package, oldest in OLDEST_LIBRARIES.items():
        installed = next(iter(metadata.distributions(name=package)), None)
        if installed and Version(installed.version).release < Version(oldest).release:
            raise UsageError(
                f"{sys.executable} has {package} {installed.version}, and kernel-harness needs {oldest} or "
                f"later; run `pip install '{package}>={oldest}'`, or let `make eval` make its own .venv"
            )


def tool_path() -> str:
    """PATH, led by this Python's own scripts: ninja is there even when its venv is not activated."""
    return os.pathsep.join((sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)))


def _find_in_toolkit(name: str) -> str | None:
    nvcc = find_nvcc()
    return (nvcc and shutil.which(name, path=Path(nvcc).parent)) or shutil.which(name)


def _find_disassembler(name: str) -> str | None:
    """Pick the newer of the toolkit's copy and Triton's: only that is sure to read both compilers' code."""
    triton = importlib.util.find_spec("triton")
    bundled = triton and triton.origin and Path(triton.origin).parent / "backends" / "nvidia" / "bin"
    found = _find_in_toolkit(name), shutil.which(name, path=bundled) if bundled else None
    return max(filter(None, found), key=release, default=None)


def _find_python_headers() -> str | None:
    header = Path(sysconfig.get_path("include", "posix_prefix"), "Python.h")
    return str(header) if header.exists() else None


def _find_compiler(variable: str, *defaults: str) -> str | None:
    names = os.environ.get(variable, "").split()[:1] or defaults
    return next(filter(None, map(shutil.which, names)), None)


@dataclass(frozen=True)
class Tool:
    name: str
    find: Callable[[], str | None]
    remedy: str

    @property
    def lack(self) -> str | None:
        return None if self.find() else f"needs {self.name}, which was not found; {self.remedy}"


_GET_TOOLKIT = "install the CUDA toolkit, or set CUDA_HOME to it"
NVCC = Tool("nvcc", find_nvcc, _GET_TOOLKIT)
NINJA = Tool("ninja", lambda: shutil.which("ninja", path=tool_path()), "run `pip install ninja`")
CXX = Tool("c++", lambda: _find_compiler("CXX", "g++", "c++"), "install g++, or set CXX")
CC = Tool("cc", lambda: _find_compiler("CC", "gcc", "clang"), "install gcc, or set CC")
PYTHON_HEADERS = Tool("Python.h", _find_python_headers, "install python3-dev, or your system's python3-devel")
BUILD_TOOLS = (NVCC, NINJA, CXX, CC, PYTHON_HEADERS)
CUOBJDUMP = Tool("cuobjdump", partial(_find_disassembler, "cuobjdump"), _GET_TOOLKIT)
NCU = Tool("ncu", partial(_find_in_toolkit, "ncu"), "install Nsight Compute, and put it on PATH")
SANITIZER = Tool("compute-sanitizer", partial(_find_in_toolkit, "compute-sanitizer"), _GET_TOOLKIT)
PROBE_TOOLS = (CUOBJDUMP, NCU, SANITIZER)
