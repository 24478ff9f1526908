"""On the CPU: run Triton in its interpreter, and notice what a submission does that needs a GPU."""

import functools
import importlib
import inspect
import logging
import os
import platform
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.core.tracebacks import causes
from harness.submission.requirements import ON_THE_CPU
from harness.worker.cuda_without_gpu import CUDA_BUILDS
from harness.worker.narrow_floats import mend_narrow_floats

_interpreted_launches = 0


def has_interpreted() -> bool:
    return _interpreted_launches > 0


def install() -> None:
    os.environ.update(TRITON_INTERPRET="1", CUDA_VISIBLE_DEVICES="")
    if platform.machine() == "x86_64":
        # Or torch.compile builds three trials in each worker, to find that a C++17 compiler knows AVX.
        os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")
    logging.disable(logging.WARNING)  # silence torch's warning that there is no GPU
    from torch.utils import cpp_extension

    logging.disable(logging.NOTSET)
    CUDA_BUILDS.install(cpp_extension)
    import triton

    try:
        _adapt_interpreter(triton.__version__)
    except (AttributeError, ImportError) as error:  # a later Triton has renamed something. PyTorch still runs
        why = f"uses Triton {triton.__version__}, whose interpreter this release cannot drive ({error})"

        def refuse(*_args: Any, **_kwargs: Any) -> NoReturn:
            raise Failure(Verdict.SKIPPED, f"{why}, so it {ON_THE_CPU}")

        triton.jit = refuse


def _adapt_interpreter(version: str) -> None:
    from triton.runtime import interpreter
    from triton.runtime.autotuner import Autotuner

    if version.startswith(("3.6.", "3.7.")):
        _mend_scalar_indices(interpreter)
    mend_narrow_floats(interpreter)
    _refuse_libdevice()
    _wrap(interpreter.InterpretedFunction, "run", _launch_and_count)
    _wrap(Autotuner, "run", _run_first_usable_config)


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets the method that it replaces, and then that method's arguments."""
    stock = getattr(owner, name)
    setattr(owner, name, functools.wraps(stock)(lambda *args, **kwargs: wrapper(stock, *args, **kwargs)))


def _mend_scalar_indices(interpreter: Any) -> None:
    """Triton 3.6 takes int() of a one-element array, which NumPy 2.4 refuses, so `range(n)` fails."""
    patch_tensor = interpreter._patch_lang_tensor

    def patch_and_mend(tensor: type, scope: Any) -> None:
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    interpreter._patch_lang_tensor = patch_and_mend


def _refuse_libdevice() -> None:
    """Make libdevice raise. In the interpreter it returns None, and the kernel would get the blame."""

    def refuse(*_args: Any, **_kwargs: Any) -> NoReturn:
        raise NotImplementedError("libdevice")

    for package in ("triton.language.extra", "triton.language.extra.cuda"):
        libdevice = importlib.import_module(f"{package}.libdevice")
        for name, _ in inspect.getmembers(libdevice, inspect.isfunction):
            setattr(libdevice, name, refuse)


def _launch_and_count(run: Callable[..., Any], /, *args: Any, grid: Any, **kwargs: Any) -> Any:
    """Count the launch, and make the grid a tuple: the interpreter refuses a list, unlike a GPU."""
    global _interpreted_launches
    _interpreted_launches += 1
    return run(*args, grid=lambda meta: tuple(grid(meta) if callable(grid) else grid), **kwargs)


def _run_first_usable_config(run: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Tuning needs a GPU, so run the first config that is not pruned and fails no static_assert."""
    every_config, tuner.nargs = tuner.configs, dict(zip(tuner.arg_names, args, strict=False))
    usable = list(tuner.prune_configs(kwargs) if len(every_config) > 1 else every_config)
    try:
        while True:
            tuner.configs = [usable.pop(0)]
            try:
                return run(tuner, *args, **kwargs)
            except Exception as error:
                if not (usable and _failed_static_assert(error)):
                    raise
    finally:
        tuner.configs = every_config


def _failed_static_assert(error: BaseException) -> bool:
    *_, cause = causes(error)
    return any("static_assert" in frame.f_code.co_name for frame, _ in traceback.walk_tb(cause.__traceback__))
