"""Optimise the program on the host, once, and interpret what is left of it.

Each remaining step carries the count of the instructions that it replaces. optimiser.py is the way in.
"""

# harness: requires gpu

import ctypes
from functools import cache
from pathlib import Path

import torch
from job import Plan
from optimiser import optimise
from task import Program, input_t, output_t
from torch.utils.cpp_extension import load_inline

HERE = Path(__file__).parent
BINDING = r"""
#include <pybind11/pybind11.h>
int launch(uintptr_t job, uintptr_t stream);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("launch", &launch); }
"""

extension = load_inline(
    "lane64",
    BINDING,
    (HERE / "machine.cu").read_text(),
    extra_cuda_cflags=["-O3"],
    extra_include_paths=[str(HERE)],
    no_implicit_headers=True,
)


@cache
def plan(program: Program, device: torch.device) -> Plan:
    optimised, code = optimise(program), []
    for op, a, b, c, sb, sc, im, cost in optimised.code:
        code += [op | a << 4 | b << 8 | c << 12 | sb << 16 | sc << 32 | cost << 42, im]
    return Plan(program, code, optimised.low, optimised.wires.stop, device)


def custom_kernel(data: input_t) -> output_t:
    job, _memory = plan(data[0], data[4].device).job(data)
    if error := extension.launch(ctypes.addressof(job), torch.cuda.current_stream().cuda_stream):
        raise RuntimeError(f"the launch failed with CUDA error {error}")
    return data[4:]
