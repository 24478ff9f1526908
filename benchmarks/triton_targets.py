"""Compiling a Triton rung for a card that is not here. Its tensors have shapes and no memory.

python -m benchmarks.triton_targets FILE ARCHITECTURE    (prints the most shared memory that a kernel takes)
"""

import runpy
import sys
from pathlib import Path

import torch

from harness.formats import load_task
from harness.worker.stand_in_gpu import standing_in

# The most that one block may ask for, from the CUDA programming guide's table of compute capabilities.
SHARED_BYTES = {
    architecture: kibibytes * 1024
    for architecture, kibibytes in {75: 64, 80: 163, 86: 99, 89: 99, 90: 227, 100: 227, 120: 99}.items()
}
PROCESSORS = 132  # as on an H100. It only sizes grids


def shared_bytes(rung: Path, architecture: int) -> list[int]:
    """Of each kernel that it would launch on its task's tests and benchmarks, in each autotune config."""
    task = load_task(rung.parents[2] / "tasks" / rung.parent.name)
    major, minor = divmod(architecture, 10)
    card = {
        "major": major,
        "minor": minor,
        "multi_processor_count": PROCESSORS,
        "shared_memory_per_block_optin": SHARED_BYTES[architecture],
    }
    sys.path.insert(0, str(task.folder))
    with standing_in(card) as launched, torch.device("cuda", 0):
        generate_input = runpy.run_path(str(task.folder / "reference.py"))["generate_input"]
        module = runpy.run_path(str(rung))
        for case in task.cases("cuda"):
            data = generate_input(**case.args, seed=1)
            constants = (data[position] for position in task.spec.constants)
            prepared = [module["prepare"](*constants)] if "prepare" in module else []
            module["custom_kernel"](data, *prepared)
    return [compiled.metadata.shared for compiled in launched]


if __name__ == "__main__":
    print(max(shared_bytes(Path(sys.argv[1]).absolute(), int(sys.argv[2]))))
