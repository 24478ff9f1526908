"""What this machine can do, and the remedy for what it cannot."""

from collections.abc import Iterator
from typing import NamedTuple

import torch

from harness.core.errors import UsageError
from harness.core.model import ONE_STREAM_METHOD
from harness.core.sources import shown_path
from harness.core.text import count
from harness.core.toolchain import BUILD_TOOLS, PROBE_TOOLS, library_versions
from harness.devices.cuda import describe_card
from harness.sandbox.builds import open_cache
from harness.sandbox.landlock import isolation_level
from harness.workspace.folder import NO_WORKSPACE, find_workspace

OK, LIMITED, BROKEN = "ok", "limited", "broken"


class Check(NamedTuple):
    state: str
    subject: str
    finding: str


def examine() -> Iterator[Check]:
    yield Check(
        OK, "libraries", ", ".join(f"{name} {version}" for name, version in library_versions().items())
    )
    yield from _gpus()
    for tool in BUILD_TOOLS + PROBE_TOOLS:
        yield Check(LIMITED if tool.lack else OK, tool.name, tool.find() or f"not found; {tool.remedy}")
    level = isolation_level()
    if level.endswith("signals"):
        yield Check(OK, "isolation", level)
    else:
        yield Check(
            LIMITED, "isolation", f"{level}; Linux 6.12 with Landlock confines workers fully (docs/trust.md)"
        )
    try:
        yield Check(OK, "build cache", str(open_cache()))
    except UsageError as error:
        yield Check(BROKEN, "build cache", str(error))
    yield from _workspace()


def _gpus() -> Iterator[Check]:
    if not torch.cuda.is_available():
        cause = "no NVIDIA driver or card is visible; try nvidia-smi"
        if not torch.version.cuda:
            cause = "this torch is built without CUDA; install a CUDA build"
        yield Check(LIMITED, "gpu", f"{cause}. Until then, evaluations use the CPU")
        return
    for index in range(torch.cuda.device_count()):
        card = describe_card(index)
        peak = f", {card.peak_bytes_per_s / 1e9:,.0f} GB/s" if card.peak_bytes_per_s else ""
        found = f"{card.name}, sm {card.architecture}{peak}, driver {card.driver}, {card.method}"
        if card.method != ONE_STREAM_METHOD:
            yield Check(OK, f"cuda:{index}", found)
        else:
            yield Check(LIMITED, f"cuda:{index}", f"{found}; unjoined side streams need a CUDA 12.5 driver")


def _workspace() -> Iterator[Check]:
    if (workspace := find_workspace()) is None:
        yield Check(LIMITED, "workspace", NO_WORKSPACE)
        return
    yield Check(
        OK, "workspace", f"{shown_path(workspace.root)}, {count(len(workspace.task_names()), 'task')}"
    )
    for name in workspace.task_names():
        try:
            workspace.task(name)
        except UsageError as error:
            yield Check(BROKEN, "task", str(error))
