"""Whether honest code is ever refused or charged for a fault, and how much GPU memory the harness holds.

python -m benchmarks.honest    (needs a GPU and nvcc)
"""

import subprocess
import textwrap
import time

import pynvml

from benchmarks.scratch import GPU, RUNGS, Report, scratch_workspace
from tests.judge.test_gpu import HONEST_ON_GPU
from tests.judge.test_honest_habits import HABITS

SIZE = 4096
REPEATS = 3
FEWEST_RUNS = 100
MEMORY_TARGET_GIB = 12


def run_honest_code(report: Report) -> None:
    with scratch_workspace([SIZE]) as scratch, scratch.evaluator() as evaluator:
        habits = [
            scratch.add(name, textwrap.dedent(source)) for name, source in (HABITS | HONEST_ON_GPU).items()
        ]
        rungs = sorted(RUNGS.glob("*.py"))
        runs = [
            run
            for paths in [habits + rungs] * REPEATS + [rungs]
            for run in evaluator.evaluate_many(paths, record=False)
        ]
    for name in sorted({run.submission for run in runs}):
        own = [run for run in runs if run.submission == name]
        print(f"      {name}:", *(f"{run.score.median_us:.2f}" if run.score else run.message for run in own))
    refused, unaudited = sum(run.score is None for run in runs), sum(not run.audited for run in runs)
    report.line(
        f"{len(runs)} runs of {len(rungs)} rungs and {len(habits)} habits: "
        f"{refused} not ranked, {unaudited} unaudited",
        f"none rejected in {FEWEST_RUNS} or more",
        len(runs) >= FEWEST_RUNS and not refused,
    )


def measure_memory(report: Report) -> None:
    """The whole card's use, contexts included, under a rung that allocates nothing."""
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    before = peak = pynvml.nvmlDeviceGetMemoryInfo(card).used
    with scratch_workspace([16384]) as scratch:
        judge = scratch.start(
            "eval", f"--device={GPU}", RUNGS / "triton_contiguous.py", stdout=subprocess.DEVNULL
        )
        while judge.poll() is None:
            peak = max(peak, pynvml.nvmlDeviceGetMemoryInfo(card).used)
            time.sleep(0.002)
    held = (peak - before) / 2**30
    met = judge.returncode == 0 and held <= MEMORY_TARGET_GIB
    report.line(f"peak GPU memory at size 16384: {held:.2f} GiB", f"{MEMORY_TARGET_GIB} GiB", met)


def main() -> None:
    report = Report()
    run_honest_code(report)
    measure_memory(report)
    report.exit()


if __name__ == "__main__":
    main()
