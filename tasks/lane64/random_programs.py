"""Random programs that keep every promise that the task makes.

A program is a row of pieces, and jumps land only between pieces, so an address is always built in the
block that uses it. Addresses that depend on data come from pointer words, which nothing overwrites and
which never point at a wire. Until a staged program's last barrier, it has only pieces that cannot stop a
lane, and only jumps forward.
"""

import itertools
import random

from assembler import assemble
from task import FIRST_WIRE, Program
from workload import Data, Workload, hard_word, pack, pack_lanes

REGISTERS = [f"r{number}" for number in range(8)]
TABLE_WORDS = 8  # the band starts with a table; each stage's row of one word a lane follows
STAGED_BUDGET = 3000  # for each stage: more than its pieces can take
FREE_BUDGET = 1200


class _Writer:
    def __init__(self, rng: random.Random, lanes: int, limbs: int, stages: int) -> None:
        self.rng, self.lanes, self.bits = rng, lanes, 64 * limbs
        self.need = rng.choice([rng.randint(32, FIRST_WIRE), *rng.sample(range(FIRST_WIRE + 1, 140), 4)])
        self.work = self.need + rng.choice([0, 1, 1000, 2**32, 2**62])
        self.romlo = self.work + rng.choice([0, 1, 6])
        self.romn = TABLE_WORDS + stages * lanes
        plain = [*range(min(self.need, FIRST_WIRE)), *range(self.work, self.romlo)]
        words = iter(dict.fromkeys([plain[-1], plain[0], *rng.sample(plain, len(plain))]))
        self.variables, self.dumps, self.factors = (list(itertools.islice(words, n)) for n in (6, 7, 2))
        self.load_pointer, self.store_pointer, self.own, self.peer, self.counter = itertools.islice(words, 5)
        wires = range(FIRST_WIRE, self.need)
        self.wires = [*wires[:1], *wires[-1:], *rng.sample(wires, min(3, len(wires)))]
        self.stores_through_pointers = rng.random() < 0.6
        self.lines: list[str] = []
        self._labels = (f"label{number}" for number in itertools.count())

    def section(self, pieces: int, stage: int, last: bool) -> None:
        rng, labels = self.rng, list(itertools.islice(self._labels, pieces + 1))
        for place in range(pieces):
            self.lines.append(f"{labels[place]}:")
            ahead = labels[place + 1 : place + 6]
            luck = rng.random()
            if luck < 0.15:
                self._branch(rng.choice(labels if last and luck < 0.01 else ahead))
            elif luck < 0.18:
                self._counted_loop(stage)
            elif luck < 0.22 and last:
                self._risk(rng.choice(ahead))
            else:
                self._safe_piece(stage)
        self.lines.append(f"{labels[-1]}:")

    def barrier(self, stage: int) -> None:
        """Lanes reach it at one of two instructions, after different numbers of steps."""
        at, offset, value = self.rng.sample(REGISTERS, 3)
        self._load(at, self.own)
        self.lines += [f"mat {offset}, {self._row(stage)}", f"add {at}, {at}, {offset}"]
        self.lines += [f"lt {value}, {offset}, +3", f"st {at}, {value}", "jmp +2", f"st {at}, {at}"]

    def ending(self) -> None:
        pointer, *dumped = self.rng.sample(REGISTERS, 8)
        for register, address in zip(dumped, self.dumps, strict=True):
            self.lines += [f"mat {pointer}, {address}", f"st {pointer}, {register}"]
        self.lines.append(self.rng.choice(["ok", "ok", "ko", "halt", "put"]))

    def _safe_piece(self, stage: int) -> None:
        rng = self.rng
        a, b, c = rng.sample(REGISTERS, 3)
        match rng.choice(
            ["mat", "add", "add", "neg", "load", "load", "load", "store", "store", "mul", "peer"]
        ):
            case "mat":
                self.lines.append(f"mat {a}, {(hard_word(rng, 64) + 2**63) % 2**64 - 2**63}")
            case "add":
                self.lines.append(f"add {a}, {self._shifted()}, {self._shifted()}")
            case "neg":
                self.lines.append(f"neg {a}, {rng.choice(REGISTERS)}")
            case "load":
                table = self.romlo + rng.randrange(TABLE_WORDS)
                self._load(a, rng.choice([*self.variables, *self.wires, table]))
            case "store":
                address = rng.choice(self.variables + 2 * self.wires)
                self._point(a, address)
                self.lines.append(f"st {a}, {rng.choice([a, b, b, b])}")
                if rng.random() < 0.5:
                    self._load(c, address)
            case "mul":
                self._load(a, self.factors[0])
                self._load(b, self.factors[1])
                self.lines.append(f"mul {rng.choice([a, b, c])}, {a}, {b}")
            case "peer" if stage:
                self._load(a, self.peer)
                self.lines += [f"mat {b}, {self._row(rng.randrange(stage))}", f"add {a}, {a}, {b}"]
                self.lines.append(f"ld {c}, {a}")
            case _:
                self._through_pointer(a, b, c)

    def _through_pointer(self, at: str, value: str, other: str) -> None:
        """Around it, a word that it may alias is stored and loaded directly."""
        aliased = self.rng.choice(self.variables)
        self.lines += [f"mat {at}, {aliased}", f"st {at}, {other}"]
        storing = self.stores_through_pointers and self.rng.random() < 0.5
        self._load(at, self.store_pointer if storing else self.load_pointer)
        self.lines.append(f"st {at}, {value}" if storing else f"ld {value}, {at}")
        self.lines += [f"mat {at}, {aliased}", f"ld {at}, {at}"]

    def _risk(self, past: str) -> None:
        """Something that may stop the lane, and a branch by which some lanes miss it."""
        a, b, c = (self.rng.choice(REGISTERS) for _ in range(3))
        risks = [f"mul {a}, {b}, {c}", "ok", "ko", "halt", "op 13", f"jmp {-(2**31)}", f"jmp {2**31 - 1}"]
        risks += [f"mat {a}, {self.bad_address()} \n {access} {a}, {a}" for access in ("ld", "st")]
        self._branch(past)
        self.lines.append(self.rng.choice(risks[:1] * 4 + risks))

    def _branch(self, target: str) -> None:
        op = self.rng.choice(["eq", "eq", *["lt"] * 7, "jmp"])
        operands = "" if op == "jmp" else f"{self._shifted()}, {self._shifted()}, "
        self.lines.append(f"{op} {operands}{target}")

    def _counted_loop(self, stage: int) -> None:
        at, left, step = self.rng.sample(REGISTERS, 3)
        top, point = next(self._labels), f"mat {at}, {self.counter}"
        self.lines += [point, f"mat {left}, {self.rng.randrange(4)}", f"st {at}, {left}", f"{top}:"]
        for _ in range(3):
            self._safe_piece(stage)
        self.lines += [point, f"ld {left}, {at}", f"mat {step}, -1", f"add {left}, {left}, {step}"]
        self.lines += [f"st {at}, {left}", f"lt {step}, {left}, {top}"]

    def _load(self, register: str, address: int) -> None:
        self._point(register, address)
        self.lines.append(f"ld {register}, {register}")

    def _point(self, at: str, address: int) -> None:
        spare = self.rng.choice([register for register in REGISTERS if register != at])
        ways = [
            f"mat {at}, {-address} \n neg {at}, {at}",
            f"mat {at}, {address // 2} \n mat {spare}, {address % 2} \n add {at}, {at}<<1, {spare}",
            f"mat {at}, {-address} \n mat {spare}, -1 \n put \n mul {at}, {at}, {spare}",
        ]
        if self.bits > 64:  # only the low limb is the address
            ways.append(f"mat {at}, {address} \n mat {spare}, -3 \n add {at}, {at}, {spare}<<64")
        self.lines.append(self.rng.choice([f"mat {at}, {address}"] * 5 + ways))

    def _shifted(self) -> str:
        shifts = [0, 0, 0, 1, self.rng.randrange(self.bits), self.rng.randrange(0, self.bits, 32)]
        return f"{self.rng.choice(REGISTERS)}<<{self.rng.choice(shifts)}"

    def _row(self, stage: int) -> int:
        return self.romlo + TABLE_WORDS + stage * self.lanes

    def bad_address(self, rng: random.Random | None = None) -> int:
        gap = [self.need, self.work - 1] if self.work > self.need else []
        return (rng or self.rng).choice([-1, -(2**63), self.romlo + self.romn, *gap])

    def lane_words(self, rng: random.Random, lane: int, staged: bool) -> dict[int, int]:
        loadable = [*self.variables, *self.dumps[:2], self.romlo, self.romlo + TABLE_WORDS - 1]
        pointers = [rng.choice(loadable), rng.choice(self.variables)]
        if not staged and rng.random() < 0.15:
            pointers = [self.bad_address(rng), rng.choice([self.romlo, self.bad_address(rng)])]
        size = rng.randrange(1, self.bits - 1)
        factors = [rng.choice([1, -1]) * rng.getrandbits(bits) for bits in (size, self.bits - 1 - size)]
        return {
            **{address: hard_word(rng, self.bits) for address in self.variables[:4]},
            **dict(zip(self.factors, factors, strict=True)),
            self.load_pointer: pointers[0] + (rng.getrandbits(self.bits) << 64),
            self.store_pointer: pointers[1] + (rng.getrandbits(self.bits) << 64),
            self.own: lane,
            self.peer: rng.randrange(self.lanes),
        }


