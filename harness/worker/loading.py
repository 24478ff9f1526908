"""Importing a submission beside its task's modules, and telling its failures in the user's own paths."""

import importlib.util
import os
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.core.nvcc import build_only_for
from harness.core.sources import Sources, stage
from harness.sandbox.builds import BuildFolder
from harness.sandbox.environment import folder_environment
from harness.submission.files import ENTRY_FILE
from harness.submission.requirements import BuildTarget
from harness.worker.compilers import ninja_shim
from harness.worker.cuda_without_gpu import CUDA_BUILDS, NeedsGpu
from harness.worker.diagnosis import StagedFiles, diagnose
from harness.worker.protocol import Failed

_RESERVED_FILES = ("task.py", "reference.py", "task/__init__.py", "reference/__init__.py")

Kernel = Callable[[Any], Any]


def move_into(folder: BuildFolder) -> None:
    os.environ.update(folder_environment(folder.work, folder.temp))
    tempfile.tempdir = None
    os.chdir(folder.work)


class Loader:
    def __init__(self, on_cpu: bool) -> None:
        self._on_cpu = on_cpu
        self._files = StagedFiles(Path(), (), {})

    @property
    def origins(self) -> dict[str, str]:
        return self._files.origins

    def load(
        self,
        folder: BuildFolder,
        task: Sources,
        submission: Sources,
        target: BuildTarget,
        inherits_builds: bool = False,
    ) -> Kernel:
        move_into(folder)
        ninja_shim.install(folder.temp / "bin")
        CUDA_BUILDS.target = target
        if target.architecture:
            build_only_for(target.architecture)
        if inherits_builds:
            _forget_kernels()
        # `task` and `reference` are always the task's. For any other name, the submission's own file wins.
        own = tuple(source for source in submission if source.name not in _RESERVED_FILES)
        entry = folder.submission / ENTRY_FILE
        self._files = StagedFiles(folder.work, own, stage(task, folder.task) | stage(own, folder.submission))
        sys.path[:0] = [str(folder.submission), str(folder.task)]
        sys.argv = [str(entry)]
        spec = importlib.util.spec_from_file_location("submission", entry)
        assert spec is not None and spec.loader is not None
        module = sys.modules["submission"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        if CUDA_BUILDS.finding():
            raise NeedsGpu
        if not callable(getattr(module, "custom_kernel", None)):
            raise Failure(Verdict.BUILD_ERROR, "defines no custom_kernel; add `def custom_kernel(data):`")
        kernel: Kernel = module.custom_kernel
        return kernel

    def explain(self, error: BaseException, loading: bool) -> Failed:
        failed = diagnose(error, self._files, loading, self._on_cpu)
        if failed.verdict != Verdict.SKIPPED:
            traceback.print_exception(error)  # to the log
        return failed


def _forget_kernels() -> None:
    """Leave only host code to be reused. Triton's cache misses a constant in another module, and ninja a
    flag in the environment."""
    os.environ["TRITON_ALWAYS_COMPILE"] = "1"
    for pattern in ("*/*.cuda.o", "*/*.so"):
        for built in Path(os.environ["TORCH_EXTENSIONS_DIR"]).glob(pattern):
            built.unlink()
