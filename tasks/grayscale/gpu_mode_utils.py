"""Staged as `utils`, for submissions written against GPU MODE's grayscale_v2. The judge does not use it."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import torch


def set_seed(seed: int = 42) -> None:
    random.seed(seed)
    torch.manual_seed(seed)


def get_device(use_cuda: bool = True) -> torch.device:
    return torch.device("cuda" if use_cuda and torch.cuda.is_available() else "cpu")


def verbose_allclose(
    received: torch.Tensor, expected: torch.Tensor, rtol: float = 1e-5, atol: float = 1e-8, **_: object
) -> list[str]:
    """The differences, or an empty list."""
    try:
        torch.testing.assert_close(received, expected, rtol=rtol, atol=atol, check_dtype=False)
    except AssertionError as difference:
        return [str(difference)]
    return []


def match_reference(
    data: Any, output: Any, reference: Callable[[Any], Any], **margins: float
) -> tuple[bool, str]:
    differences = verbose_allclose(output.clone(), reference(data), **margins)
    return not differences, " ".join(differences)


def make_match_reference(
    reference: Callable[[Any], Any], **margins: float
) -> Callable[..., tuple[bool, str]]:
    return partial(match_reference, reference=reference, **margins)


class DeterministicContext:
    """cuDNN without TF32, and with repeatable algorithms."""

    def __enter__(self) -> "DeterministicContext":
        self._flags = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
        self._flags.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._flags.__exit__(*error)
