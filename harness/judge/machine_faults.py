"""Failures that look like a submission's, but are this machine's."""

import os
import re
from pathlib import Path

from harness.core.errors import Failure
from harness.core.files import NO_ROOM, has_room
from harness.core.machine import USABLE_SHARE
from harness.core.model import DeviceInfo, Verdict
from harness.core.nvcc import why_nvcc_is_unfit
from harness.core.text import memory_size
from harness.core.tracebacks import last_stack
from harness.sandbox.builds import BuildFolder, full_cache
from harness.sandbox.readable import READ_REMEDY
from harness.submission.requirements import ON_THE_CPU

_TOOLKIT_HEADER = re.compile(
    r"fatal error: (cuda_runtime(?:_api)?\.h|cublas(?:_v2|Lt)\.h|cusparse\.h|cusolver(?:Dn|_common)\.h"
    r"|curand(?:_kernel)?\.h|cufft\.h|nv/target|cub/cub\.cuh): No such file"
)
_UNREADABLE_HEADER = re.compile(r"fatal error: (/[^\n:]{1,500}): Permission denied")
_HOST_COMPILER = re.compile(r"unsupported (?:GNU|clang) version! ([^!.]*)")


# These checks trust the compiler's output. A submission could fake it, but would only be skipped.


def no_room(cache: Path, said: str) -> Failure | None:
    """Check the output too: a failed compiler deletes its files, so the disk may have room again."""
    if not has_room(cache) or any(os.strerror(code) in said for code in NO_ROOM):
        return full_cache(cache)
    return None


def unfit_toolkit(folder: BuildFolder, device: DeviceInfo, said: str) -> Failure | None:
    if "nvcc" not in said and not any(folder.work.glob("extensions/*/*.cuda.o")):
        return None
    problem = why_nvcc_is_unfit(device.architecture, device.driver_cuda)
    if header := _TOOLKIT_HEADER.search(said):
        problem = (
            problem or f"the toolkit has no {header[1]}; install all of it, as conda's `cuda-toolkit` does"
        )
    if refusal := _HOST_COMPILER.search(said):
        problem = problem or f"nvcc says that {refusal[1]}; install an older one, and set CC to it"
    return Failure(Verdict.SKIPPED, f"builds CUDA, and {problem}", stage="build") if problem else None


def unreadable_header(said: str) -> Failure | None:
    if not (header := _UNREADABLE_HEADER.search(said)):
        return None
    why = f"includes {header[1]}, which a worker may not read. {READ_REMEDY}"
    return Failure(Verdict.SKIPPED, why, stage="build")


def slow_interpreter(timeout: Failure, log: str) -> Failure | None:
    """`log` ends with the stack at which the worker was stopped."""
    if "triton/runtime/interpreter.py" not in last_stack(log):
        return None
    why = f"\nTriton's interpreter is far slower than a GPU. Unless the kernel never ends, it {ON_THE_CPU}"
    return timeout.with_verdict(Verdict.SKIPPED).adding(why)


def crowded_card(free_bytes: int, total_bytes: int) -> Failure | None:
    """After an out-of-memory error: a skip if other programs hold too much of the GPU's memory."""
    if free_bytes >= USABLE_SHARE * total_bytes:
        return None
    room = f"only {memory_size(free_bytes)} of the card's {memory_size(total_bytes)} is free"
    why = f"ran out of memory, and {room}; close the other programs that use it"
    return Failure(Verdict.SKIPPED, why, stage="machine")
