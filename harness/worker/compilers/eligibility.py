"""Which compile commands may be trimmed: those where nothing of the user's can break torch's headers.

A macro, an include path or -Werror could make a trimmed-away declaration the only one with an error.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

CHECK_ONLY = "-fsyntax-only"
_HARMLESS_FLAGS = (
    r"-MM?D|-c \S+|-o \S+|-MF \S+|-isystem \S+|-ccbin \S+|-fPIC|-std=c\+\+(?:17|20)",
    r"--generate-dependencies-with-compile|--dependency-output \S+",
    r"-D(?:TORCH_EXTENSION_NAME=\w+|TORCH_API_INCLUDE_EXTENSION_H|NDEBUG)|-[DU]__CUDA_NO_\w+",
    r"-O[0-3]|-g|-w|-Wall|-l\w+|-m(?:arch|tune)=\S+|-f(?:fast-math|unroll-loops|openmp|syntax-only)",
    r"--?(?:use_fast_math|lineinfo|generate-line-info|extra-device-vectorization|restrict)",
    r"--?(?:expt-relaxed-constexpr|(?:expt-)?extended-lambda)|--compiler-options|-Xcompiler",
    r"--?(?:gencode|generate-code|arch|gpu-architecture|maxrregcount|Xptxas|ptxas-options)[ =]\S+",
    r"--?(?:ftz|fmad|prec-div|prec-sqrt|threads)[ =]\w+",
)
_ALL_HARMLESS = re.compile(rf"(?: (?:{'|'.join(_HARMLESS_FLAGS)})(?!\S))*+")
_HEADER = r"(?:(?:torch|ATen|c10|pybind11)/[\w/]+\.h|\w+|(?:cu\w+|std\w+|math|mma|cooperative_groups)\.h)"
_OPENING = re.compile(rf"(?:[ \t]*(?:#include\s*<{_HEADER}>[ \t]*)?(?://[^\\\n]*)?\n)*+")
_TORCH_HEADER = re.compile(r"<(?:torch|ATen)/")


class CompileJob(NamedTuple):
    command: list[str]
    source: str
    output: str
    torch_folder: str
    opening_lines: int  # how many lines at the top of the source only include well-known headers


def eligible_job(command: list[str]) -> CompileJob | None:
    added = [os.environ.get(f"NVCC_{place}_FLAGS", "") for place in ("PREPEND", "APPEND")]
    flags = [*command[1:], *" ".join(added).split()]
    if not _ALL_HARMLESS.fullmatch("".join(f" {flag}" for flag in flags)):
        return None
    source, output = (command[command.index(flag) + 1] for flag in ("-c", "-o"))
    opening = _OPENING.match(Path(source).read_text())
    folder = next((word for word in command if word.endswith("/torch/include")), None)
    if not (folder and opening and _TORCH_HEADER.search(opening[0])):
        return None
    return CompileJob(command, source, output, folder, opening[0].count("\n"))
