"""Importing a submission beside its task's modules, and telling its failures in the user's own paths."""

import importlib.util
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.core.sources import Sources, stage
from harness.submission.files import ENTRY_FILE
from harness.worker.diagnosis import diagnose
from harness.worker.protocol import Failed

_RESERVED_FILES = ("task.py", "reference.py", "task/__init__.py", "reference/__init__.py")

Kernel = Callable[[Any], Any]


class Loader:
    def __init__(self, folder: Path, on_cpu: bool) -> None:
        self._task_folder = folder / "task"
        self._entry = folder / "submission" / ENTRY_FILE
        self._on_cpu = on_cpu
        self._origins: dict[str, str] = {}

    def forget_kernels(self) -> None:
        """Leave only host code to be reused. Triton's cache misses a constant in another module, and
        ninja a flag in the environment."""
        os.environ["TRITON_ALWAYS_COMPILE"] = "1"
        for pattern in ("*/*.cuda.o", "*/*.so"):
            for built in Path(os.environ["TORCH_EXTENSIONS_DIR"]).glob(pattern):
                built.unlink()

    def load(self, task: Sources, submission: Sources) -> Kernel:
        # `task` and `reference` are always the task's. For any other name, the submission's own file wins.
        own = tuple(source for source in submission if source.name not in _RESERVED_FILES)
        self._origins = stage(task, self._task_folder) | stage(own, self._entry.parent)
        sys.path[:0] = [str(self._entry.parent), str(self._task_folder)]
        sys.argv = [str(self._entry)]
        spec = importlib.util.spec_from_file_location("submission", self._entry)
        assert spec is not None and spec.loader is not None
        module = sys.modules["submission"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        if not callable(getattr(module, "custom_kernel", None)):
            raise Failure(Verdict.BUILD_ERROR, "defines no custom_kernel; add `def custom_kernel(data):`")
        kernel: Kernel = module.custom_kernel
        return kernel

    def explain(self, error: BaseException, loading: bool) -> Failed:
        traceback.print_exception(error)  # to the log
        entry = self._origins.get(str(self._entry), "the worker")
        return diagnose(error, self._origins, entry, loading, self._on_cpu)
