"""Loading a lane64 rung, for a GPU or with its CUDA compiled for the CPU against cuda_on_cpu.h."""

import ctypes
import importlib
import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.utils import cpp_extension

from harness.sandbox.environment import tool_path
from tests.support import REPOSITORY

RUNGS = REPOSITORY / "submissions" / "lane64"
ASM = re.compile(r'asm volatile\("(add|sub|mad)(c?)(?:\.(lo|hi))?(\.cc)?\.u(32|64) (.*?);" : (.*)\);$', re.M)
LAUNCH_COMPILED = """
int launch(uintptr_t job, uintptr_t blocks) {
    void* arguments[] = {(void*)job};
    return cudaLaunchKernel((void*)run, blocks, THREADS, arguments, 0, 0);
}
"""


def without_ptx(source):
    def as_call(match):
        op, takes_carry, half, sets_carry, bits, template, constraints = match.groups()
        operands = re.findall(r'"\+?[rl]"\((.*?)\)', constraints)
        target, *terms = re.sub(r"%(\d)", lambda number: operands[int(number[1])], template).split(", ")
        if half:
            terms[:2] = [f"emulated::{half}({terms[0]}, {terms[1]})"]
        flags = [str(int(bool(flag))) for flag in (op == "sub", takes_carry, sets_carry)]
        return f"{target} = emulated::chain<uint{bits}_t>({', '.join(flags + terms)});"

    return ASM.sub(as_call, source)


def build_for_cpu(source, rung):
    """Undefined behaviour traps, since a GPU may not do there what a CPU does."""
    with tempfile.TemporaryDirectory() as folder:
        for header in (RUNGS / rung).glob("*.cuh"):
            Path(folder, header.name).write_text(without_ptx(header.read_text()))
        flags = ["-fsanitize=shift,bounds,signed-integer-overflow", "-fsanitize-undefined-trap-on-error"]
        flags += [
            "-std=c++20",
            "-w",
            "-shared",
            "-fPIC",
            "-include",
            Path(__file__).with_name("cuda_on_cpu.h"),
        ]
        source += '\nextern "C" int enter(uintptr_t a, uintptr_t b) { return launch(a, b); }'
        command = ["c++", *flags, "-x", "c++", "-", "-o", "rung.so"]
        subprocess.run(command, input=source, text=True, cwd=folder, check=True)
        launch = ctypes.CDLL(f"{folder}/rung.so").enter
    launch.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
    return launch


class CompiledForCpu:
    def __init__(self, source, threads):
        self._threads = threads
        self._launch = build_for_cpu(source + LAUNCH_COMPILED.replace("THREADS", str(threads)), "compiled")

    def launch(self, job, lanes, cooperative):
        assert self._launch(ctypes.addressof(job), -(-lanes // self._threads)) == 0


@contextmanager
def open_rung(name, device):
    """Yields a function that imports the rung's modules. The task's own must be importable."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(RUNGS / name)
        if device == "cpu":
            patch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=0))
            patch.setattr(
                cpp_extension,
                "load_inline",
                lambda _name, _binding, cuda, **_: SimpleNamespace(launch=build_for_cpu(cuda, name)),
            )
            if name == "compiled":
                patch.setattr(importlib.import_module("kernel"), "Kernel", CompiledForCpu)
                patch.setattr(torch.cuda, "get_device_capability", lambda: (8, 0))  # which has no clusters
        else:
            patch.setenv("PATH", tool_path())
            patch.setenv("TORCH_EXTENSIONS_DIR", f"{os.environ['XDG_CACHE_HOME']}/lane64-{name}")
        try:
            yield importlib.import_module
        finally:
            for file in (RUNGS / name).glob("*.py"):
                sys.modules.pop(file.stem, None)
