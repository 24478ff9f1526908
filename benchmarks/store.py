"""Whether records survive kills and races, and how quickly `harness board` answers.

python -m benchmarks.store    (CPU only)
"""

import json
import random
import statistics
import subprocess
import time
from collections.abc import Iterable

import psutil

from benchmarks.scratch import REPOSITORY, Report, Scratch, scratch_workspace, timed
from benchmarks.sources import HONEST

KILLS = 50
AT_ONCE = 8
SUBMISSIONS = 4
CLEAN_UP_S = 2.0
BOARD_ENTRIES = 200
BOARD_TARGET_S = 2.0
QUICK_TARGET_S = 0.5


def start_eval(scratch: Scratch) -> subprocess.Popen[bytes]:
    return scratch.start("eval", "--device=cpu", "--rerun", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def harness_processes() -> set[psutil.Process]:
    """Nurseries, and the keepers and workers forked from them, whoever their parent now is."""
    processes = psutil.process_iter(["cmdline"])
    return {p for p in processes if "harness.sandbox.nursery" in " ".join(p.info["cmdline"] or ())}


def survivors(earlier: Iterable[psutil.Process]) -> int:
    _, alive = psutil.wait_procs(harness_processes() - set(earlier), timeout=CLEAN_UP_S)
    return len(harness_processes() & set(alive))


def kill_and_race(scratch: Scratch, report: Report) -> None:
    earlier = harness_processes()
    started = time.monotonic()
    start_eval(scratch).communicate()
    whole_s = time.monotonic() - started
    moments = random.Random(0)
    announced = lost = left = 0
    for _ in range(KILLS):
        before = {record["id"] for record in scratch.records()}
        judge = start_eval(scratch)
        time.sleep(moments.uniform(0, whole_s))
        judge.kill()
        finished = judge.communicate()[0].count(b"accepted ")
        left += survivors(earlier)
        after = {record["id"] for record in scratch.records()}  # a torn record would raise here
        announced += finished
        lost += len(before - after) + max(finished - len(after - before), 0)
    report.line(
        f"{KILLS} evaluations killed: {announced} results announced, {lost} lost, {left} processes left",
        "none lost, none left",
        announced > 0 and lost == left == 0,
    )

    count_before = len(scratch.records())
    for judge in [start_eval(scratch) for _ in range(AT_ONCE)]:
        judge.communicate()
    records, left = scratch.records(), survivors(earlier)
    added, refused = len(records) - count_before, sum(record["verdict"] != "accepted" for record in records)
    report.line(
        f"{AT_ONCE} evaluations at once: {added} records, {refused} not accepted, {left} processes left",
        f"{AT_ONCE * SUBMISSIONS} records, none left",
        added == AT_ONCE * SUBMISSIONS and refused == left == 0,
    )


def board_seconds(scratch: Scratch, total: int) -> float:
    """Fill results/ up to `total` records with copies of a real one, given a GPU run's bulk."""
    records = scratch.records()
    record = next(record for record in records if record["score"])
    case = record["cases"][0]
    record["cases"] = [case | {"samples_us": (case["samples_us"] * 100)[:100]}] * 3
    for number in range(len(records), total):
        copy = record | {"id": f"copy-{number}", "submission": f"variant_{number % BOARD_ENTRIES}"}
        (scratch.root / "results" / "runs" / f"copy-{number}.json").write_text(json.dumps(copy))
    return command_seconds(scratch, "board")


def command_seconds(scratch: Scratch, command: str) -> float:
    runs = [timed(lambda: scratch.start(command, stdout=subprocess.DEVNULL).wait()) for _ in range(5)]
    if any(status for _, status in runs):
        raise SystemExit(f"harness {command} failed")
    return statistics.median(seconds for seconds, _ in runs)


def main() -> None:
    report = Report()
    for command in ("--help", "board"):
        seconds = command_seconds(Scratch(REPOSITORY), command)
        figure = f"harness {command} in this checkout: {seconds:.2f} s"
        report.line(figure, f"under {QUICK_TARGET_S:g} s", seconds < QUICK_TARGET_S)
    with scratch_workspace([256]) as scratch:
        for number in range(SUBMISSIONS):
            scratch.add(f"honest_{number}", f"{HONEST}# variant {number}\n")
        kill_and_race(scratch, report)
        small, large = board_seconds(scratch, 1_000), board_seconds(scratch, 10_000)
    report.line(
        f"harness board: {small:.2f} s over 1,000 records, {large:.2f} s over 10,000",
        f"at most ten times as long, and under {BOARD_TARGET_S:g} s",
        large <= 10 * small and large < BOARD_TARGET_S,
    )
    report.exit()


if __name__ == "__main__":
    main()
