"""Which verdict an exception means: decided by its type and the code it came through, never its text."""

import errno
import re
import socket
import subprocess
import sys
import traceback
from importlib.machinery import NamespaceLoader
from pathlib import Path
from typing import NamedTuple

import torch

from harness.core.errors import Failure
from harness.core.model import Verdict
from harness.core.sources import Sources, decoded_lines
from harness.core.text import both_ends, printable, quoted
from harness.core.toolchain import CC, CXX, NINJA, NVCC, PYTHON_HEADERS
from harness.core.tracebacks import Place, causes, locate, summarise, with_origins
from harness.sandbox.environment import PASS_SETTING
from harness.sandbox.readable import READ_REMEDY
from harness.submission.files import ENTRY_FILE
from harness.submission.requirements import ON_THE_CPU
from harness.worker.cuda_without_gpu import CUDA_BUILDS
from harness.worker.diagnostics import read_diagnostics
from harness.worker.protocol import MAX_MESSAGE_CHARACTERS, Failed

MAX_LINES = 14
MAX_LINE_CHARACTERS = 260
_EXTENSION_BUILDER = "torch.utils.cpp_extension"
_INTERPRETER = "triton.runtime.interpreter"
_COMPILERS = (_EXTENSION_BUILDER, "triton.compiler.", "triton.runtime.build", "torch._inductor.compile_fx")
_CUDA_CALLERS = ("torch.cuda:", "torch.cuda.", "cuda.bindings.", "cuda.pathfinder.", "triton.runtime.driver:")
_NAMES_A_DEVICE = re.compile("cuda|gpu|cpu", re.IGNORECASE)
_DIAGNOSTIC = re.compile(r"\b(error|fatal)\b ?\s*:")


class StagedFiles(NamedTuple):
    work: Path
    submission: Sources
    origins: dict[str, str]  # maps each staged path, the task's too, to the user's own path


def diagnose(error: BaseException, files: StagedFiles, loading: bool, on_cpu: bool) -> Failed:
    origins = files.origins
    entry = next((source.origin for source in files.submission if source.name == ENTRY_FILE), "the worker")
    if isinstance(error, Failure):
        return Failed(error.verdict, f"{entry}: {error.message}", entry)
    chain = list(causes(error))
    passed = {
        f"{frame.f_globals.get('__name__')}:{frame.f_code.co_name}"
        for link in chain
        for frame, _ in traceback.walk_tb(link.__traceback__)
    }
    compiling = _came_through(passed, *_COMPILERS) or any(
        isinstance(link, SyntaxError | subprocess.CalledProcessError) for link in chain
    )
    if lack := (on_cpu and _use_of_gpu(chain, passed, compiling)) or _missing_tool(chain, passed, on_cpu):
        return Failed(Verdict.SKIPPED, lack)

    place = locate(error, origins) or Place(entry)
    if lack := _missing_package(error) or _withheld_by_sandbox(chain):
        return Failed(Verdict.SKIPPED, printable(f"{place}: {lack}")[:MAX_MESSAGE_CHARACTERS], *place)
    message = f"{place}: {_shorten(with_origins(summarise(error), origins))}"
    if on_cpu and not compiling and _NAMES_A_DEVICE.search(f"{summarise(error)} {_line_at(place, files)}"):
        message += "\nThis ran on the CPU. If the file needs a GPU, say so with `# harness: requires gpu`."
    verdict = Verdict.BUILD_ERROR if loading or compiling else Verdict.RUNTIME_ERROR
    diagnostics = read_diagnostics(chain, files.submission, files.work) if compiling else ()
    own_errors = (each for each in diagnostics if each.severity == "error" and each.file in origins.values())
    place = next((Place(each.file, each.line) for each in own_errors), place)
    out_of_memory = any(isinstance(link, torch.OutOfMemoryError) for link in chain)
    return Failed(verdict, printable(message)[:MAX_MESSAGE_CHARACTERS], *place, diagnostics, out_of_memory)


def _came_through(passed: set[str], *places: str) -> bool:
    return any(function.startswith(places) for function in passed)


