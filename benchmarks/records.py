"""Whether recording and rejudging keep their pace as a workspace fills.

python -m benchmarks.records    (CPU only)
"""

import json
import statistics
import subprocess
import time
from itertools import pairwise

from benchmarks.scratch import Report, Scratch, scratch_workspace, timed
from benchmarks.sources import HONEST
from harness import api

FEW_ENTRIES, MANY_ENTRIES = 30, 3_000
FEW_VERSIONS, MANY_VERSIONS = 100, 1_000
VERDICTS = 30
ABOUT = 1.2
BROKEN = "def custom_kernel("  # its verdict is the quickest there is, which leaves the bookkeeping to be seen


def run_quietly(scratch: Scratch, command: str) -> None:
    scratch.start(command, "--device=cpu", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).wait()


def fill(scratch: Scratch, entries: int) -> None:
    """With copies of a real record, each under a name and a file of its own."""
    scratch.add("first", HONEST)
    run_quietly(scratch, "eval")
    (record,) = scratch.records()
    for number in range(1, entries):
        copy = record | {"id": f"copy-{number}", "submission": scratch.add(f"entry_{number}", HONEST).stem}
        (scratch.root / "results" / "runs" / f"copy-{number}.json").write_text(json.dumps(copy))


def verdict_cpu_s(evaluator: api.Evaluator, record: bool) -> float:
    """This process's CPU time from one verdict to the next. The judge's is in other processes."""
    candidates = [api.Candidate(source=f"{HONEST}# {number}\n") for number in range(VERDICTS)]
    runs = evaluator.evaluate_many(candidates, task="grayscale", record=record)
    moments = [time.process_time() for run in runs if run.score]
    if len(moments) < VERDICTS:
        raise SystemExit("an honest submission was not ranked")
    return statistics.median(after - before for before, after in pairwise(moments))


def record_cpu_s(entries: int) -> float:
    with scratch_workspace([256]) as scratch:
        fill(scratch, entries)
        with scratch.evaluator("cpu") as evaluator:
            return verdict_cpu_s(evaluator, record=True) - verdict_cpu_s(evaluator, record=False)


def rejudge_s(versions: int) -> float:
    with scratch_workspace([256]) as scratch:
        for number in range(versions):
            scratch.add(f"entry_{number}", f"{BROKEN}# {number}\n")
        run_quietly(scratch, "eval")
        scratch.edit_task(tests=[{"size": 64}])
        seconds, _ = timed(run_quietly, scratch, "rejudge")
        if len(scratch.records()) != 2 * versions:
            raise SystemExit("`harness rejudge` did not judge every version again")
        return seconds


def main() -> None:
    report = Report()
    few, many = record_cpu_s(FEW_ENTRIES), record_cpu_s(MANY_ENTRIES)
    report.line(
        f"a record: {few * 1e3:.1f} ms of CPU beside {FEW_ENTRIES} entries, "
        f"{many * 1e3:.1f} ms beside {MANY_ENTRIES:,}",
        "at most twice as much",
        many <= 2 * few,
    )
    few, many = rejudge_s(FEW_VERSIONS), rejudge_s(MANY_VERSIONS)
    report.line(
        f"harness rejudge: {few:.1f} s for {FEW_VERSIONS} versions, {many:.1f} s for {MANY_VERSIONS:,}",
        "about ten times as long",
        many <= ABOUT * few * MANY_VERSIONS / FEW_VERSIONS,
    )
    report.exit()


if __name__ == "__main__":
    main()
