"""How accurate and repeatable the harness's times are, and whether host time leaks into them.

python -m benchmarks.timing    (needs a GPU and nvcc)
"""

import runpy
import statistics
import sys
from collections.abc import Callable
from functools import partial

import torch
from torch.profiler import ProfilerActivity, profile
from triton.testing import do_bench

from benchmarks.scratch import REPOSITORY, RUNGS, Report, scratch_workspace

RUNG = RUNGS / "cuda_float4.py"
SIZES = (512, 2048, 4096, 16384)
RUNS = 5
SPREAD_TARGETS = {512: 0.04, 4096: 0.005, 16384: 0.002}
TRACED_CALLS = 60
EXTRA_PYTHON_US = 200

SLOW_PYTHON = f"""
import time
launch = custom_kernel

def custom_kernel(data):
    until = time.perf_counter() + {EXTRA_PYTHON_US}e-6
    while time.perf_counter() < until:
        pass
    return launch(data)
"""


def traced_us(call: Callable[[], object]) -> float:
    """The kernel's median duration in a CUPTI trace, from a cold clean L2."""
    flush = torch.rand(2**26, device="cuda")
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        for _ in range(TRACED_CALLS):
            flush.sum()
            torch.cuda._sleep(10**6)
            call()
            torch.cuda.synchronize()
    return float(statistics.median(e.device_time for e in trace.events() or () if "grayscale" in e.name))


def main() -> None:
    report = Report()
    with scratch_workspace(SIZES) as scratch:
        slow_file = scratch.add("slow_python", RUNG.read_text() + SLOW_PYTHON)
        runs = [scratch.evaluate(RUNG)[RUNG.stem]["cases"] for _ in range(RUNS - 1)]
        last = scratch.evaluate(RUNG, slow_file)
    runs.append(last[RUNG.stem]["cases"])
    times = {size: [run[index]["median_us"] for run in runs] for index, size in enumerate(SIZES)}

    for size, target in SPREAD_TARGETS.items():
        spread = (max(times[size]) - min(times[size])) / statistics.median(times[size])
        report.line(
            f"spread of {RUNS} runs at {size}: {spread:.2%} {times[size]}", f"{target:.1%}", spread <= target
        )

    for size, plain, slow in zip(SIZES, runs[-1], last["slow_python"]["cases"], strict=True):
        # "The same" as the board means it, or within the timer's own spread at the smallest size.
        same = abs(slow["median_us"] - plain["median_us"]) <= max(0.005 * plain["median_us"], 0.2)
        report.line(
            f"{EXTRA_PYTHON_US} µs more Python at {size}: device {plain['median_us']:.2f} -> "
            f"{slow['median_us']:.2f} µs, host {plain['host_us']:.0f} -> {slow['host_us']:.0f} µs",
            "same device time, higher host time",
            same and slow["host_us"] > plain["host_us"] + EXTRA_PYTHON_US / 2,
        )

    # Only now does this process open the GPU, where the evaluations would have seen another program.
    sys.path.insert(0, str(REPOSITORY / "tasks" / "grayscale"))
    custom_kernel = runpy.run_path(str(RUNG))["custom_kernel"]
    for size in SIZES:
        call = partial(
            custom_kernel, (torch.rand(size, size, 3, device="cuda"), torch.empty(size, size, device="cuda"))
        )
        bench_us, trace_us = 1e3 * do_bench(call, return_mode="median"), traced_us(call)
        ours_us, allowed_us = statistics.median(times[size]), 3.5 + 0.005 * trace_us
        report.line(
            f"accuracy at {size}: harness {ours_us:.2f}, trace {trace_us:.2f}, do_bench {bench_us:.2f} µs",
            f"within {allowed_us:.2f} µs of the trace",
            abs(ours_us - trace_us) <= allowed_us,
        )
    report.exit()


if __name__ == "__main__":
    main()
