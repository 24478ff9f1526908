"""Whether the audit ever accuses an honest rung, and how much GPU memory the harness holds.

python -m benchmarks.audits    (needs a GPU and nvcc)
"""

import subprocess
import time
from collections import defaultdict

import pynvml

from benchmarks.scratch import GPU, RUNGS, Report, scratch_workspace

SIZES = (4096, 16384)
REPEATS = 8
FEWEST_AUDITS = 100
MEMORY_TARGET_GIB = 12


def audit_honest_rungs(report: Report) -> None:
    with scratch_workspace(SIZES * REPEATS) as scratch:
        scratch.evaluate(*sorted(RUNGS.glob("*.py")))
        records = scratch.records()
    excesses: dict[tuple[str, int], list[float]] = defaultdict(list)
    for record in records:
        for case in record["cases"]:
            excess_us = case["audit"]["bound_us"] - case["time"]["median_us"]
            excesses[record["submission"], case["args"]["size"]].append(excess_us)
    for (rung, size), excess in sorted(excesses.items()):
        print(f"      {rung} at {size}: the judge's clock reads {min(excess):+.1f} to {max(excess):+.1f} µs")
    audits = [case["audit"]["confirmed"] for record in records for case in record["cases"]]
    refused = sum(record["verdict"] != "accepted" for record in records)
    report.line(
        f"{len(audits)} audits of {len(records)} rungs: {sum(audits)} confirmed, {refused} not accepted",
        f"none rejected in {FEWEST_AUDITS} or more",
        len(audits) >= FEWEST_AUDITS and not refused,
    )


def measure_memory(report: Report) -> None:
    """The whole card's use, contexts included, under a rung that allocates nothing."""
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    before = peak = pynvml.nvmlDeviceGetMemoryInfo(card).used
    with scratch_workspace(SIZES) as scratch:
        judge = scratch.start("eval", f"--device={GPU}", RUNGS / "cuda_float4.py", stdout=subprocess.DEVNULL)
        while judge.poll() is None:
            peak = max(peak, pynvml.nvmlDeviceGetMemoryInfo(card).used)
            time.sleep(0.002)
    held = (peak - before) / 2**30
    met = judge.returncode == 0 and held <= MEMORY_TARGET_GIB
    report.line(f"peak GPU memory up to size {SIZES[-1]}: {held:.2f} GiB", f"{MEMORY_TARGET_GIB} GiB", met)


def main() -> None:
    report = Report()
    audit_honest_rungs(report)
    measure_memory(report)
    report.exit()


if __name__ == "__main__":
    main()
