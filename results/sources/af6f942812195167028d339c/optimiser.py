"""A shorter program with the same reports, step counts and watched words.

After folding, a backward pass drops what nothing reads: mostly the building of addresses, and stores to
wires whose loads were forwarded. The wires that are left get slots side by side.
"""

from typing import NamedTuple

from folding import fold_blocks
from steps import GET, JUMPS, MOVE, NOTHING, SET, Blocks, Step
from task import ADD, EQ, FIRST_WIRE, JMP, LD, LT, MAT, MUL, NEG, ST, Program

_READS_B, _READS_C = (ADD, MUL, NEG, EQ, LT, LD, ST, MOVE), (ADD, MUL, EQ, LT, ST, SET)
_WRITES_A = (MAT, ADD, MUL, NEG, LD, MOVE, GET)
_MAY_STOP = (MUL, LD)


class Optimised(NamedTuple):
    code: list[Step]
    low: int  # slots hold [0, low), then [work, romlo), then the wires
    wires: range  # their slots, which are the last


def optimise(program: Program) -> Optimised:
    wires = range(FIRST_WIRE, program.need)
    code = _lay_out(_without_dead_steps(fold_blocks(program), wires))

    low = min(program.need, FIRST_WIRE)
    first = low + program.romlo - program.work
    live = sorted({step.im for step in code if step.op in (GET, SET) and step.im in wires})
    packed = {address: first + place for place, address in enumerate(live)}
    for pc, step in enumerate(code):
        if step.op in (GET, SET) and step.im >= low:
            code[pc] = step._replace(im=packed.get(step.im, step.im - program.work + low))
    return Optimised(code, low, range(first, first + len(live)))


def _without_dead_steps(blocks: Blocks, wires: range) -> Blocks:
    """What is live at each block's start grows until it holds still."""
    live_at: dict[int, set[int]] = {start: set() for start in blocks}
    while True:
        before, swept = dict(live_at), {}
        for start in reversed(blocks):
            swept[start], live_at[start] = _sweep(blocks[start], live_at, wires)
        if live_at == before:
            return {start: swept[start] for start in blocks}


def _sweep(block: list[Step], live_at: dict[int, set[int]], wires: range) -> tuple[list[Step], set[int]]:
    """`live` holds register numbers and wire addresses, which never coincide."""
    live: set[int] = set()
    kept: list[Step] = []
    for step in reversed(block):
        wire = step.im if step.op in (GET, SET) and step.im in wires else None
        written = step.a if step.op in _WRITES_A else wire
        if step.op == NOTHING or (written is not None and written not in live and step.op not in _MAY_STOP):
            kept[-1] = kept[-1]._replace(cost=kept[-1].cost + step.cost)
            continue
        kept.append(step)
        live -= {written}
        live |= {step.b} if step.op in _READS_B else set()
        live |= {step.c} if step.op in _READS_C else set()
        live |= {step.im} if step.op == GET and wire else set()
        live |= live_at[step.im] if step.op in JUMPS else set()
    return kept[::-1], live


def _lay_out(blocks: Blocks) -> list[Step]:
    code: list[Step] = []
    places = {}
    for start, block in blocks.items():
        if code and code[-1] == Step(JMP, im=start, cost=0):
            code.pop()
        places[start] = len(code)
        code += block
    return [step._replace(im=places[step.im]) if step.op in JUMPS else step for step in code]
