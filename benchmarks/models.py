"""Whether KernelBench's models get true call times and device times, and no win over themselves.

python -m benchmarks.models CHECKOUT    (needs a GPU)
"""

import runpy
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

from benchmarks.scratch import Report, scratch_workspace
from harness import api
from harness.core.model import CaseResult

MANY_LAUNCHES = [(3, number) for number in (9, 10, 20, 22, 28)]
# Spread evenly over the problems whose input and output take under 1 GB.
FEW_LAUNCHES = [(1, number) for number in (1, 12, 16, 50, 61, 75, 88)]
FEW_LAUNCHES += [(2, number) for number in (3, 20, 35, 43, 49, 61, 73, 82)]
UNCHANGED = "ModelNew = Model\n"
CALLS = 30

Call = Callable[[], object]


def problem_file(checkout: Path, level: int, number: int) -> Path:
    return next(checkout.glob(f"KernelBench/level{level}/{number}_*.py"))


def model_call(path: Path) -> Call:
    problem = runpy.run_path(str(path))
    with torch.device("cuda"):
        model, inputs = problem["Model"](*problem["get_init_inputs"]()), problem["get_inputs"]()
    (call := torch.no_grad()(lambda: model(*inputs)))()
    return call


def plain_loop_us(call: Call) -> list[float]:
    times = []
    for _ in range(CALLS):
        started = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(1e6 * (time.perf_counter() - started))
    return times


def replay_us(call: Call) -> float:
    """Of a graph, with a cold L2 as the judge has it."""
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        call()
    flush, times = torch.ones(2**26, device="cuda"), []
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(CALLS):
        flush.sum()
        torch.cuda._sleep(10**6)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(1e3 * start.elapsed_time(end))
    return float(statistics.median(times))


def two_times(evaluator: api.Evaluator, path: Path, report: Report) -> None:
    """The host's speed drifts, so the loop runs before, between and after the judge's runs."""
    call, cases = model_call(path), list[CaseResult]()
    loops = [plain_loop_us(call)]
    for timing in ("call", "device"):
        cases += evaluator.evaluate(source=UNCHANGED, task=path, timing=timing, record=False).cases
        loops.append(plain_loop_us(call))
    by_call, by_device = cases
    loop_us, each_loop = statistics.median(us for loop in loops for us in loop), map(statistics.median, loops)
    figure = f"{path.stem}: a call takes {by_call.time.median_us:.0f} µs, and {loop_us:.0f} in a plain loop"
    figure += f" ({', '.join(f'{us:.0f}' for us in each_loop)})"
    report.line(figure, "within 15%", abs(by_call.time.median_us / loop_us - 1) <= 0.15)
    graph_us, device_us = replay_us(call), by_device.time.median_us
    said = (
        "marked as not measurable"
        if by_device.includes_host_time
        else f"{device_us:.0f} µs by {by_device.timed_by}"
    )
    met = by_device.includes_host_time or abs(device_us / graph_us - 1) <= 0.15
    report.line(
        f"{path.stem}: device time is {said}, and a graph's {graph_us:.0f}", "within 15%, or marked", met
    )


def unchanged_models(checkout: Path, report: Report) -> None:
    with scratch_workspace() as scratch:
        (run := scratch.root / "run").mkdir()
        for level, number in FEW_LAUNCHES + MANY_LAUNCHES:
            (run / f"level_{level}_problem_{number}_sample_0_kernel.py").write_text(UNCHANGED)
        document = scratch.document("score", run, f"--problems={checkout}")
    results = {
        (each["level"], each["problem"]): each
        for each in document["results"]
        if each["verdict"] == "accepted"
    }
    wins = round(document["fast_p"]["1"] * document["problems"])
    speedups = " ".join(f"{each['speedup'] or 0:.3f}" for each in results.values())
    met = wins <= 1 and len(results) == len(FEW_LAUNCHES + MANY_LAUNCHES)
    report.line(
        f"{wins} of {len(results)} unchanged models count in fast_1: {speedups}", "at most 1 of 20", met
    )

    their_times = runpy.run_path(str(checkout / "src/kernelbench/timing.py"))[
        "time_execution_with_cuda_event"
    ]
    for problem in FEW_LAUNCHES:
        call, ours_us = model_call(path := problem_file(checkout, *problem)), results[problem]["score_us"]
        theirs_us = 1e3 * statistics.fmean(their_times(call, [], num_trials=100, verbose=False))
        figure = f"{path.stem[:40]}: {ours_us:.0f} µs, and {theirs_us:.0f} by their evaluator"
        report.line(figure, "within 5% + 50 µs", abs(ours_us - theirs_us) <= 0.05 * theirs_us + 50)


def main() -> None:
    report, checkout = Report(), Path(sys.argv[1]).absolute()
    unchanged_models(checkout, report)
    with scratch_workspace() as scratch, scratch.evaluator() as evaluator:
        for problem in MANY_LAUNCHES:
            two_times(evaluator, problem_file(checkout, *problem), report)
    report.exit()


if __name__ == "__main__":
    main()
