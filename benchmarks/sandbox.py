"""What the full sandbox costs an honest kernel, in its time and in the wait for its verdict.

python -m benchmarks.sandbox    (needs a GPU and nvcc; run it as root and as an ordinary user)
"""

import os
import statistics
import textwrap
from unittest import mock

from benchmarks.scratch import RUNGS, Report, Scratch, scratch_workspace, timed
from harness.core.confinement import Level
from harness.sandbox.confinement import LEVEL_SETTING
from tests.judge.test_gpu import HONEST_ON_GPU
from tests.judge.test_honest_habits import HABITS

SIZE = 4096
REPEATS = 9


def measure(scratch: Scratch, level: Level) -> tuple[float, float]:
    """The medians of a built kernel's time, and of the seconds to its verdict."""
    rung = RUNGS / ("torch_eager.py" if os.environ.get("BENCHMARK_DEVICE") == "cpu" else "cuda_float4.py")
    with mock.patch.dict(os.environ, {LEVEL_SETTING: level}), scratch.evaluator() as evaluator:
        _, *tries = (timed(lambda: evaluator.evaluate(rung, record=False)) for _ in range(REPEATS + 1))
    if {run.isolation for _, run in tries} != {level}:
        raise SystemExit(f"this machine does not allow the level {level}; see `harness doctor`")
    times_us = [run.cases[-1].time.median_us for _, run in tries]
    return statistics.median(times_us), statistics.median(seconds for seconds, _ in tries)


def times(report: Report) -> None:
    with scratch_workspace([SIZE]) as scratch:
        bare_us, bare_s = measure(scratch, Level.PROCESS)
        full_us, full_s = measure(scratch, Level.FULL)
    change = full_us / bare_us - 1
    report.line(
        f"{bare_us:.2f} µs unconfined, {full_us:.2f} in full: {change:+.2%}", "0.3%", abs(change) < 0.003
    )
    report.line(
        f"a warm verdict: {bare_s:.2f} s, {full_s:.2f} s in full", "0.1 s more", full_s <= bare_s + 0.1
    )


def check_all(what: str, scratch: Scratch, report: Report) -> None:
    results = scratch.document("eval", "--mode=test")["results"]
    refused = [result["submission"] for result in results if result["verdict"] != "accepted"]
    report.line(f"of {len(results)} {what}, not accepted: {refused}", "none", not refused)


def rungs(report: Report) -> None:
    with scratch_workspace() as scratch:
        scratch.add_shipped()
        check_all("rungs", scratch, report)


def habits(report: Report) -> None:
    with scratch_workspace([SIZE]) as scratch:  # one of them knows the sizes
        for name, source in (HABITS | HONEST_ON_GPU).items():
            scratch.add(name, textwrap.dedent(source))
        check_all("habits", scratch, report)


def main() -> None:
    report = Report()
    for part in (times, rungs, habits):
        part(report)
    report.exit()


if __name__ == "__main__":
    main()
