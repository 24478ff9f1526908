"""Test programs written for the machine's edges."""

import random

from assembler import assemble
from task import Program
from workload import Data, Workload, hard_factors, hard_word, pack, pack_lanes

NEED, WORK, ROMLO, ROMN = 8, 2**40, 2**40 + 2, 2
X, Y, CHOICE, MARK, RESULTS = 0, 1, 2, 3, (4, 5, 6, 7, WORK, WORK + 1)


def arithmetic(rng: random.Random, lanes: int, limbs: int) -> Workload:
    """Every op on hard words, with products on both sides of the overflow limit."""
    bits = 64 * limbs

    def shift() -> int:
        return rng.choice([rng.randrange(bits), rng.randrange(0, bits, 32), bits - 1])

    computations = [
        "add r, x, y",
        f"add r, x<<{shift()}, y<<{shift()}",
        "neg r, x",
        "mat r, 1 \n lt x, y, +2 \n mat r, -1",
        f"mat r, 1 \n eq x<<{bits - 1}, y<<{bits - 1}, +2 \n mat r, {-(2**63)}",
        "mul r, x, y",
    ]
    lines = [f"mat p, {X}", "ld x, p", f"mat p, {Y}", "ld y, p"]
    for address, computation in zip(RESULTS, computations, strict=True):
        lines += [computation, f"mat p, {address}", "st p, r"]

    def draw(seed: int) -> Data:
        source = random.Random(seed)
        pairs = [
            hard_factors(source, bits) if lane % 2 else (hard_word(source, bits), hard_word(source, bits))
            for lane in range(lanes)
        ]
        return pack([seed], limbs), pack_lanes(pairs, limbs), pack([0] * ROMN, limbs)

    code = assemble("\n".join([*lines, "ok"]), rng)
    return Workload(Program(code, limbs, 100, NEED, WORK, ROMLO, ROMN, (MARK,), (X, Y), RESULTS), draw)


def stops(rng: random.Random, lanes: int, limbs: int) -> Workload:
    """Each lane takes one of the ways to stop, after a delay that may use up its budget on any step."""
    bad_addresses = (-1, NEED, WORK - 1, ROMLO + ROMN, 2**32, -(2**63))
    endings = [
        *("ok", "ko", "halt", "op 13", "op -1", f"op {2**32 + 10}", "jmp +0", "jmp last"),
        *(f"jmp {distance}" for distance in (2**31 - 1, -(2**31), -1000)),
        *(f"mat p, {address} \n ld x, p" for address in bad_addresses),
        *(f"mat p, {address} \n st p, x" for address in (*bad_addresses, ROMLO)),
        f"mat x, 0 \n mat p, -1 \n add x, x, p<<{64 * limbs - 2} \n mat p, 2 \n mul x, x, p",
    ]
    rng.shuffle(endings)
    lines = [f"mat p, {X}", "ld x, p", f"mat p, {Y}", "ld y, p", f"mat p, {RESULTS[0]}", "st p, y"]
    lines += ["mat p, -1", "wait: add x, x, p", "lt p, x, wait", f"mat p, {CHOICE}", "ld choice, p"]
    for number, ending in enumerate(endings):
        lines += [f"mat p, {number}", f"eq p, choice, end{number}", f"jmp next{number}"]
        lines += [f"end{number}: {ending}", "ko", f"next{number}:"]
    budget = 3 * len(endings) + 60

    def draw(seed: int) -> Data:
        source = random.Random(seed)
        words = [
            (source.randrange(budget // 2), hard_word(source, 64 * limbs), lane % len(endings))
            for lane in range(lanes)
        ]
        return pack([seed], limbs), pack_lanes(words, limbs), pack([0] * ROMN, limbs)

    code = assemble("\n".join([*lines, "last: put"]), rng)
    addresses = ((MARK,), (X, Y, CHOICE), (RESULTS[0], MARK))
    return Workload(Program(code, limbs, budget, NEED, WORK, ROMLO, ROMN, *addresses), draw)
