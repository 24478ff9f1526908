"""On the CPU: run Triton in its interpreter, and notice what a submission does that needs a GPU."""

import functools
import logging
import os
from collections.abc import Callable
from typing import Any

from harness.worker.cuda_without_gpu import CUDA_BUILDS

_interpreted_launches = 0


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
    CUDA_BUILDS.install(cpp_extension)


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
