"""Whether a task has left anything in its judge that could change the verdicts on the next task."""

import math
import os
import sys
from typing import Any

import torch

from harness.submission.live_constants import source_file

DENORMAL = 1e-39  # in float32
_NAMESPACES = (math, torch, torch.cuda, torch.fft, torch.linalg, torch.nn, torch.nn.functional, torch.special)


class CleanState:
    """Make it before a task's code is imported."""

    def __init__(self) -> None:
        self._modules, self._settings, self._functions = set(sys.modules), _settings(), _functions()

    def holds(self) -> bool:
        """Ask once the task's own modules are gone. A user's own library, outside site-packages, may
        since have been edited or had a constant changed, and only a new process imports it afresh."""
        imported = [name for name in sys.modules if name.partition(".")[0] not in self._modules]
        if any(source_file(sys.modules[name]) for name in imported):
            return False
        return _settings() == self._settings and _functions() == self._functions


def _functions() -> list[dict[str, object]]:
    """Those that a task might patch."""
    layers = (each for each in vars(torch.nn).values() if isinstance(each, type))
    return [
        {name: value for name, value in vars(owner).items() if callable(value)}
        for owner in (*_NAMESPACES, torch.Tensor, *layers)
    ]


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
        float(torch.tensor(DENORMAL, dtype=torch.float32, device="cpu") * 2),  # 0 if they are flushed
        dict(os.environ),
    )
