"""How soon a warm evaluator answers, and whether a long list changes its memory or its times.

python -m benchmarks.evaluator    (needs a GPU and nvcc)
"""

import itertools
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pynvml

from benchmarks.scratch import RUNGS, Report, median_seconds, scratch_workspace
from benchmarks.sources import FAULTY, HONEST, edited
from harness import api

SIZE = 4096  # about 85 µs on an H100
CANDIDATES, FIRST_PART = 300, 30
HANG_LIMIT_S = 1.0
BUILDS = 32
SETTLE_S = 1.5  # for the spare worker to start, and the last one to end
CUDA, TRITON = ((RUNGS / f"{name}.py").read_text() for name in ("cuda_float4", "triton_contiguous"))


def judged(evaluator: api.Evaluator, source: str) -> api.Run:
    return evaluator.evaluate(source=source, record=False)


def time_verdicts(evaluator: api.Evaluator, report: Report) -> None:
    edits = itertools.count(1)
    for what, source, verdict, target_s in (
        ("a built 85 µs kernel", lambda: CUDA, "accepted", 0.6),
        ("an edited Triton kernel", lambda: edited(TRITON, next(edits)), "accepted", 1.5),
        ("a syntax error", lambda: "def custom_kernel(", "build_error", 0.1),
    ):

        def passes() -> bool:
            return judged(evaluator, source()).verdict == verdict  # noqa: B023

        passes()
        seconds = median_seconds(passes, 7)
        report.line(f"{what}: {seconds:.2f} s", f"{target_s:g} s", seconds <= target_s)


def time_while_building(evaluator: api.Evaluator, report: Report) -> None:
    def median_us() -> float:
        return statistics.median(judged(evaluator, CUDA).cases[0].time.median_us for _ in range(5))

    idle_us, candidates = (
        median_us(),
        [api.Candidate(source=edited(CUDA, number)) for number in range(BUILDS)],
    )
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(list, evaluator.evaluate_many(candidates, mode="test", record=False))
        time.sleep(0.5)
        busy_us, overlapped = median_us(), not building.done()
    change = busy_us / idle_us - 1
    report.line(
        f"{busy_us:.2f} µs while {BUILDS} others build, and {idle_us:.2f} idle: {change:+.2%}",
        "within 0.5%",
        overlapped and abs(change) <= 0.005,
    )


def memory_mib() -> tuple[float, float]:
    """Of this process and all that it started, with shared pages counted once; and of the card."""
    time.sleep(SETTLE_S)
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    pynvml.nvmlInit()
    on_card = pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByIndex(0)).used
    return sum(process.memory_full_info().pss for process in processes) / 2**20, on_card / 2**20


def judge_many(evaluator: api.Evaluator, report: Report) -> None:
    faults = itertools.cycle(FAULTY)
    kinds = [next(faults) if number % 5 == 4 else ("accepted", HONEST) for number in range(CANDIDATES)]
    candidates = [
        api.Candidate(source=f"{source}# {n}\n", name=str(n)) for n, (_, source) in enumerate(kinds)
    ]
    verdicts, memory, started = dict[int, str](), [], time.monotonic()
    for part in (candidates[:FIRST_PART], candidates[FIRST_PART:]):
        verdicts |= {
            int(run.submission): run.verdict for run in evaluator.evaluate_many(part, timeout=HANG_LIMIT_S)
        }
        memory.append(memory_mib())
    right = sum(verdicts[number] == verdict for number, (verdict, _) in enumerate(kinds))
    tally = dict(Counter(map(str, verdicts.values())))
    figure = f"{right} of {CANDIDATES} get the right verdict, in {time.monotonic() - started:.0f} s: {tally}"
    report.line(figure, "all", right == CANDIDATES)
    for where, early, late in zip(("host", "GPU"), *memory, strict=True):
        figure = f"{where} memory: {early:.0f} MiB after {FIRST_PART}, and {late:.0f} at the end"
        report.line(figure, "within 5%", abs(late / early - 1) <= 0.05)


def main() -> None:
    report = Report()
    with scratch_workspace([SIZE]) as scratch, scratch.evaluator() as evaluator:
        time_verdicts(evaluator, report)
        time_while_building(evaluator, report)
        judge_many(evaluator, report)
    report.exit()


if __name__ == "__main__":
    main()
