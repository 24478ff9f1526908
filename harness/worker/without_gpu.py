"""On the CPU: run Triton in its interpreter, and notice what a submission does that needs a GPU."""

import functools
import inspect
import logging
import os
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

_interpreted_launches = 0


class NeedsGpu(BaseException):
    """Not an Exception, so that a submission's fallback to PyTorch is not timed in its kernel's place."""


def has_interpreted() -> bool:
    return _interpreted_launches > 0


def install() -> None:
    os.environ.update(TRITON_INTERPRET="1", CUDA_VISIBLE_DEVICES="")
    logging.disable(logging.WARNING)  # that there is no GPU is not news
    from torch.utils import cpp_extension

    logging.disable(logging.NOTSET)
    from triton.runtime import interpreter
    from triton.runtime.autotuner import Autotuner

    _mend_scalar_indices(interpreter)
    _precede(interpreter.InterpretedFunction, "run", _count_launch)
    _precede(Autotuner, "run", _keep_one_config)
    for builder in ("load", "load_inline"):
        signature = inspect.signature(getattr(cpp_extension, builder))
        _precede(cpp_extension, builder, functools.partial(_refuse_cuda_build, signature))
    sys.addaudithook(_refuse_nvcc)


def _precede(owner: object, name: str, before: Callable[..., None]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def both(*args: Any, **kwargs: Any) -> Any:
        before(*args, **kwargs)
        return original(*args, **kwargs)

    setattr(owner, name, both)


def _mend_scalar_indices(interpreter: Any) -> None:
    """Triton 3.6 takes int() of a one-element array, which NumPy 2.4 refuses, so `range(n)` fails."""
    patch_tensor = interpreter._patch_lang_tensor

    def patch_and_mend(tensor: type, scope: Any) -> None:
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    if interpreter.triton.__version__.startswith(("3.6.", "3.7.")):
        interpreter._patch_lang_tensor = patch_and_mend


def _count_launch(*_args: Any, **_kwargs: Any) -> None:
    global _interpreted_launches
    _interpreted_launches += 1


def _keep_one_config(autotuner: Any, /, *_args: Any, **_kwargs: Any) -> None:
    """Choosing among configs would need a GPU to time them on."""
    autotuner.configs = autotuner.configs[:1]


def _refuse_cuda_build(signature: inspect.Signature, /, *args: Any, **kwargs: Any) -> None:
    given = signature.bind(*args, **kwargs).arguments
    files = given.get("sources", [])
    cuda_files = any(str(file).endswith(".cu") for file in (files if isinstance(files, list) else [files]))
    if given.get("cuda_sources") or given.get("with_cuda") or cuda_files:
        raise NeedsGpu("builds CUDA")


def _refuse_nvcc(event: str, details: tuple[Any, ...]) -> None:
    if event == "subprocess.Popen" or event == "os.system":
        command = details[1] if event == "subprocess.Popen" else [details[0]]
        words = " ".join(map(os.fsdecode, command)).split()
        if "--version" not in words and any(PurePath(word).name == "nvcc" for word in words):
            raise NeedsGpu("builds CUDA")
