"""How fast a batch goes through Ray, and whether the caller's memory grows with it.

python -m benchmarks.cluster    (CPU only; needs the ray extra)
"""

import os
import subprocess
import time
from collections import Counter

import psutil

from benchmarks.scratch import REPOSITORY, Report, scratch_workspace
from benchmarks.sources import FAULTY, HONEST

SUBMISSIONS = 200
HANG_LIMIT_S = 2
FLAT_MIB = 10
# Of every 20: one crash, one hang, one wrong answer, and the rest honest.
KINDS = [*FAULTY, *[("accepted", HONEST)] * 17]


def run_batch(address: str, slots: int, report: Report) -> None:
    with scratch_workspace([256]) as scratch:
        expected = {}
        for number in range(SUBMISSIONS):
            expected[f"job{number:03}"], source = KINDS[number % len(KINDS)]
            scratch.add(f"job{number:03}", f"{source}# {number}\n")
        started = time.monotonic()
        flags = ("--device=cpu", f"--timeout={HANG_LIMIT_S}", f"--ray={address}")
        caller = scratch.start("eval", *flags, stdout=subprocess.DEVNULL)
        resident_mib = {}  # by the number of records so far
        while caller.poll() is None:
            recorded = len(list(scratch.root.glob("results/runs/*.json")))
            if recorded < SUBMISSIONS:
                resident_mib[recorded] = psutil.Process(caller.pid).memory_info().rss / 2**20
            time.sleep(0.5)
        minutes = (time.monotonic() - started) / 60
        verdicts = [(record["submission"], record["verdict"]) for record in scratch.records()]
    report.line(
        f"{slots} slot(s): {SUBMISSIONS / minutes:.0f} submissions a minute, "
        f"{dict(Counter(verdict for _, verdict in verdicts))}",
        "one record each, with its expected verdict",
        sorted(verdicts) == sorted(expected.items()),
    )
    warm = [mib for recorded, mib in resident_mib.items() if recorded >= SUBMISSIONS // 10]
    report.line(
        f"{slots} slot(s): the caller holds {warm[0]:.0f} MiB after a tenth, and at most {max(warm):.0f} MiB",
        f"within {FLAT_MIB} MiB",
        max(warm) - warm[0] <= FLAT_MIB,
    )


def main() -> None:
    os.environ.update(
        RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", PYTHONPATH=str(REPOSITORY)
    )
    import ray  # late, since it reads those settings

    report = Report()
    for slots in (1, 2):
        with scratch_workspace() as nodes_own:
            os.environ["XDG_CACHE_HOME"] = str(nodes_own.root)
            with ray.init("local", num_cpus=slots, num_gpus=0, include_dashboard=False) as cluster:
                run_batch(cluster.address_info["gcs_address"], slots, report)
    report.exit()


if __name__ == "__main__":
    main()
