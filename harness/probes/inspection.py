"""What `inspect` learns, inside the submission's process."""

import gc
import math
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from triton.runtime.autotuner import Autotuner

from harness.devices.cuda_driver import attribute
from harness.probes.code import read_code
from harness.probes.messages import InspectedKernel, Launch, Occupancy
from harness.probes.modules import ModuleLog
from harness.probes.tracing import trace

WARP_THREADS = 32
REGISTER_FILES = 4  # a warp's registers all come from one register file
REGISTER_GRAIN = 256  # per warp
SHARED_GRAIN_BYTES = 128


class Multiprocessor(NamedTuple):
    threads: int
    blocks: int
    registers: int
    shared_bytes: int
    reserved_shared_bytes: int  # reserved by the driver in each block


def inspect_call(
    ready_call: Callable[[], Callable[[], object]], modules: ModuleLog
) -> tuple[list[tuple[InspectedKernel, int]], dict[str, str]]:
    """Call twice, for the machine code and then for a trace: CUPTI serves one subscriber at a time."""
    call = ready_call()
    modules.forget_launches()
    call()
    torch.cuda.synchronize()
    modules.close()
    del call  # frees its copy of the input
    functions, multiprocessor, read_once = modules.by_name(), _multiprocessor(), cache(read_code)
    seen: Counter[str] = Counter()
    kernels: Counter[InspectedKernel] = Counter()
    for launch, _ in trace(ready_call()):
        own = functions.get(launch.name)
        code = read_once(*own[seen[launch.name] % len(own)]) if own else None
        seen[launch.name] += 1
        kernels[InspectedKernel(launch, occupancy(launch, multiprocessor), code)] += 1
    return list(kernels.items()), _autotuner_choices()


def _multiprocessor() -> Multiprocessor:
    names = [f"MAX_{each}_PER_MULTIPROCESSOR" for each in ("THREADS", "BLOCKS", "REGISTERS", "SHARED_MEMORY")]
    return Multiprocessor(*(attribute(0, name) for name in (*names, "RESERVED_SHARED_MEMORY_PER_BLOCK")))


def _autotuner_choices() -> dict[str, str]:
    choices = {}
    for tuner in gc.get_objects():
        if issubclass(type(tuner), Autotuner) and (config := getattr(tuner, "best_config", None)):
            settings = ", ".join(f"{name}={value}" for name, value in config.all_kwargs().items())
            choices[tuner.base_fn.__name__] = f"{settings} (of {len(tuner.configs)})"
    return choices


def occupancy(launch: Launch, room: Multiprocessor) -> Occupancy:
    warps, most_warps = math.ceil(math.prod(launch.block) / WARP_THREADS), room.threads // WARP_THREADS
    warp_registers = _round_up(launch.registers * WARP_THREADS, REGISTER_GRAIN)
    shared_bytes = _round_up(launch.shared_bytes + room.reserved_shared_bytes, SHARED_GRAIN_BYTES)
    allowed = {
        "warps": most_warps // warps,
        "blocks": room.blocks,
        "registers": room.registers // REGISTER_FILES // warp_registers * REGISTER_FILES // warps,
        "shared memory": room.shared_bytes // shared_bytes,
    }
    limit = min(allowed, key=allowed.__getitem__)
    return Occupancy(allowed[limit], allowed[limit] * warps / most_warps, limit)


def _round_up(amount: int, grain: int) -> int:
    return max(amount + -amount % grain, grain)
