"""The kernels that one call launches, from torch's profiler. Those in a replayed graph are among them."""

from collections.abc import Callable

import torch
from torch.profiler import ProfilerActivity, profile

from harness.devices.cuda_clock import FLUSH_CACHES
from harness.probes.messages import Launch
from harness.worker.usage import trace_events


def trace(call: Callable[[], object]) -> list[tuple[Launch, float]]:
    """Each launch with its microseconds, in order, from a cold L2."""
    torch.ones(FLUSH_CACHES * torch.cuda.get_device_properties(0).L2_cache_size // 4, device="cuda").sum()
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        call()
        torch.cuda.synchronize()
    events = trace_events(profiler)
    launches = []
    for event in sorted((e for e in events if e.get("cat") == "kernel"), key=lambda event: event["ts"]):
        facts = event["args"]
        shape = tuple(facts["grid"]), tuple(facts["block"])
        launch = Launch(event["name"], *shape, facts["registers per thread"], facts["shared memory"])
        launches.append((launch, float(event["dur"])))
    return launches