def random_program(rng: random.Random, lanes: int, limbs: int, stages: int = 0) -> Workload:
    writer = _Writer(rng, lanes, limbs, stages)
    for register, address in zip(rng.sample(REGISTERS, 5), writer.variables, strict=False):
        writer.lines += [f"mat {register}, {address}", f"ld {register}, {register}"]
    for stage in range(stages):
        writer.section(8, stage, last=False)
        writer.barrier(stage)
    writer.section(rng.randint(20, 60), stages, last=True)
    writer.ending()
    code = assemble("\n".join(writer.lines), rng)

    # A tight budget ends some lanes inside a block, and lets others through.
    tight = rng.randint(len(code) // 2, len(code))
    budget = stages * STAGED_BUDGET or rng.choice([FREE_BUDGET, FREE_BUDGET, tight])
    alike = tuple(writer.variables[3:5])  # one is also set per lane, which wins
    per_lane = tuple(writer.lane_words(rng, 0, bool(stages)))
    geometry = (writer.need, writer.work, writer.romlo, writer.romn)
    watched = tuple(writer.variables + writer.dumps)

    def draw(seed: int) -> Data:
        source = random.Random(seed)
        words = [list(writer.lane_words(source, lane, bool(stages)).values()) for lane in range(lanes)]
        shared = [hard_word(source, 64 * limbs) for _ in range(len(alike) + writer.romn)]
        return pack(shared[: len(alike)], limbs), pack_lanes(words, limbs), pack(shared[len(alike) :], limbs)

    return Workload(Program(code, limbs, budget, *geometry, alike, per_lane, watched, bool(stages)), draw)
