"""Give each lane a thread, which fetches, decodes and executes one instruction at a time.

The lanes of a warp step together. Where they are at different ops, the warp runs each op in turn.
"""

# harness: requires gpu

import ctypes
from functools import cache
from pathlib import Path

import torch
from job import Plan
from task import HALT, PUT, Program, input_t, output_t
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
    code = []
    for op, a, b, c, sb, sc, im in program.code:
        code += [(op if HALT <= op <= PUT else HALT) | a << 8 | b << 16 | c << 24 | sb << 32 | sc << 48, im]
    return Plan(program, code, program.need, program.need + program.romlo - program.work, device)


def custom_kernel(data: input_t) -> output_t:
    job, _memory = plan(data[0], data[4].device).job(data)
    if error := extension.launch(ctypes.addressof(job), torch.cuda.current_stream().cuda_stream):
        raise RuntimeError(f"the launch failed with CUDA error {error}")
    return data[4:]
