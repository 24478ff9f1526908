import random
from collections.abc import Callable
from functools import lru_cache

import torch
from edge_programs import arithmetic, stops
from machine import run_stage
from random_programs import random_program
from task import OUT_OF_STEPS, Program, input_t, output_t
from timed_programs import euclid, lookups, multiply_add, reduction
from workload import Workload

AT_BARRIER = -1  # as in machine.cu; a lane also starts there
REGISTERS = 8
PROGRAMS: dict[str, Callable[..., Workload]] = {
    "euclid": euclid,
    "lookups": lookups,
    "multiply_add": multiply_add,
    "reduction": reduction,
    "arithmetic": arithmetic,
    "stops": stops,
    "random": random_program,
}


@lru_cache(maxsize=1)
def _workload(program: str, case_seed: int, **sizes: int) -> Workload:
    return PROGRAMS[program](random.Random(f"{case_seed} {sizes}"), **sizes)


def generate_input(program: str, lanes: int, seed: int, case_seed: int, **sizes: int) -> input_t:
    made, draw = _workload(program, case_seed, lanes=lanes, **sizes)
    report, steps = torch.empty(lanes, dtype=torch.int32), torch.empty(lanes, dtype=torch.int64)
    watched = torch.empty(lanes, len(made.watched), made.limbs, dtype=torch.int64)
    return made, *draw(seed), report, steps, watched


def ref_kernel(data: input_t) -> output_t:
    program, alike, per_lane, band, report, steps, watched = data
    lanes, words = len(report), REGISTERS + program.need + program.romlo - program.work
    memory = steps.new_zeros(words, program.limbs, lanes)
    for address, word in zip(program.alike + program.per_lane, [*alike[..., None], *per_lane], strict=True):
        memory[_index(program, address)] = word
    code, pc = torch.tensor(program.code, device=steps.device), steps.new_zeros(lanes)
    steps.zero_()
    report.fill_(AT_BARRIER)
    state = [code.data_ptr(), len(code), program.budget, program.need, program.work, program.romlo]
    state += [program.romn, program.staged, lanes, *(t.data_ptr() for t in (memory, band, pc, steps, report))]
    while (report == AT_BARRIER).any():
        run_stage(state, program.limbs, lanes, steps.device)
    for place, address in enumerate(program.watched):
        watched[:, place] = memory[_index(program, address)].T
    return report, steps, watched.masked_fill_((report == OUT_OF_STEPS)[:, None, None], 0)


def count_items(output: output_t) -> int:
    return int(output[1].sum())


def _index(program: Program, address: int) -> int:
    return REGISTERS + (address if address < program.need else program.need + address - program.work)
