"""The CUDA toolkit: where it is, and which cards it can build for."""

import os
import re
import shutil
import subprocess
import sysconfig
from functools import cache
from pathlib import Path

OLDEST_RELEASE = (12, 0)
ARCHITECTURES_SETTING = "TORCH_CUDA_ARCH_LIST"
_USUAL_HOMES = ("usr/local/cuda", "usr/local/cuda-*", "opt/cuda")
_ROOT = Path("/")
_ANSWER_WITHIN_S = 20.0


def find_nvcc() -> str | None:
    """Look for nvcc where load_inline does, then in this Python's conda environment even if it is not
    activated, then in the usual folders."""
    if home := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return shutil.which("nvcc", path=f"{home}/bin")
    if found := shutil.which("nvcc") or shutil.which("nvcc", path=sysconfig.get_path("scripts")):
        return _behind(found)
    for pattern in _USUAL_HOMES:
        if installed := [str(path) for path in _ROOT.glob(f"{pattern}/bin/nvcc")]:
            return max(installed, key=release) if len(installed) > 1 else installed[0]
    return None


def _behind(nvcc: str) -> str:
    """Find the real nvcc behind a link or wrapper script, or load_inline misses the toolkit's libraries."""
    if Path(nvcc).parent.with_name("nvvm").exists():
        return nvcc
    here = re.search(r"_HERE_=(.+)", tool_output(os.path.realpath(nvcc), "--dryrun", "-E", "any.cu"))
    return (here and shutil.which("nvcc", path=here[1])) or nvcc


def release(tool: str) -> tuple[int, int]:
    """The CUDA version of a program from the toolkit, or (0, 0) if it prints none."""
    found = re.search(r"release (\d+)\.(\d+)", tool_output(tool, "--version"))
    return (int(found[1]), int(found[2])) if found else (0, 0)


@cache
def tool_output(*command: str) -> str:
    try:
        return subprocess.run(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_ANSWER_WITHIN_S,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def nvcc_architectures(nvcc: str) -> list[int]:
    return sorted(set(map(int, re.findall(r"sm_(\d+)", tool_output(nvcc, "--list-gpu-code")))))


def why_nvcc_is_unfit(architecture: int | None, driver_cuda: int | None) -> str | None:
    """Why nvcc does not suit this GPU or the driver's major CUDA version. None if it does, or is absent."""
    if not (nvcc := find_nvcc()):
        return None
    major, minor = release(nvcc)
    this, choose = f"{nvcc} is from CUDA {major}.{minor}", "and set CUDA_HOME to it"
    if not major:
        return f"{nvcc} does not run; install the CUDA toolkit again, {choose}"
    if (major, minor) < OLDEST_RELEASE:
        return f"{this}; install a toolkit of CUDA 12 or later, {choose}"
    if driver_cuda and major > driver_cuda:
        return (
            f"{this}, whose programs this driver cannot run; install a CUDA {driver_cuda} toolkit, {choose}"
        )
    if architecture and architecture not in (known := nvcc_architectures(nvcc)):
        age = "an older" if architecture < min(known, default=0) else "a newer"
        return f"{this}, which cannot build for sm_{architecture}; install {age} toolkit, {choose}"
    return None


def listed_architectures(setting: str) -> list[tuple[int, str]]:
    """Each entry of a TORCH_CUDA_ARCH_LIST, such as (90, "9.0a+PTX")."""
    entries = re.finditer(r"(\d+)\.(\d)[^ ;,]*", setting)
    return [(10 * int(entry[1]) + int(entry[2]), entry[0]) for entry in entries]


def build_only_for(architecture: int) -> None:
    """Narrow TORCH_CUDA_ARCH_LIST to `architecture`, since code for it may not compile for older GPUs. Keep
    matching entries: `9.0a` is how people ask for wgmma. With none, torch asks the GPU if one is visible."""
    inherited = listed_architectures(os.environ.pop(ARCHITECTURES_SETTING, ""))
    if own := ";".join(entry for number, entry in inherited if number == architecture):
        os.environ[ARCHITECTURES_SETTING] = own
    elif not os.environ.get("CUDA_VISIBLE_DEVICES"):
        os.environ[ARCHITECTURES_SETTING] = f"{architecture // 10}.{architecture % 10}+PTX"
