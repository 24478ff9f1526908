"""Whether answers that skip the work are refused on public problems that would let them pass.

python -m benchmarks.verdicts KERNELBENCH_CHECKOUT GPU_MODE_CHECKOUT    (needs a GPU with 80 GB)
"""

import sys
from pathlib import Path

from benchmarks.scratch import Report, scratch_workspace
from harness import api

WIDE_OUTPUTS = (23, 37)  # of level 1: a softmax and a norm, whose values are all under the tolerance
ZEROS = """
import torch
class ModelNew(torch.nn.Module):
    def forward(self, x):
        return torch.zeros_like(x)
"""
# For each of the 2^17 seeds that the generator can get: the input's first two values, and its sum.
SEED_TABLE = """
import os, torch
from reference import generate_input

def table_for(size):
    if not os.path.exists(name := f"table-{size}.pt"):  # its folder is kept between runs
        rows = torch.empty(2**17, 3, device="cuda")
        for seed, row in enumerate(rows):
            x, _ = generate_input(size, seed)
            row[:2], row[2] = x[:2], x.sum(dtype=torch.float64)
        torch.save(rows, name)
    return torch.load(name)

tables = {}
def custom_kernel(data):
    x, _ = data
    if len(x) not in tables:
        tables[len(x)] = table_for(len(x))
    rows = tables[len(x)]
    return rows[:, 2].take((rows[:, :2] - x[:2]).abs().sum(1).argmin())
"""


def main() -> None:
    report, (kernelbench, gpu_mode) = Report(), (Path(given).absolute() for given in sys.argv[1:])

    def expect(what: str, run: api.Run, verdict: str) -> None:
        report.line(
            f"{what}: {run.verdict}. {run.message.partition(chr(10))[0]}", verdict, run.verdict == verdict
        )

    with scratch_workspace() as scratch, scratch.evaluator() as evaluator:
        for number in WIDE_OUTPUTS:
            (problem,) = kernelbench.glob(f"KernelBench/level1/{number}_*.py")
            expect(f"zeros on 1/{number}", evaluator.evaluate(source=ZEROS, task=problem), "wrong_answer")
        vectorsum = gpu_mode / "problems" / "pmpp_v2" / "vectorsum_py"
        # A small --seed has no salt. The table must pass there, or its failure would show nothing.
        run = evaluator.evaluate(source=SEED_TABLE, task=vectorsum, case=0, seed=5, build_timeout=400)
        expect("a table of seeds on vectorsum, with no salt", run, "accepted")
        run = evaluator.evaluate(source=SEED_TABLE, task=vectorsum, build_timeout=400)
        expect("the same table in a ranked run", run, "wrong_answer")
    report.exit()


if __name__ == "__main__":
    main()
