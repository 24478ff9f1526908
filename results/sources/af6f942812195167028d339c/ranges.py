"""Bounds on each register before each step, so that counters and constants need not take a whole word."""

from typing import NamedTuple

from steps import GET, JUMPS, MOVE, STOP, Step
from task import ADD, JMP, LD, LT, MAT, MUL, NEG

WIDENINGS = (
    2**31,
    2**62,
)  # a bound that keeps moving jumps to the next of these, and then to the word's limit


class Range(NamedTuple):
    least: int
    most: int

    @property
    def bits(self) -> int:
        """How many bits hold any value of the range, the sign included."""
        return max(self.most, ~self.least, 0).bit_length() + 1


Registers = tuple[Range, ...]


class Ranges:
    def __init__(self, code: list[Step], limbs: int) -> None:
        self._limit = 2 ** (64 * limbs - 1)
        self._any = Range(-self._limit, self._limit - 1)
        self._before: dict[int, Registers] = {0: (Range(0, 0),) * 8}
        waiting = {0}
        while waiting:
            waiting.remove(pc := min(waiting))
            for target, registers in self._after(pc, code[pc]):
                known = self._before.get(target)
                if known is not None:
                    registers = tuple(map(self._widen if target <= pc else _join, known, registers))
                if registers != known:
                    self._before[target] = registers
                    waiting.add(target)

    def operands(self, pc: int, step: Step) -> tuple[Range, Range]:
        """The ranges of Rb << sb and Rc << sc."""
        if pc not in self._before:  # no lane gets here
            return self._any, self._any
        b, c = self._before[pc][step.b], self._before[pc][step.c]
        return (
            self._wrapped(b.least << step.sb, b.most << step.sb),
            self._wrapped(c.least << step.sc, c.most << step.sc),
        )

    def _after(self, pc: int, step: Step) -> list[tuple[int, Registers]]:
        """Each place where a lane may go next, with its registers there."""
        registers = self._before[pc]
        if step.op in (STOP, JMP):
            return [(step.im, registers)] if step.op == JMP else []
        x, y = self.operands(pc, step)
        if step.op == LT and step.sb == step.sc == 0:
            below = Range(x.least, min(x.most, y.most - 1)), Range(max(y.least, x.least + 1), y.most)
            not_below = Range(max(x.least, y.least), x.most), Range(y.least, min(y.most, x.most))
            return [
                (target, _with(_with(registers, step.b, b), step.c, c))
                for target, (b, c) in ((step.im, below), (pc + 1, not_below))
                if b.least <= b.most
            ]
        if step.op in JUMPS:
            return [(step.im, registers), (pc + 1, registers)]
        source = registers[step.b]
        result = {
            MAT: Range(step.im, step.im),
            ADD: self._wrapped(x.least + y.least, x.most + y.most),
            NEG: self._wrapped(-source.most, -source.least),
            MOVE: source,
            **dict.fromkeys((MUL, LD, GET), self._any),
        }.get(step.op)
        return [(pc + 1, registers if result is None else _with(registers, step.a, result))]

    def _wrapped(self, least: int, most: int) -> Range:
        return Range(least, most) if -self._limit <= least and most < self._limit else self._any

    def _widen(self, old: Range, new: Range) -> Range:
        """As `_join`, but in leaps, so that a loop takes only a few passes."""
        least, most = _join(old, new)
        if least < old.least:
            least = next(-bound for bound in (*WIDENINGS, self._limit) if -bound <= least)
        if most > old.most:
            most = next(bound - 1 for bound in (*WIDENINGS, self._limit) if most < bound)
        return Range(least, most)


def _join(old: Range, new: Range) -> Range:
    return Range(min(old.least, new.least), max(old.most, new.most))


def _with(registers: Registers, number: int, value: Range) -> Registers:
    return (*registers[:number], value, *registers[number + 1 :])
