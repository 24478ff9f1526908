"""The model on cases worked out from the machine's definition, and the assembler that writes them."""

import random

import pytest

from reference.lane64 import Lane, Machine, run

WIDTHS = pytest.mark.parametrize("limbs", [1, 4, 16])
NEED, WORK, ROMLO = 4, 10, 12
LOAD_TWO = "mat p, 0 \n ld x, p \n mat p, 1 \n ld y, p \n"


@pytest.fixture(scope="module")
def assemble(lane64):
    return lane64("assembler").assemble


@pytest.fixture(scope="module")
def outcome(assemble):
    """The report, the steps and word 2, of a lane that starts with x and y at 0 and 1."""

    def one_lane(text, x=0, y=0, limbs=1, budget=100):
        lane = Lane(Machine(assemble(text), limbs, budget, NEED, WORK, ROMLO), {0: x, 1: y}, [70, 71])
        run([lane])
        report, steps, (word,) = lane.result([2])
        return report, steps, word

    return one_lane


@WIDTHS
def test_each_op_on_the_words_where_it_is_hardest(outcome, limbs):
    w = 64 * limbs
    lowest, highest = -(2 ** (w - 1)), 2 ** (w - 1) - 1
    taken = "mat r, 1 \n {}, +2 \n mat r, 0".format
    worked = [
        ("mat r, -2", 0, 0, -2),
        ("put \n mat r, 0x7fffffffffffffff", 0, 0, 2**63 - 1),
        ("add r, x, y", -1, 1, 0),  # a carry through every limb, and out
        ("add r, x, y", highest, 1, lowest),
        ("add r, x, y", lowest, lowest, 0),
        *(("add r, x, y", 2**bits - 1, 1, 2**bits) for bits in range(64, w, 64)),
        ("add r, x<<2, y<<1", 5, -3, 14),
        (f"add r, x<<{w - 1}, y", 3, 1, lowest + 1),
        ("neg r, x", 5, 0, -5),
        ("neg r, x", lowest, 0, lowest),
        ("mul r, x, y", -6, 7, -42),
        ("mul r, x, y", -highest, -1, highest),
        ("mul r, x, y", lowest, 0, 0),
        (taken("eq x, y"), 4, 4, 1),
        (taken("eq x, y"), lowest, 0, 0),
        (taken("eq x<<1, y"), lowest, 0, 1),
        (taken("lt x, y"), lowest, highest, 1),
        (taken("lt x, y"), 1, -1, 0),
        (taken("lt x, y"), 3, 3, 0),
        (taken("lt x<<1, y"), highest, 0, 1),
        ("mat r, 1 \n jmp +2 \n mat r, 0", 0, 0, 1),
        ("ld r, x", WORK, 0, 0),
        ("ld r, x", ROMLO + 1, 0, 71),
        ("st x, y \n ld r, x", ROMLO - 1, lowest, lowest),
        *([("ld r, x", ROMLO - 2**64, 0, 70)] if limbs > 1 else []),  # only the low limb is the address
    ]
    for text, x, y, expected in worked:
        report, _, word = outcome(f"{LOAD_TWO} {text} \n mat p, 2 \n st p, r \n ok", x, y, limbs)
        assert (report, word) == (0, expected), (text, x, y)


@WIDTHS
def test_each_way_to_stop_keeps_the_words_and_counts_the_step_that_stops(outcome, limbs):
    top = 2 ** (64 * limbs - 1)
    worked = [
        ("ok", 0, 0, 7),
        ("ko", 0, 42, 7),
        ("mul x, x, y", top // 2, 43, 7),
        ("mul x, x, y", -top // 2, 43, 7),  # the most negative word fits a register, but not a product
        ("halt", 0, 45, 7),
        ("op 13", 0, 45, 7),
        (f"op {2**32 + 10}", 0, 45, 7),
        *((access, at, 45, 7) for access in ("ld x, x", "st x, x") for at in (-1, NEED, WORK - 1, ROMLO + 2)),
        ("st x, x", ROMLO, 45, 7),
        ("put", 0, 45, 8),  # finding the pc outside is a step of its own
        ("jmp -7", 0, 45, 8),
    ]
    for text, x, report, steps in worked:
        assert outcome(f"{LOAD_TWO} mat p, 2 \n st p, y \n {text}", x, 2, limbs) == (report, steps, 2), text


def test_a_budget_that_ends_inside_a_block_hides_the_words(outcome):
    text = "mat p, 2 \n st p, p \n put \n ok"
    assert [outcome(text, budget=budget) for budget in (0, 2, 3, 4, 5)] == [
        (44, 0, 0),
        (44, 2, 0),
        (44, 3, 0),
        (0, 4, 2),
        (0, 4, 2),
    ]
    assert outcome("jmp +0") == (44, 100, 0)
    assert outcome("put", budget=1) == (44, 1, 0)  # the budget is looked at before the pc


def test_after_a_barrier_each_lane_sees_the_others_store(assemble):
    code = assemble(f"{LOAD_TWO} st x, x \n ld x, y \n mat p, 2 \n st p, x \n ok")
    machine, band = Machine(code, 1, 100, NEED, WORK, ROMLO, staged=True), [0, 0]
    lanes = [Lane(machine, {0: ROMLO + own, 1: ROMLO + 1 - own}, band) for own in (0, 1)]
    run(lanes)
    assert [lane.result([2]) for lane in lanes] == [(0, 9, [ROMLO + 1]), (0, 9, [ROMLO])]


def test_the_assembler_fills_the_seven_fields(assemble):
    assert assemble(
        "top: again: add a, b<<3, c<<70  # why: because\n\n lt c, a, top \n st b, c \n jmp end \n end:"
    ) == (
        (2, 0, 1, 2, 3, 70, 0),
        (6, 0, 2, 0, 0, 0, -1),
        (9, 0, 1, 2, 0, 0, 0),
        (7, 0, 0, 0, 0, 0, 1),
    )
    assert len({assemble("neg a, b", random.Random(seed)) for seed in range(5)}) > 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ok \n sub a, b", "line 2, `sub a, b`: expected one of halt"),
        ("add a, b", "expected 3 operands"),
        ("jmp nowhere", "no label `nowhere`"),
        (f"jmp {2**31}", "does not fit 32 bits"),
        ("neg a, b<<1", "expected a register's name"),
        ("a: ok \n a: ko", "line 2: the label `a` is already taken"),
        ("\n".join(f"mat r{number}, 0" for number in range(9)), "`r8` would be a ninth register"),
    ],
)
def test_the_assembler_names_a_mistake(assemble, text, words):
    with pytest.raises(ValueError, match=words):
        assemble(text)
