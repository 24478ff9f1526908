"""Forward through each basic block: fold constants, and forward stores to loads."""

from steps import GET, JUMPS, MOVE, NOTHING, SET, STOP, Blocks, Step
from task import (
    ADD,
    EQ,
    FAILED,
    FAULT,
    FIRST_WIRE,
    JMP,
    KO,
    LD,
    LT,
    MAT,
    MUL,
    NEG,
    OK,
    OVERFLOW,
    PASSED,
    PUT,
    ST,
    Program,
)

Value = object  # an int is a constant; any other object stands for one value that is not known


def fold_blocks(program: Program) -> Blocks:
    """The blocks that can be reached. Every place outside the program is one block, past the end."""
    end = len(program.code)
    code = [Step(*instruction) for instruction in program.code]
    starts = {end}
    for pc, step in enumerate(code):
        if step.op in JUMPS:
            code[pc] = step._replace(im=pc + step.im if 0 <= pc + step.im < end else end)
            starts |= {code[pc].im, pc + 1}

    blocks: Blocks = {}
    waiting = [0]
    while waiting:
        if (pc := waiting.pop()) in blocks:
            continue
        folder = _Folder(program)
        block = blocks[pc] = [Step(STOP, im=FAULT)] if pc == end else []
        while not block or block[-1].op not in (JMP, STOP):
            block.append(folder.fold(code[pc]))
            if (pc := pc + 1) in starts and block[-1].op not in (JMP, STOP):
                block.append(Step(JMP, im=pc, cost=0))
        waiting += [step.im for step in block if step.op in JUMPS]
    return dict(sorted(blocks.items()))


class _Folder:
    """Each instruction becomes one step that leaves the same registers and memory."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._bits = 64 * program.limbs
        self._registers: list[Value] = [object() for _ in range(8)]
        self._memory: dict[int, Value] = {}

    def fold(self, step: Step) -> Step:
        if step.op == MAT:
            return self._assign(step, step.im)
        if step.op in (ADD, MUL, NEG, EQ, LT):
            return self._compute(step)
        if step.op in (LD, ST):
            return self._access(step)
        if step.op in (JMP, PUT):
            return step if step.op == JMP else Step(NOTHING)
        return Step(STOP, im={OK: PASSED, KO: FAILED}.get(step.op, FAULT))

    def _compute(self, step: Step) -> Step:
        b, c = self._registers[step.b], self._registers[step.b if step.op == NEG else step.c]
        if not (isinstance(b, int) and isinstance(c, int)):
            return step if step.op in JUMPS else self._assign(step, object())
        x, y = _signed(b << step.sb, self._bits), _signed(c << step.sc, self._bits)
        if step.op in JUMPS:
            return Step(JMP, im=step.im) if (x == y if step.op == EQ else x < y) else Step(NOTHING)
        if step.op == MUL and abs(b * c) >= 2 ** (self._bits - 1):
            return Step(STOP, im=OVERFLOW)
        return self._assign(step, _signed({ADD: x + y, MUL: b * c, NEG: -b}[step.op], self._bits))

    def _access(self, step: Step) -> Step:
        program, pointer = self._program, self._registers[step.b]
        address = _signed(pointer, 64) if isinstance(pointer, int) else -1
        if 0 <= address < program.need or program.work <= address < program.romlo:
            if step.op == LD:
                return self._assign(Step(GET, step.a, im=address), self._memory.setdefault(address, object()))
            self._memory[address] = self._registers[step.c]
            return Step(SET, c=step.c, im=address)
        if step.op == LD:
            return self._assign(step, object())
        # It may have changed any word but a wire.
        self._memory = {at: value for at, value in self._memory.items() if FIRST_WIRE <= at < program.need}
        return step

    def _assign(self, step: Step, value: Value) -> Step:
        """The cheapest step that puts the value in Ra. `step` is one that does."""
        if isinstance(value, int) and value == _signed(value, 64):
            cheapest = Step(MAT, step.a, im=value)
        elif self._registers[step.a] == value:
            cheapest = Step(NOTHING)
        elif value in self._registers:
            cheapest = Step(MOVE, step.a, self._registers.index(value))
        else:
            cheapest = step
        self._registers[step.a] = value
        return cheapest


def _signed(value: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (value + half) % (2 * half) - half
