"""Compile the optimised program to CUDA with NVRTC, once for each program, and do away with interpreting.

Nothing is fetched or decoded. The machine's registers and most of its memory become the GPU's registers,
shifts become constants, and short branches become predicates. A staged program runs as one cluster, whose
barrier is in hardware.

Counters and constants take only the limbs that their ranges need.
"""

# harness: requires gpu

from functools import cache

import torch
from job import Plan
from kernel import ClusterKernel, Kernel
from optimiser import optimise
from task import Program, input_t, output_t
from translator import Translator


@cache
def build(program: Program, device: torch.device) -> tuple[Plan, Kernel]:
    optimised = optimise(program)
    translator = Translator(program, optimised)
    plan = Plan(program, [], optimised.low, translator.slots_in_memory, device)
    if program.staged and torch.cuda.get_device_capability() >= (9, 0):
        in_cluster = ClusterKernel(translator.source(in_cluster=True))
        if in_cluster.fits():
            return plan, in_cluster
    return plan, Kernel(translator.source(), translator.threads)


def custom_kernel(data: input_t) -> output_t:
    program, report = data[0], data[4]
    plan, kernel = build(program, report.device)
    job, _memory = plan.job(data)
    kernel.launch(job, len(report), cooperative=program.staged)
    return data[4:]
