"""The libraries and compilers that a result depends on."""

import logging
import platform
import shutil
from functools import cache
from importlib import metadata
from types import ModuleType

import torch

NVCC_REMEDY = "needs nvcc, which was not found; install the CUDA toolkit, or set CUDA_HOME to it"
_PACKAGES = ("kernel-harness", "triton", "cuda-bindings")


@cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "torch": str(torch.__version__)}
    if torch.version.cuda:
        versions["cuda"] = torch.version.cuda
    for package in _PACKAGES:
        for installed in metadata.distributions(name=package):
            versions.setdefault(package, installed.version)
    return versions


def extension_builder() -> ModuleType:
    """torch.utils.cpp_extension, without the warning that it logs on a machine with no GPU."""
    logging.disable(logging.WARNING)
    try:
        from torch.utils import cpp_extension
    finally:
        logging.disable(logging.NOTSET)
    return cpp_extension


def find_nvcc() -> str | None:
    """Where load_inline will look for it."""
    home = extension_builder().CUDA_HOME
    return shutil.which("nvcc", path=f"{home}/bin") if home else None
