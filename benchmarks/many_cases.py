"""How soon a short kernel is judged on many cases, beside SOL-ExecBench's evaluator on its own example.

python -m benchmarks.many_cases CHECKOUT    (needs a GPU, and pydantic and cupti-python for their evaluator)
"""

import json
import sys
from pathlib import Path

import yaml

from benchmarks.scratch import Report, median_seconds, scratch_workspace
from benchmarks.their_solutions import theirs

REPEATS = 3
# Their example's reference and kernel are read from the checkout, and put before these.
REFERENCE = """
def generate_input(rows, seed):
    x, weight = torch.randn(rows, 4096, dtype=torch.bfloat16), torch.randn(4096, dtype=torch.bfloat16)
    return x, weight, torch.empty_like(x)

def ref_kernel(data):
    return data[2].copy_(run(data[0], data[1]))
"""
ENTRY = """
def custom_kernel(data):
    rmsnorm_fwd(*data)
    return data[2]
"""


def main() -> None:
    report, checkout = Report(), Path(sys.argv[1]).absolute()
    example = checkout / "examples/triton/rmsnorm"
    workloads = map(json.loads, (example / "workload.jsonl").read_text().splitlines())
    cases = [{"rows": workload["axes"]["batch_size"]} for workload in workloads]
    keys = {"tests": cases[:1], "benchmarks": cases, "ranking_by": "geom", "out_buffers": [2]}
    with scratch_workspace() as scratch:
        spec = yaml.safe_dump(keys | {"tolerance": {"rtol": 0.01, "atol": 0.01}})
        scratch.add_task("rmsnorm", spec, (example / "reference.py").read_text() + REFERENCE)
        path = scratch.add("example", (example / "kernel.py").read_text() + ENTRY, "rmsnorm")

        def by_their_evaluator() -> bool:
            solution = f"--solution={example / 'solution_triton.json'}"
            return theirs(checkout, example, scratch.root / "theirs", solution).verdict == "PASSED"

        def from_the_shell() -> bool:
            return bool(scratch.evaluate(path)["example"]["score_us"])

        # The first of each also compiles the kernel, and the median leaves that out.
        their_s = median_seconds(by_their_evaluator, REPEATS)
        shell_s = median_seconds(from_the_shell, REPEATS)
        with scratch.evaluator() as evaluator:
            warm_s = median_seconds(lambda: bool(evaluator.evaluate(path).score), REPEATS)
        for case in scratch.records()[-1]["cases"]:
            print(
                f"      {case['args']}: {case['time']['median_us']:.2f} µs, {len(case['samples_us'])} samples"
            )
    report.line(
        f"from the shell: {shell_s:.1f} s, and theirs {their_s:.1f}", "no slower; goal 2×", shell_s <= their_s
    )
    report.line(f"warm: {warm_s:.1f} s, {their_s / warm_s:.1f}× sooner", "2×; goal 5×", 2 * warm_s <= their_s)
    report.exit()


if __name__ == "__main__":
    main()
