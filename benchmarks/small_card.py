"""Whether every shipped task is ranked, with no rung skipped, when all but 6 GB of the card is taken.

python -m benchmarks.small_card    (needs a GPU and nvcc)
"""

import os
from collections import Counter

import torch

from benchmarks.scratch import GPU, Report, scratch_workspace
from harness.core.machine import MEMORY_SETTING

FREE_GB = 6


def main() -> None:
    report, os.environ[MEMORY_SETTING] = Report(), str(FREE_GB)
    spare_bytes = 0 if GPU == "cpu" else torch.cuda.mem_get_info(GPU)[0] - FREE_GB * 10**9
    ballast = torch.empty(max(spare_bytes, 0), dtype=torch.uint8, device=GPU)
    with scratch_workspace() as scratch:
        scratch.add_shipped()
        results = scratch.document("eval")["results"]
    del ballast
    ranked = Counter(result["task"] for result in results if result["score_us"])
    for task, rungs in Counter(result["task"] for result in results).items():
        report.line(f"{task}: {ranked[task]} of {rungs} rungs are ranked", "all", ranked[task] == rungs)
    for result in results:
        if not result["score_us"]:
            print(f"{result['task']}/{result['submission']}: {result['message']}")
    report.exit()


if __name__ == "__main__":
    main()
