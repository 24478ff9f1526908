"""What one call uses: its peak memory, and how much of its time is not PyTorch's own kernels."""

import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

from harness.worker.protocol import Used

_WRITTEN_BY_INDUCTOR = re.compile(r"triton_(?:poi|red|per|tem|for)_")  # PyTorch's, but under no operator
STDERR = 2
_ON_THE_GPU = ("kernel", "gpu_memcpy", "gpu_memset")

Event = dict[str, Any]


def measure(call: Callable[[], object], on_gpu: bool, input_bytes: int) -> Used:
    """Profile one call. Adds `input_bytes` to the peak, since torch's allocator does not count the arena."""
    activities = [ProfilerActivity.CPU] + [ProfilerActivity.CUDA] * on_gpu
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    with _silence():
        with profile(activities=activities) as profiler:
            started = time.perf_counter()
            call()
            host_us = 1e6 * (time.perf_counter() - started)
            if on_gpu:
                torch.cuda.synchronize()
        events = trace_events(profiler)
    if on_gpu:
        return Used(own_share_of_gpu(events), torch.cuda.max_memory_allocated() + input_bytes)
    return Used(own_share_of_cpu(events, host_us), None)


def trace_events(profiler: profile) -> list[Event]:
    """Read the events from the exported trace, the only form that has a launch's grid and block."""
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        events: list[Event] = json.loads(Path(folder, "trace.json").read_bytes())["traceEvents"]
    return events


@contextmanager
def _silence() -> Iterator[None]:
    """Discard stderr, or the profiler's messages would look like the submission's output."""
    log = os.dup(STDERR)
    with tempfile.TemporaryFile() as nowhere:
        os.dup2(nowhere.fileno(), STDERR)
        try:
            yield
        finally:
            os.dup2(log, STDERR)
            os.close(log)


def own_share_of_gpu(events: Sequence[Event]) -> float | None:
    """The share of GPU time outside PyTorch's kernels. None if a CUDA graph hides who launched them."""
    if any("GraphLaunch" in event.get("name", "") for event in events):
        return None
    operators = {event["args"].get("External id") for event in _operators(events)} - {None}
    launches = [event for event in events if event.get("cat") in _ON_THE_GPU]
    own = (
        event
        for event in launches
        if event["args"].get("External id") not in operators and not _WRITTEN_BY_INDUCTOR.match(event["name"])
    )
    total_us = sum(event["dur"] for event in launches)
    return sum(event["dur"] for event in own) / total_us if total_us else None


def own_share_of_cpu(events: Sequence[Event], host_us: float) -> float:
    """The share of time outside PyTorch's operators. Nested operators count once."""
    inside_us = until = 0.0
    for event in sorted(_operators(events), key=lambda event: event["ts"]):
        end = event["ts"] + event["dur"]
        inside_us += max(end - max(event["ts"], until), 0.0)
        until = max(until, end)
    return max(1 - inside_us / host_us, 0.0)


def _operators(events: Sequence[Event]) -> list[Event]:
    return [event for event in events if event.get("cat") == "cpu_op" and event["name"].startswith("aten::")]
