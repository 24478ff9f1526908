"""The benchmarks. Registers and constants come from `rng`, in ways that leave the cost the same."""

import itertools
import random
from collections.abc import Callable

import torch
from assembler import assemble
from task import Program
from workload import Data, Workload

NEED, WORK = 8, 1024  # a few words at the bottom, and the gap above them


def _between(seed: int) -> Callable[..., torch.Tensor]:
    """`between(low, high, *shape)` draws from [low, high). A `high` of None is 2^63."""
    generator = torch.Generator(torch.get_default_device()).manual_seed(seed)
    return lambda low, high, *shape: torch.empty(shape, dtype=torch.int64).random_(
        low, high, generator=generator
    )


def euclid(rng: random.Random, lanes: int) -> Workload:
    """Greatest common divisors by subtraction. Lanes branch apart, and a few use up their budget."""
    a, b, bias, result = rng.sample(range(NEED), 4)
    source = f"""
              mat t, {a}
              ld a, t
              mat t, {b}
              ld b, t
        top:  eq a, b, done
              lt a, b, less
              neg t, b
              add a, a, t
              jmp top
        less: neg t, a
              add b, b, t
              jmp top
        done: mat t, {bias}
              ld b, t
              add a, a, b
              mat t, {result}
              st t, a
              ok
    """

    def draw(seed: int) -> Data:
        between = _between(seed)
        pairs = between(1, 2**20, 2, 1, lanes) * between(1, 2**42, lanes)
        return between(0, 2**40, 1, 1), pairs, between(0, 2**40, 1, 1)

    code = assemble(source, rng)
    return Workload(Program(code, 1, 4096, NEED, WORK, WORK, 1, (bias,), (a, b), (result,)), draw)


class _Verbose:
    """A naive compiler: each variable is a wire, and each address is built afresh by doubling."""

    def __init__(self, rng: random.Random) -> None:
        self.lines: list[str] = []
        # All have eight digits of which four are ones, so all take as long to build.
        self._free = [128 + sum(2**bit for bit in bits) for bits in itertools.combinations(range(7), 3)]
        rng.shuffle(self._free)
        self._wires: dict[str, int] = {}

    def read(self, register: str, variable: str) -> None:
        self._point_at(variable)
        self.lines.append(f"ld {register}, p")

    def write(self, variable: str, *instructions: str) -> None:
        """The instructions leave the value in `x`."""
        self.lines += instructions
        self._point_at(variable)
        self.lines.append("st p, x")

    def combine(self, result: str, op: str, left: str, right: str) -> None:
        self.read("x", left)
        self.read("y", right)
        self.write(result, f"{op} x, x, y")

    def _point_at(self, variable: str) -> None:
        if variable not in self._wires:
            self._wires[variable] = self._free.pop()
        self.lines += ["mat one, 1", "mat p, 1"]
        for digit in f"{self._wires[variable]:b}"[1:]:
            self.lines += ["add p, p, p", "add p, p, one"][: 1 + int(digit)]


