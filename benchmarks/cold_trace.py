"""A call's device time as a profiler has it, with nothing of the harness in the way."""

import statistics
from collections.abc import Callable

import torch
from torch.profiler import ProfilerActivity, profile

from benchmarks.scratch import Report
from harness.worker.usage import trace_events

TRACED_CALLS = 60
FLUSH_BYTES = 2**28
_ON_THE_GPU = ("kernel", "gpu_memcpy", "gpu_memset")


def cold_trace_us(new_call: Callable[[], Callable[[], object]], placements: int = 12) -> float:
    """The median, from a call's first launch to the end of its last, with a cold and clean L2.

    Each of `new_call`'s calls has buffers of its own, since their place moves a short kernel's time.
    """
    flush, calls = torch.ones(FLUSH_BYTES // 4, device="cuda"), [new_call() for _ in range(placements)]
    for call in calls:
        call()
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as profiler:
        for number in range(TRACED_CALLS):
            torch.cuda._sleep(1)  # marks the end of the last call
            flush.sum()
            torch.cuda._sleep(10**6)  # so that all of the call is queued before it begins
            calls[number % placements]()
            torch.cuda.synchronize()
    events = sorted((e for e in trace_events(profiler) if e.get("cat") in _ON_THE_GPU), key=lambda e: e["ts"])
    sleeps = [place for place, event in enumerate(events) if "spin_kernel" in event["name"]]
    launches = (
        events[after + 1 : before] for after, before in zip(sleeps[1::2], [*sleeps[2::2], None], strict=True)
    )
    return float(statistics.median(max(e["ts"] + e["dur"] for e in own) - own[0]["ts"] for own in launches))


def report_agreement(
    report: Report, name: str, ours_us: float, timed_by: str | None, trace_us: float
) -> None:
    allowed_us = 0.3 + 0.01 * trace_us
    figure = f"{name}: {ours_us:.2f} µs by {timed_by}, and {trace_us:.2f} in a cold trace"
    report.line(figure, f"within {allowed_us:.2f} µs", abs(ours_us - trace_us) <= allowed_us)
