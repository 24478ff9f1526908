"""The kernels that one call launches, from torch's profiler. Those in a replayed graph are among them."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

from harness.devices.cuda_clock import FLUSH_CACHES
from harness.probes.messages import Launch


def trace(call: Callable[[], object]) -> list[tuple[Launch, float]]:
    """Each launch with its microseconds, in order, from a cold L2."""
    torch.ones(FLUSH_CACHES * torch.cuda.get_device_properties(0).L2_cache_size // 4, device="cuda").sum()
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        call()
        torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")  # the only form that has the launch's shape
        events = json.loads(Path(folder, "trace.json").read_bytes())["traceEvents"]
    launches = []
    for event in sorted((e for e in events if e.get("cat") == "kernel"), key=lambda event: event["ts"]):
        facts = event["args"]
        shape = tuple(facts["grid"]), tuple(facts["block"])
        launch = Launch(event["name"], *shape, facts["registers per thread"], facts["shared memory"])
        launches.append((launch, float(event["dur"])))
    return launches
