"""Importing a submission beside its task's modules, and telling its failures in the user's own paths."""

import importlib.util
import inspect
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.core.nvcc import build_only_for
from harness.core.sources import stage
from harness.core.tracebacks import without_our_frames
from harness.sandbox.builds import BuildFolder
from harness.sandbox.environment import folder_environment
from harness.sandbox.imports import ImportNotes
from harness.submission.files import ENTRY_FILE
from harness.task.task import Kernel
from harness.worker.compilers import ninja_shim
from harness.worker.cuda_without_gpu import CUDA_BUILDS, NeedsGpu
from harness.worker.protocol import Failed, Load
from harness.worker.verdicts import StagedFiles, diagnose

_RESERVED_FILES = ("task.py", "reference.py", "task/__init__.py", "reference/__init__.py")


def move_into(folder: BuildFolder) -> None:
    os.environ.update(folder_environment(folder.work, folder.temp))
    tempfile.tempdir = None
    os.chdir(folder.work)


class Loader:
    _constants: tuple[int, ...] = ()
    _prepare: Callable[..., Any] | None = None
    _prepared: Any = None

    def __init__(self, on_cpu: bool) -> None:
        self._on_cpu, self._importing = on_cpu, False
        self._files = StagedFiles(Path(), (), {})

    @property
    def origins(self) -> dict[str, str]:
        return self._files.origins

    def load(self, order: Load) -> Kernel:
        self._importing = True
        self._stage(order)
        module = _import_submission(order.folder, order.format.given_names())
        if CUDA_BUILDS.finding():
            raise NeedsGpu
        make_kernel = order.format.bind(module, _is_the_tasks_own(order))
        self._importing = False
        kernel: Callable[..., Any] = make_kernel("cpu" if self._on_cpu else "cuda")
        # In a task with no constants, a function called `prepare` is the submission's own business.
        if order.constants and callable(prepare := getattr(module, "prepare", None)):
            self._constants, self._prepare = order.constants, prepare
            _check_takes_prepared(kernel)
            return lambda data: kernel(data, self._prepared)
        return kernel

    def prepare(self, data: Mapping[int, Any] | Sequence[Any]) -> None:
        """Once for each case, before its first call. `data` need hold only the constants."""
        if self._prepare:
            self._prepared = None  # so that two cases' packed weights are not held at once
            self._prepared = self._prepare(*(data[position] for position in self._constants))

    def _stage(self, order: Load) -> None:
        move_into(folder := order.folder)
        ImportNotes(folder).install()
        ninja_shim.install(folder.temp / "bin")
        CUDA_BUILDS.target = order.target
        if order.target.architecture:
            build_only_for(order.target.architecture)
        if order.inherits_builds:
            _forget_kernels()
        # `task` and `reference` are always the task's. For any other name, the submission's own file wins.
        own = tuple(source for source in order.submission if source.name not in _RESERVED_FILES)
        self._files = StagedFiles(
            folder.work, own, stage(order.task, folder.task) | stage(own, folder.submission)
        )
        sys.path[:0] = [str(folder.submission), str(folder.task)]

    def explain(self, error: BaseException) -> Failed:
        failed = diagnose(error, self._files, self._importing, self._on_cpu)
        if failed.verdict != Verdict.SKIPPED:
            stack = without_our_frames(error.__traceback__)
            traceback.print_exception(type(error), error, stack)  # to the log
        return failed


def _check_takes_prepared(kernel: Callable[..., Any]) -> None:
    try:
        if inspect.isfunction(kernel):
            inspect.signature(kernel).bind("data", "prepared")
    except TypeError:
        raise Failure(
            Verdict.BUILD_ERROR,
            "defines prepare, whose result the kernel must take: write `def custom_kernel(data, prepared):`, "
            "or give that function another name",
        ) from None


def _is_the_tasks_own(order: Load) -> bool:
    """Whether the submission is one of the task's own files. A copy is not, nor is text under that name."""
    task_files = {(source.origin, source.content) for source in order.task}
    return all((source.origin, source.content) in task_files for source in order.submission)


def _import_submission(folder: BuildFolder, given_names: dict[str, Any]) -> ModuleType:
    sys.argv = [str(entry := folder.submission / ENTRY_FILE)]
    spec = importlib.util.spec_from_file_location("submission", entry)
    assert spec is not None and spec.loader is not None
    module = sys.modules["submission"] = importlib.util.module_from_spec(spec)
    vars(module).update(given_names)
    spec.loader.exec_module(module)
    return module


def _forget_kernels() -> None:
    """Leave only host code to be reused. Triton's cache misses a constant in another module, and ninja a
    flag in the environment."""
    os.environ["TRITON_ALWAYS_COMPILE"] = "1"
    for pattern in ("*/*.cuda.o", "*/*.so"):
        for built in Path(os.environ["TORCH_EXTENSIONS_DIR"]).glob(pattern):
            built.unlink()
