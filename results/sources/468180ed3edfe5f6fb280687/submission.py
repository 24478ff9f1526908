"""Compile the optimised program to CUDA with NVRTC, once for each program, and do away with interpreting.

Nothing is fetched or decoded. The machine's registers and most of its memory become the GPU's registers,
shifts become constants, and short branches become predicates.
"""

# harness: requires gpu

from functools import cache

import torch
from job import Plan
from kernel import Kernel
from optimiser import optimise
from task import Program, input_t, output_t
from translator import Translator


@cache
def build(program: Program, device: torch.device) -> tuple[Plan, Kernel]:
    optimised = optimise(program)
    translator = Translator(program, optimised)
    return Plan(program, [], optimised.low, translator.slots_in_memory, device), Kernel(translator.source())


def custom_kernel(data: input_t) -> output_t:
    program, report = data[0], data[4]
    plan, kernel = build(program, report.device)
    job, _memory = plan.job(data)
    kernel.launch(job, len(report), cooperative=program.staged)
    return data[4:]