def _line_at(place: Place, files: StagedFiles) -> str:
    content = next((source.content for source in files.submission if source.origin == place.file), b"")
    return "".join(decoded_lines(content)[place.line - 1 : place.line]) if place.line else ""


def _missing_package(error: BaseException) -> str | None:
    if not (isinstance(error, ModuleNotFoundError) and error.name):
        return None
    # A dotted name is a package of its own only in a namespace such as `cuda`, whose parts install apart.
    parent = error.name.rpartition(".")[0]
    if parent and not isinstance(getattr(sys.modules.get(parent), "__loader__", None), NamespaceLoader):
        return None
    return (
        f"needs the package {error.name}, which is not installed. If that is your own file, put it in a "
        "folder beside a submission.py, and evaluate the folder"
    )


def _withheld_by_sandbox(chain: list[BaseException]) -> str | None:
    error = chain[0]
    if isinstance(error, KeyError) and _raised_in(error) == "os:_Environ.__getitem__":
        return f"needs the environment variable {error}; set it, and name it in {PASS_SETTING}"
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS) and error.filename:
        return f"{summarise(error)}. A worker can write only to its own folder. {READ_REMEDY}"
    if any(isinstance(link, socket.gaierror) for link in chain):
        return f"needs the network, which a worker lacks; download its files first. {READ_REMEDY}"
    return None


def _raised_in(error: BaseException) -> str:
    """The function that raised `error`, as module:function."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return f"{frames[-1].f_globals.get('__name__')}:{frames[-1].f_code.co_qualname}" if frames else ""


def _use_of_gpu(chain: list[BaseException], passed: set[str], compiling: bool) -> str | None:
    # With an unlinked CUDA extension, any error but a compiler's may be due to the missing GPU.
    if not compiling and (finding := CUDA_BUILDS.finding()):
        return finding
    use = None
    if _came_through(passed, *_CUDA_CALLERS) or isinstance(chain[0], torch.AcceleratorError):
        use = "calls CUDA"
    if _came_through(passed, f"{_INTERPRETER}:") and _is_interpreters_lack(chain[-1]):
        use = f"uses a part of Triton that its interpreter lacks ({quoted(summarise(chain[-1]), 200)})"
    return use and f"{use}, so it {ON_THE_CPU}"


def _is_interpreters_lack(cause: BaseException) -> bool:
    """Whether the interpreter is at fault, not the kernel. Triton validates an operation before its builder
    runs it, so a failure there would not occur on a GPU, unless it is one of the kernel's own assertions."""
    if isinstance(cause, AttributeError) and type(cause.obj).__name__ == "InterpreterBuilder":
        return True
    is_builders = _raised_in(cause).startswith(
        (f"{_INTERPRETER}:InterpreterBuilder.", f"{_INTERPRETER}:ASTTransformer.")
    )
    return (is_builders and not isinstance(cause, AssertionError)) or isinstance(cause, NotImplementedError)


def _missing_tool(chain: list[BaseException], passed: set[str], on_cpu: bool) -> str | None:
    extension = _came_through(passed, _EXTENSION_BUILDER)
    inductor = _came_through(passed, "torch._inductor.cpp_builder:")
    triton = _came_through(passed, "triton.runtime.build:")
    absent = {Path(str(link.filename)).name for link in chain if isinstance(link, FileNotFoundError)}
    needed = {
        NVCC: "nvcc" in absent or (extension and not on_cpu),
        NINJA: extension,
        CXX: extension or inductor,
        CC: triton,
        PYTHON_HEADERS: extension or inductor or triton,
    }
    return next(filter(None, (tool.lack for tool in needed if needed[tool])), None)


def _shorten(summary: str) -> str:
    """Skip to the compiler's first error, since its output is mostly the command line. The log has all."""
    first, *rest = summary.splitlines()
    diagnostics = [index for index, line in enumerate(rest) if _DIAGNOSTIC.search(line)]
    if diagnostics:
        first, rest = first.partition(": [1/")[0], rest[diagnostics[0] :]
    lines = [first, *rest[:MAX_LINES]]
    return "\n".join(both_ends(line, MAX_LINE_CHARACTERS) for line in lines)
