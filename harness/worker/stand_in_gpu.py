"""A fake GPU. Its tensors have shapes but no memory, and a Triton launch only compiles."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from types import SimpleNamespace
from typing import Any, NoReturn, Self
from unittest import mock

import torch
import triton
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaLauncher
from triton.runtime.jit import JITFunction

from harness.worker.cuda_without_gpu import NeedsGpu

WARP_SIZE = 32


class _Card(SimpleNamespace):
    def __getattr__(self, name: str) -> NoReturn:
        raise NeedsGpu  # with an AttributeError, a kernel could be compiled for some fallback value


class _ShapesOnly(FakeTensorMode):
    avoid_device_init = True  # torch's default depends on whether it seems to have a GPU


class _HostGenerator(torch.Generator):
    def __new__(cls, device: object = None) -> Self:
        return super().__new__(cls)


@contextmanager
def standing_in(properties: Mapping[str, int | str]) -> Iterator[list[Any]]:
    """Fake a GPU with these torch device properties. Yields a list that collects the launched kernels."""
    card, launched, launch = _Card(**properties), list[Any](), JITFunction.run

    def compile_only(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        launched.append(compiled := launch(kernel, *args, **kwargs | {"warmup": True}))
        with suppress(Exception):  # Triton 3.6 builds a launcher for each signature, if it finds the driver
            CudaLauncher(compiled.src, compiled.metadata)
        return compiled

    triton.runtime.driver.set_active(_triton_driver(card))
    with (
        mock.patch.object(JITFunction, "run", compile_only),
        mock.patch.multiple(torch.cuda, **_torch_answers(card)),
        mock.patch("torch.Generator", _HostGenerator),
        mock.patch.object(nn.Module, "_apply", _replace_weights),
        # torch 2.11 calls this whatever `avoid_device_init` says.
        mock.patch("torch._subclasses.fake_tensor.init_gpu_context", create=True),
        mock.patch.dict(os.environ, TORCHDYNAMO_DISABLE="1"),
        warnings.catch_warnings(action="ignore"),  # Triton asks each tensor's address, for its alignment
        _ShapesOnly(allow_non_fake_inputs=True),
    ):
        yield launched


def load_what_it_needs() -> None:
    """Preload what torch imports at the first fake tensor operation, which takes longer than most kernels."""
    with FakeTensorMode():
        torch.rand(2, 2).mul(2).sum()


def _replace_weights(
    module: nn.Module, change: Callable[[torch.Tensor], torch.Tensor], *_: object
) -> nn.Module:
    """Replaces `Module._apply` for `module.to`: torch swaps weights in place, which fake tensors refuse."""
    for child in module.children():
        child._apply(change)
    for name, weight in list(module.named_parameters(recurse=False)):
        setattr(module, name, nn.Parameter(change(weight.detach()), weight.requires_grad))
    for name, buffer in list(module.named_buffers(recurse=False)):
        setattr(module, name, change(buffer))
    return module


def _triton_driver(card: _Card) -> SimpleNamespace:
    def time_by_one_call(
        call: Callable[[], object], quantiles: tuple[float, ...], **_: object
    ) -> list[float]:
        call()
        return [1.0] * len(quantiles)

    def properties(_index: int) -> dict[str, int]:
        return {
            "multiprocessor_count": card.multi_processor_count,
            "max_shared_mem": card.shared_memory_per_block_optin,
            "max_num_regs": card.regs_per_multiprocessor,
            "warpSize": WARP_SIZE,
        }

    return SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _index: 0,
        get_current_target=lambda: GPUTarget("cuda", 10 * card.major + card.minor, WARP_SIZE),
        get_active_torch_device=lambda: torch.device("cuda", 0),
        get_benchmarker=lambda: time_by_one_call,
        utils=SimpleNamespace(get_device_properties=properties),
    )


def _torch_answers(card: _Card) -> dict[str, Any]:
    return {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "device": lambda _device: nullcontext(),
        "synchronize": lambda _device=None: None,
        "get_device_properties": lambda _device=None: card,
    }
