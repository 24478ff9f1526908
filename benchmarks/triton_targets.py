"""Compiling a Triton rung for a card that is not here. Its tensors have shapes and no memory.

python -m benchmarks.triton_targets FILE ARCHITECTURE    (prints the most shared memory that a kernel takes)
"""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from harness.task.loading import load_task

# The most that one block may ask for, from the CUDA programming guide's table of compute capabilities.
SHARED_BYTES = {
    architecture: kibibytes * 1024
    for architecture, kibibytes in {75: 64, 80: 163, 86: 99, 89: 99, 90: 227, 100: 227, 120: 99}.items()
}


def shared_bytes(rung: Path, architecture: int) -> list[int]:
    """Of each kernel that it would launch on its task's tests and benchmarks, in each autotune config."""
    task, found, launch = load_task(rung.parents[2] / "tasks" / rung.parent.name), [], JITFunction.run

    def compile_only(kernel: Any, /, *args: Any, **kwargs: Any) -> None:
        found.append(launch(kernel, *args, **kwargs | {"warmup": True}).metadata.shared)

    def every_config(tuner: Any, /, *args: Any, **kwargs: Any) -> None:
        for config in tuner.configs:
            tuner.fn.run(*args, **kwargs, **config.all_kwargs())

    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        )
    )
    card = SimpleNamespace(major=architecture // 10, shared_memory_per_block_optin=SHARED_BYTES[architecture])
    sys.path.insert(0, str(task.folder))
    with (
        mock.patch.object(JITFunction, "run", compile_only),
        mock.patch.object(Autotuner, "run", every_config),
        mock.patch("torch.cuda.get_device_properties", return_value=card),
        mock.patch("torch.get_default_device", return_value="cpu"),  # for the task's generator
        torch.device("meta"),
    ):
        generate_input = runpy.run_path(str(task.folder / "reference.py"))["generate_input"]
        kernel = runpy.run_path(str(rung))["custom_kernel"]
        for case in task.cases("cuda"):
            kernel(generate_input(**case.args, seed=1))
    return found


if __name__ == "__main__":
    print(max(shared_bytes(Path(sys.argv[1]).absolute(), int(sys.argv[2]))))
