"""The programs, the reference, and the task's way through the judge."""

import json
import math
import shutil
from collections import Counter

import pytest

from reference.lane64 import ADD, EQ, JMP, LD, LT, MAT, MUL, NEG, ST, Lane
from tests.shipped.lane64.modelled import drawn, modelled, modelled_lanes, results, words
from tests.support import REPOSITORY, assert_verdict


class PromiseKeeper(Lane):
    """Fails where a program does what the task promises that none will."""

    def __init__(self, machine, *rest):
        super().__init__(machine, *rest)
        jumps = [(pc, fields[6]) for pc, fields in enumerate(machine.code) if fields[0] in (EQ, LT, JMP)]
        self.block_starts = {pc + distance for pc, im in jumps for distance in (1, im)}
        self.constants, self.stages = set(), []

    def run_stage(self):
        if self.report is None:
            self.stages.append({LD: set(), ST: set()})
        super().run_stage()

    def step(self):
        if self.pc in self.block_starts:
            self.constants.clear()
        if 0 <= self.pc < len(self.machine.code):
            op, a, b, c, sb, sc, _ = self.machine.code[self.pc]
            assert max(sb, sc) < 64 * self.machine.limbs
            address = self.registers[b] % 2**64
            if op in (LD, ST):
                assert b in self.constants or address not in range(64, self.machine.need)
                self.stages[-1][op] |= {address} if self.is_shared(address) else set()
            if op in (MAT, ADD, MUL, NEG, LD):
                known = op != LD and self.constants >= {MAT: set(), NEG: {b}}.get(op, {b, c})
                self.constants = self.constants | {a} if known else self.constants - {a}
        return super().step()


def test_every_program_keeps_the_tasks_promises(lane64):
    for data in drawn(lane64, lanes=6):
        program, lanes = data[0], modelled_lanes(data, PromiseKeeper)
        for address in program.alike + program.per_lane + program.watched:
            assert lanes[0].is_private(address) and address not in range(64, program.need)
        if program.staged:
            stages = list(zip(*(lane.stages for lane in lanes), strict=True))
            stores = [address for stage in stages for lane in stage for address in lane[ST]]
            assert len(stores) == len(set(stores)) == len(lanes) * (len(stages) - 1)
            for stage in stages:
                assert not set().union(*(lane[LD] for lane in stage)) & set().union(
                    *(lane[ST] for lane in stage)
                )


def test_the_reference_agrees_with_the_model_on_programs_that_stop_in_every_way(lane64, device):
    reports = Counter()
    for number, data in enumerate(drawn(lane64, lanes=12)):
        expected = modelled(data)
        assert results(lane64("reference").ref_kernel, data, device) == expected, number
        reports.update((data[0].limbs, report) for report, _, _ in expected)
    assert min(reports[limbs, report] for limbs in (1, 4, 16) for report in (0, 42, 43, 44, 45)) >= 10


@pytest.mark.parametrize("limbs", [1, 16])
def test_nvrtc_builds_the_reference(lane64, limbs):
    assert b"run_stage" in lane64("machine").build_cubin(limbs, 90)


def test_euclid_finds_the_divisor(lane64):
    data = lane64("reference").generate_input("euclid", 20, 1, 1)
    divisors = map(math.gcd, *data[2][:, 0].tolist())
    for (report, _, watched), divisor in zip(modelled(data), divisors, strict=True):
        assert watched == ([0] if report == 44 else [divisor + data[1].item()])


@pytest.mark.parametrize("lanes", [1, 2, 13, 16])
def test_the_reduction_sums_four_times_over(lane64, lanes):
    data = lane64("reference").generate_input("reduction", lanes, 1, 1)
    total = sum(data[2][1, 0].tolist()) * (1 + lanes + lanes**2 + lanes**3)
    assert {watched[0] % 2**64 for _, _, watched in modelled(data)} == {total % 2**64}


def test_the_products_fill_their_words(lane64):
    a, b, _ = lane64("reference").generate_input("multiply_add", 50, 1, 1)[2].transpose(1, 2)
    products = [x * y for x, y in zip(words(a), words(b), strict=True)]
    assert all(1000 < product.bit_length() <= 1020 for product in products)
    assert min(products) < 0 < max(products)


@pytest.mark.parametrize("name", ["lookups", "multiply_add", "reduction"])
def test_a_benchmark_changes_with_the_case_seed_alone_and_costs_the_same(lane64, name):
    first, again, other = (lane64("reference").generate_input(name, 2, *s) for s in ((1, 1), (2, 1), (1, 2)))
    assert first[0] == again[0] and first[0].code != other[0].code
    assert modelled(first) != modelled(again)
    assert [lane[:2] for lane in modelled(first)] == [(0, lane[1]) for lane in modelled(other)]


SAME_PROGRAM_FOR_A_CASE = """
from reference import ref_kernel
programs = {}
def custom_kernel(data):
    assert programs.setdefault(len(data[4]), data[0]) == data[0]
    return ref_kernel(data)
"""
MISCOUNTS = """
from reference import ref_kernel
def custom_kernel(data):
    ref_kernel(data)[1][0] += hash(data[0]) % 10**9 + 1
    return data[4:]
"""


def test_the_judge_holds_a_program_for_a_case_reproduces_it_and_shows_instructions_a_second(site):
    shutil.copytree(REPOSITORY / "tasks" / "lane64", site.root / "tasks" / "lane64")
    site.add("lane64", steady=SAME_PROGRAM_FOR_A_CASE, miscounts=MISCOUNTS, miscounts_too=MISCOUNTS)
    found = site.evaluate("--task", "lane64")
    assert_verdict(found["steady"], "accepted")
    case = site.record("steady")["cases"][1]
    assert case["work"]["items"] == pytest.approx(256 * 515, rel=0.1)
    assert (
        found["steady"]["cases"][1]["items_per_s"] == 1e6 * case["work"]["items"] / case["time"]["median_us"]
    )
    assert " instructions/s" in (site.root / "leaderboard.yaml").read_text()

    message, other = (found[name]["message"] for name in ("miscounts", "miscounts_too"))
    assert message.split("got ")[1].split(",")[0] != other.split("got ")[1].split(",")[0]
    again = site.run(*message.partition("To reproduce: harness ")[2].split(), "--json")
    assert json.loads(again.stdout)["results"][0]["message"] == message
