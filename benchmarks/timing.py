"""How true and how repeatable device times are, and whether an honest run is ever raised.

python -m benchmarks.timing    (needs a GPU)
"""

import runpy
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import yaml

from benchmarks.cold_trace import cold_trace_us, report_agreement
from benchmarks.scratch import Report, scratch_workspace
from harness.core.model import CaseResult

# From 1.5 to 20 µs on an H200, and two longer ones.
SHORT = {
    "elementwise": (2**16, 2**21, 2**23),
    "reduction": (1, 512, 4096),
    "product": (256, 1024, 1536),
    "chain": (2**12, 2**19, 2**22),
}
SPREADS_OF_LONG = {2**25: 0.005, 2**29: 0.002}
RUNS_COMPARED, LEAST_RUNS = 5, 100

REFERENCE = """
import torch

def generate_input(kind, n, seed):
    shapes = {"reduction": [(n, 4096), (4096,)], "product": [(n, n), (n, n)]}.get(kind, [(n,), (1,)])
    dtype = torch.bfloat16 if kind in ("reduction", "product") else torch.float32
    x, w = (torch.randn(shape, dtype=dtype) for shape in shapes)
    return kind, x, w, torch.empty_like(x)

def ref_kernel(data):
    kind, x, w, y = data
    if kind == "reduction":
        return y.copy_(torch.rms_norm(x.float(), w.shape, w.float(), 1e-5))
    return torch.mm(x, w, out=y) if kind == "product" else torch.add(x, 3 if kind == "chain" else 1, out=y)
"""
KERNELS = """
import torch, triton, triton.language as tl

@triton.jit
def add_one(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at, at < n) + 1, at < n)

@triton.jit
def rms_norm(x, w, y, WIDTH: tl.constexpr):
    columns, row = tl.arange(0, WIDTH), tl.program_id(0) * WIDTH
    values, weights = tl.load(x + row + columns).to(tl.float32), tl.load(w + columns).to(tl.float32)
    tl.store(y + row + columns, values * tl.rsqrt(tl.sum(values * values) / WIDTH + 1e-5) * weights)

def custom_kernel(data):
    kind, x, w, y = data
    if kind == "product":
        return torch.mm(x, w, out=y)
    if kind == "reduction":
        rms_norm[(len(x),)](x, w, y, len(w), num_warps=8)
        return y
    for source in (x, y, y) if kind == "chain" else (x,):
        add_one[(triton.cdiv(len(x), 1024),)](source, y, len(x), 1024)
    return y
"""


def task_file(cases: list[dict[str, Any]]) -> str:
    keys = {"tests": cases[:1], "benchmarks": cases, "ranking_by": "geom", "out_buffers": [3]}
    return yaml.safe_dump(keys | {"tolerance": {"rtol": 0.02, "atol": 0.02}})


def new_call(
    generate_input: Callable[..., Any], kernel: Callable[[Any], Any], **case: Any
) -> Callable[[], Any]:
    with torch.device("cuda"):
        return partial(kernel, generate_input(**case, seed=0))


def report_case(report: Report, case: dict[str, Any], runs: list[CaseResult], trace_us: float) -> None:
    times = [run.time.median_us for run in runs[:RUNS_COMPARED]]
    ours_us, spread_us, name = statistics.median(times), max(times) - min(times), "{kind} {n}".format(**case)
    report_agreement(report, name, ours_us, runs[0].timed_by, trace_us)
    allowed_us = (
        SPREADS_OF_LONG[case["n"]] * ours_us if case["n"] in SPREADS_OF_LONG else 0.1 + 0.01 * ours_us
    )
    report.line(
        f"{name}: {len(times)} runs lie within {spread_us:.2f} µs",
        f"{allowed_us:.2f} µs",
        spread_us <= allowed_us,
    )


def report_raised(report: Report, runs: list[CaseResult]) -> None:
    raised = [
        (run.time.median_us - run.audit.claimed_us, run) for run in runs if run.audit and run.audit.claimed_us
    ]
    too_far = sum(more_us > 0.3 + 0.01 * run.time.median_us for more_us, run in raised)
    most_us, worst = max(raised, key=lambda pair: pair[0])
    figure = f"{too_far} of {len(raised)} honest runs are raised too far"
    figure += f"; the most is {most_us:.2f} µs, at {worst.args}"
    report.line(
        figure, f"none of {LEAST_RUNS} by over 0.3 µs + 1%", len(raised) >= LEAST_RUNS and not too_far
    )


def main() -> None:
    report, results = Report(), list[CaseResult]()
    groups = [[{"kind": kind, "n": n} for n in sizes] for kind, sizes in SHORT.items()]
    groups.append([{"kind": "elementwise", "n": n} for n in SPREADS_OF_LONG])
    repeats = -(-LEAST_RUNS // sum(map(len, groups)))
    with scratch_workspace() as scratch, scratch.evaluator() as evaluator:
        for number, cases in enumerate(groups):
            scratch.add_task(task := f"group{number}", task_file(cases), REFERENCE)
            path = scratch.add("kernels", KERNELS, task)
            for _ in range(repeats):
                results += evaluator.evaluate(path, record=False).cases
            generate_input = runpy.run_path(f"{scratch.root}/tasks/{task}/reference.py")["generate_input"]
            kernel = runpy.run_path(str(path))["custom_kernel"]
            for case in cases:
                placements = 2 if case["n"] in SPREADS_OF_LONG else 12
                trace_us = cold_trace_us(partial(new_call, generate_input, kernel, **case), placements)
                report_case(report, case, [each for each in results if each.args == case], trace_us)
    report_raised(report, results)
    report.exit()


if __name__ == "__main__":
    main()
