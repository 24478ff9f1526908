"""Run one rung on its task's test cases, for compute-sanitizer to watch.

python -m tests.run_unpooled TASK_FOLDER RUNG

With torch's allocator cache off, each tensor has an exact allocation of its own. Inside a pool or the
harness's arena, memcheck could not see an overrun.
"""

import os
import runpy
import sys
from pathlib import Path

import torch

from harness.tasks import load_task

os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
task = load_task(Path(sys.argv[1]))
sys.path[:0] = [str(Path(sys.argv[2]).parent), str(task.folder)]
custom_kernel = runpy.run_path(sys.argv[2])["custom_kernel"]
generate_input = runpy.run_path(str(task.folder / "reference.py"))["generate_input"]
for case in task.cases("cuda"):
    if case.role == "test":
        seeds = {"seed": case.number} | ({"case_seed": case.number} if task.spec.case_seed else {})
        with torch.device("cuda"):
            data = generate_input(**case.args, **seeds)
        custom_kernel(data)
        torch.cuda.synchronize()
print("ran every test case")
