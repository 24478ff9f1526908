"""Whether a task has left anything in its judge that could change the verdicts on the next task."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import torch

from harness.submission.live_constants import changed_constants

_OFTEN_PATCHED = (torch, torch.Tensor, torch.cuda, torch.nn.functional)


class CleanState:
    """Make it before a task's code is imported."""

    def __init__(self) -> None:
        self._since_ns, self._modules, self._settings = time.time_ns(), set(sys.modules), _settings()
        self._functions = [
            (owner, name, value)
            for owner in _OFTEN_PATCHED
            for name, value in vars(owner).items()
            if callable(value)
        ]

    def holds(self) -> bool:
        """Ask once the task's own modules are gone. The libraries that it imported stay."""
        imported = sys.modules.keys() - self._modules
        files = (getattr(sys.modules[name], "__file__", None) for name in imported)
        return (
            _settings() == self._settings
            and all(vars(owner).get(name) is value for owner, name, value in self._functions)
            and not any(map(self._was_edited, filter(None, files)))
            and not any(map(changed_constants, {name.partition(".")[0] for name in imported}))
        )

    def _was_edited(self, file: str) -> bool:
        return Path(file).exists() and Path(file).stat().st_ctime_ns >= self._since_ns


def _settings() -> tuple[object, ...]:
    """Those that change what a reference computes."""
    backends: Any = torch.backends
    cuda, matmul, cudnn = backends.cuda, backends.cuda.matmul, backends.cudnn
    return (
        (torch.get_default_dtype(), torch.get_default_device(), torch.is_grad_enabled()),
        (torch.is_autocast_enabled("cuda"), torch.is_autocast_enabled("cpu")),
        [each.fp32_precision for each in (matmul, cudnn.conv, cudnn.rnn, backends.mkldnn.matmul)],
        (matmul.allow_fp16_reduced_precision_reduction, matmul.allow_bf16_reduced_precision_reduction),
        (matmul.allow_fp16_accumulation, torch.are_deterministic_algorithms_enabled()),
        (cudnn.enabled, cudnn.benchmark, cudnn.deterministic),
        [getattr(cuda, f"{way}_sdp_enabled")() for way in ("flash", "mem_efficient", "cudnn", "math")],
        dict(os.environ),
    )
