"""What `inspect` learns, inside the submission's process."""

import gc
from collections import Counter
from collections.abc import Callable
from functools import cache

import torch
from triton.runtime.autotuner import Autotuner

from harness.devices.cuda_driver import attribute
from harness.probes.code import read_code
from harness.probes.messages import InspectedKernel
from harness.probes.modules import ModuleLog
from harness.probes.occupancy import Multiprocessor, occupancy
from harness.probes.tracing import trace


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
