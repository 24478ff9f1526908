"""On the CPU: a CUDA extension is compiled, so that its errors show, but is neither linked nor run."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import Any
from unittest import mock

from harness.submission.requirements import ON_THE_CPU, BuildTarget
from harness.worker.compilers.eligibility import CHECK_ONLY


class NeedsGpu(BaseException):
    """Not an Exception, so that a submission's fallback to PyTorch is not timed in its kernel's place."""


class _Unlinked:
    """A stub for an unlinked extension, so that the submission's import goes on to build any others."""

    def __getattr__(self, name: str) -> Callable[..., None]:
        def call(*_args: Any, **_kwargs: Any) -> None:
            raise NeedsGpu

        return call


class CudaBuilds:
    target = BuildTarget(None)
    _begun = _compiled = 0

    def install(self, cpp_extension: Any) -> None:
        for name in ("load", "load_inline"):
            setattr(cpp_extension, name, self._compiling_only(cpp_extension, getattr(cpp_extension, name)))
        sys.addaudithook(self._refuse_nvcc)

    def finding(self) -> str | None:
        """The reason to skip the submission, if any, from what it has declared and built so far."""
        if not self._begun:
            return ON_THE_CPU if self.target.only_compiles else None
        if self._compiled < self._begun:
            return f"builds CUDA, so it {ON_THE_CPU}"
        return f"compiles for sm_{self.target.architecture}; running it {ON_THE_CPU}"

    def _compiling_only(self, cpp_extension: Any, builder: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(builder)
        def build(*args: Any, **kwargs: Any) -> Any:
            if not _has_cuda(inspect.signature(builder).bind(*args, **kwargs).arguments):
                return builder(*args, **kwargs)
            self._begun += 1
            if self.target.architecture is None:
                raise NeedsGpu
            write_rules = cpp_extension._write_ninja_file
            # Skip linking, which may need the driver's library, and loading, which always does.
            with mock.patch.multiple(
                cpp_extension,
                _write_ninja_file=lambda **rules: write_rules(**_without_linking(rules)),
                _import_module_from_library=lambda *_: _Unlinked(),
            ):
                extension = builder(*args, **kwargs)
            self._compiled += 1
            return extension

        return build

    def _refuse_nvcc(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen" or event == "os.system":
            command = details[1] if event == "subprocess.Popen" else [details[0]]
            words = " ".join(map(os.fsdecode, command)).split()
            if "--version" not in words and any(PurePath(word).name == "nvcc" for word in words):
                self._begun += 1
                raise NeedsGpu


def _without_linking(rules: dict[str, Any]) -> dict[str, Any]:
    """Host C++ that is never linked needs no machine code, which is half of a binding's compile time."""
    return rules | {"library_target": None, "post_cflags": [*(rules["post_cflags"] or ()), CHECK_ONLY]}


def _has_cuda(arguments: dict[str, Any]) -> bool:
    files = arguments.get("sources", [])
    cuda_files = any(str(file).endswith(".cu") for file in (files if isinstance(files, list) else [files]))
    return bool(arguments.get("cuda_sources") or arguments.get("with_cuda") or cuda_files)


CUDA_BUILDS = CudaBuilds()
