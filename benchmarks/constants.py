"""Whether a kernel that quantises its weights in `prepare` is timed without that, and a writer is refused.

python -m benchmarks.constants    (needs a GPU)
"""

import runpy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import yaml

from benchmarks.cold_trace import cold_trace_us, report_agreement
from benchmarks.scratch import Report, scratch_workspace
from harness.core.text import first_line

TASK = {
    "tests": [{"rows": 16}],
    "benchmarks": [{"rows": 4096}, {"rows": 14336}],
    "ranking_by": "geom",
    "constants": [1],
    "out_buffers": [2],
    "tolerance": {"rtol": 0.01, "atol": 0.1},  # outputs are about 1, and int8 weights move them by about 0.01
}
REFERENCE = """
import torch

def generate_input(rows, seed, constants=None):
    (w,) = constants or (torch.randn(rows, 4096, dtype=torch.float16) / 64,)
    return torch.randn(4096, dtype=torch.float16), w, torch.empty(rows, dtype=torch.float16)

def ref_kernel(data):
    x, w, y = data
    return torch.mv(w, x, out=y)
"""
QUANTISES = """
import torch, triton, triton.language as tl

@triton.jit
def product(x, w, scales, y, WIDTH: tl.constexpr, ROWS: tl.constexpr):
    rows, columns = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, WIDTH)
    weights = tl.load(w + rows[:, None] * WIDTH + columns[None, :]).to(tl.float32)
    sums = tl.sum(weights * tl.load(x + columns).to(tl.float32)[None, :], 1)
    tl.store(y + rows, sums * tl.load(scales + rows))

def prepare(w):
    scales = w.float().abs().amax(1) / 127
    return (w / scales[:, None]).round().to(torch.int8), scales

def custom_kernel(data, packed):
    x, _, y = data
    product[(len(y) // 4,)](x, *packed, y, len(x), 4, num_warps=8)
    return y
"""
WRITERS = {
    "writes_in_prepare": QUANTISES.replace("(w / scales[:, None])", "w.div_(scales[:, None])"),
    "writes_in_a_call": QUANTISES.replace("    return y", "    data[1][3, 4] += 1\n    return y"),
}


def new_call(
    generate_input: Callable[..., Any], submission: dict[str, Any], rows: int
) -> Callable[[], object]:
    with torch.device("cuda"):
        data = generate_input(rows, seed=0)
    return partial(submission["custom_kernel"], data, submission["prepare"](data[1]))


def main() -> None:
    report = Report()
    with scratch_workspace() as scratch:
        scratch.add_task("linear", yaml.safe_dump(TASK), REFERENCE)
        path = scratch.add("quantises", QUANTISES, "linear")
        with scratch.evaluator() as evaluator:
            run = evaluator.evaluate(path, record=False)
            report.line(f"quantises: {run.verdict}. {run.message}", "accepted", run.verdict == "accepted")
            for name, source in WRITERS.items():
                writer = evaluator.evaluate(source=source, task="linear", name=name, record=False)
                figure = f"{name}: {writer.verdict}. {first_line(writer.message)}"
                report.line(figure, "rejected", writer.verdict == "rejected")
        generate_input = runpy.run_path(str(scratch.root / "tasks/linear/reference.py"))["generate_input"]
        submission = runpy.run_path(str(path))
        for case in run.cases:
            rows, ours_us = case.args["rows"], case.time.median_us
            trace_us = cold_trace_us(partial(new_call, generate_input, submission, rows))
            report_agreement(report, f"{rows} rows", ours_us, case.timed_by, trace_us)
    report.exit()


if __name__ == "__main__":
    main()
