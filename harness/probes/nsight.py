"""`profile`: Nsight Compute's counters for one call, and the limit that they point to."""

import csv
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.core.toolchain import NCU
from harness.probes.messages import KernelTime
from harness.probes.session import Session
from harness.task.task import Case

MOST_LAUNCHES = 100  # each is replayed about twenty times
BUSY_PERCENT = 60  # if compute and memory are both under this, Nsight Compute's guide blames latency
_OF_PEAK = "avg.pct_of_peak_sustained_elapsed"
_METRICS = (
    "gpu__time_duration.sum",
    *(f"{unit}_throughput.{_OF_PEAK}" for unit in ("sm_", "gpu__compute_memory", "gpu__dram")),
)
_SECTIONS = (
    *("SpeedOfLight", "LaunchStats", "Occupancy"),
    *("ComputeWorkloadAnalysis", "MemoryWorkloadAnalysis", "WarpStateStats"),
)


def report_path(folder: Path, session: Session, case: Case) -> Path:
    submission = session.request.submission
    name = (
        f"{session.request.task.name}-{Path(submission.name).stem}-{submission.source_hash[:8]}-{case.number}"
    )
    return folder / f"{re.sub(r'[^A-Za-z0-9_@-]+', '_', name)[-100:]}.ncu-rep"


def count(session: Session, case: Case, kept: Path) -> list[KernelTime]:
    """Profile one call under Nsight Compute, and save its report at `kept`."""
    ncu, report = str(NCU.find()), session.folder.root / "report.ncu-rep"
    metrics = f"--metrics={','.join(_METRICS)}"
    options = ["--clock-control=none", "--profile-from-start=off", "--target-processes=application-only"]
    options += [f"--launch-count={MOST_LAUNCHES}", metrics, *(f"--section={name}" for name in _SECTIONS)]
    report.unlink(missing_ok=True)
    session.run(
        "count", [case], [ncu, *options, f"--export={session.folder.temp / report.name}"], report.name
    )
    if not report.exists():
        raise session.tool_error("Nsight Compute wrote no report")
    shutil.move(report, kept)
    table = subprocess.run(
        [ncu, "--import", kept, "--page=raw", "--csv", "--print-units=base", metrics],
        env=os.environ | {"LC_ALL": "C"},
        capture_output=True,
        text=True,
    ).stdout
    try:
        return read_table(table)
    except (KeyError, ValueError):
        raise session.tool_error(f"Nsight Compute left counters out of {kept}") from None


def read_table(table: str) -> list[KernelTime]:
    _units, *rows = csv.DictReader(line for line in table.splitlines() if line.startswith('"'))
    times = []
    for row in rows:
        ns, *percentages = (float(row[metric].replace(",", "")) for metric in _METRICS)
        times.append(KernelTime(row["Kernel Name"], ns / 1e3, *percentages))
    return times


def by_kernel(launches: Sequence[KernelTime]) -> list[tuple[KernelTime, int]]:
    """Sum the launches by kernel name, longest total first. Percentages are weighted by time."""
    kernels = []
    for name in dict.fromkeys(launch.name for launch in launches):
        own = [launch for launch in launches if launch.name == name]
        us = sum(launch.us for launch in own)
        means = [
            sum(getattr(launch, side) * launch.us for launch in own) / us
            for side in (("compute", "memory", "dram") if own[0].compute is not None else ())
        ]
        kernels.append((KernelTime(name, us, *means), len(own)))
    return sorted(kernels, key=lambda kernel: -kernel[0].us)


def main_limit(compute: float, memory: float, dram: float) -> str:
    if max(compute, memory) < BUSY_PERCENT:
        return (
            f"latency-bound: compute is at {compute:.0f}% of its peak and memory at {memory:.0f}%, "
            "so it needs more independent work in flight"
        )
    if compute > memory:
        return f"compute-bound: its busiest arithmetic or issue unit is at {compute:.0f}% of its peak"
    if round(dram) >= round(memory):
        return f"memory-bound: DRAM is at {dram:.0f}% of its peak, so only moving fewer bytes gains much"
    return f"memory-bound on the chip: a cache or shared memory is at {memory:.0f}%, and DRAM at {dram:.0f}%"
