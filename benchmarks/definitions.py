"""Whether SOL-ExecBench's problems accept their own references.

python -m benchmarks.definitions PROBLEMS [--whole] [--part 2/5]
                                 [--only NAME ...] [--device cpu --most-mib 64]

PROBLEMS holds the problems' folders. Each is tried on its smallest workload, or with --whole on them all.
--only takes the names of problems or of their folders.
"""

import argparse
import math
from collections import Counter
from pathlib import Path

from harness import api
from harness.core.text import first_line
from harness.formats import listed_tasks, load_task
from harness.formats.definitions import Definitions
from harness.formats.definitions.inputs import dtype_of
from harness.formats.definitions.schema import axes_of, shape_of
from harness.task.task import Baseline, Task


def workload_bytes(task: Task) -> list[int]:
    assert isinstance(task.format, Definitions) and task.format.problem
    definition, workloads = task.format.problem
    tensors = [*definition.inputs.values(), *definition.outputs.values()]
    return [
        sum(math.prod(shape_of(each, axes_of(definition, one))) * dtype_of(each).itemsize for each in tensors)
        for one in workloads
    ]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("problems", type=Path)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--part", default="1/1")
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--most-mib", type=float, default=math.inf)
    given = parser.parse_args()
    part, parts = map(int, given.part.split("/"))
    problems = [
        (name, folder)
        for name, folder in listed_tasks(given.problems)
        if not given.only or name in given.only or folder.name in given.only
    ]
    verdicts = Counter[str]()
    with api.Evaluator(device=given.device) as evaluator:
        for name, folder in problems[part - 1 :: parts]:
            sizes = workload_bytes(task := load_task(folder))
            if (max if given.whole else min)(sizes) > given.most_mib * 2**20:
                verdicts["over --most-mib"] += 1
                continue
            own = task.format.own_baseline(Baseline.EAGER)
            assert own
            case = None if given.whole else sizes.index(min(sizes))
            run = evaluator.evaluate(source=own.source, task=folder, mode="test", case=case, record=False)
            verdicts[run.verdict] += 1
            print(f"{folder.name} {name}: {run.verdict}. {first_line(run.message)}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))


if __name__ == "__main__":
    main()