def lookups(rng: random.Random, lanes: int) -> Workload:
    """Walk a table of links in the shared band, and sum the weights on the way."""
    entries, rounds, romlo = 4096, 32, WORK + rng.randrange(2**20)
    start, key, scale, result = rng.sample(range(NEED), 4)
    out = _Verbose(rng)
    for variable, address in (("state", start), ("key", key), ("scale", scale)):
        out.write(variable, f"mat p, {address}", "ld x, p")
    out.lines.append("top:")
    out.combine("index", "add", "state", "key")
    for variable, table in (("state", romlo), ("weight", romlo + entries)):
        out.write("table", f"mat x, {table}")
        out.combine("address", "add", "index", "table")
        out.read("y", "address")
        out.write(variable, "ld x, y")
    out.combine("term", "mul", "weight", "scale")
    out.combine("sum", "add", "sum", "term")
    out.write("step", "mat x, 1")
    out.combine("round", "add", "round", "step")
    out.read("x", "round")
    out.lines += [f"mat y, {rounds}", "lt x, y, top"]
    out.read("x", "sum")
    out.lines += [f"mat p, {result}", "st p, x", "ok"]

    def draw(seed: int) -> Data:
        between = _between(seed)
        band = torch.cat([between(0, entries // 2, entries, 1), between(-(2**40), 2**40, entries, 1)])
        return between(1, 2**20, 1, 1), between(0, entries // 2, 2, 1, lanes), band

    code = assemble("\n".join(out.lines), rng)
    geometry = (256, romlo, romlo, 2 * entries)
    return Workload(Program(code, 1, 2**20, *geometry, (scale,), (start, key), (result,)), draw)


def multiply_add(rng: random.Random, lanes: int) -> Workload:
    """1024 bits. The sum fills its word and so does each product; lanes split it differently."""
    limbs, rounds, product_bits = 16, 32, 1020
    a, b, total, bias = rng.sample(range(NEED), 4)
    source = f"""
              mat t, {a}
              ld a, t
              mat t, {b}
              ld b, t
              mat t, {total}
              ld sum, t
        top:  mul t, a, b
              add sum, sum<<{rng.randrange(1, 32)}, t
              mat t, {rng.randrange(2**40, 2**41)}
              add a, a, t<<{rng.randrange(65, 96)}
              add b, b, t<<{rng.randrange(65, 96)}
              mat t, 1
              add i, i, t
              mat t, {rounds}
              lt i, t, top
              mat t, {bias}
              ld t, t
              add sum, sum, t
              mat t, {total}
              st t, sum
              ok
    """

    def draw(seed: int) -> Data:
        between = _between(seed)
        words = between(-(2**63), None, 3, limbs, lanes)
        a_bits = between(192, product_bits - 192, lanes)
        for word, bits in zip(words, (a_bits, product_bits - a_bits), strict=False):
            # Each limb keeps its share of the bits. Above them, the word is all sign.
            kept = bits - 64 * torch.arange(limbs)[:, None]
            mask = torch.where(kept >= 64, -1, ~(-1 << kept.clamp(0, 63)))
            word.copy_((word & mask) ^ between(-1, 1, lanes))
        return between(0, 2**40, 1, limbs), words, between(0, 2**40, 1, limbs)

    code = assemble(source, rng)
    return Workload(Program(code, limbs, 2**20, NEED, WORK, WORK, 1, (bias,), (a, b, total), (total,)), draw)


def reduction(rng: random.Random, lanes: int) -> Workload:
    """Staged. Sum the lanes' values up a tree, then again with that sum added to each, four times.

    The band is a stack of rows of one word a lane. In each stage lane i adds words 2i and 2i + 1 of the
    last row, and stores the sum in the next.
    """
    rounds, levels, romlo = 4, (lanes - 1).bit_length(), WORK + rng.randrange(2**20)
    index, value, left, result = rng.sample(range(NEED), 4)
    source = f"""
               mat t, {index}
               ld i, t
               mat n, {lanes}
               mat row, {romlo}
        round: mat t, {value}
               ld x, t
               add x, x, y            # y is the last round's total
               mat span, 1
        stage: add t, row, i
               st t, x
               lt span, n, pair
               ld y, row
               add row, row, n
               mat t, {left}
               ld x, t
               mat span, -1
               add x, x, span
               st t, x
               mat t, 0
               lt t, x, round
               mat t, {result}
               st t, y
               ok
        pair:  mat x, 0
               lt i<<1, n, first
               jmp next
        first: add t, row, i<<1
               ld x, t
               mat y, 1
               add t, y, i<<1
               eq t, n, next
               add t, row, t
               ld y, t
               add x, x, y
        next:  add row, row, n
               add span, span, span
               jmp stage
    """
    romn = rounds * (levels + 1) * lanes

    def draw(seed: int) -> Data:
        between = _between(seed)
        per_lane = torch.stack([torch.arange(lanes), between(-(2**63), None, lanes)])[:, None]
        return torch.full((1, 1), rounds), per_lane, between(0, 2**40, romn, 1)

    addresses = ((left,), (index, value), (result,))
    program = Program(assemble(source, rng), 1, 2**20, NEED, romlo, romlo, romn, *addresses, staged=True)
    return Workload(program, draw)
