"""Every rung against the model: on a GPU, or else with its CUDA run on the CPU."""

import dataclasses
import itertools
import os
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from benchmarks.triton_targets import SHARED_BYTES
from harness.probes.code import read_code
from tests.shipped.lane64.emulation import RUNGS, open_rung
from tests.shipped.lane64.modelled import drawn, modelled, results

COMPILED_ON_THE_CPU = 24  # random programs; each takes a run of the host's compiler


def special_inputs(lane64):
    """What the random programs seldom or never reach."""
    assemble, pack = lane64("assembler").assemble, lane64("workload").pack
    base = lane64("task").Program((), 1, 10**4, 300, 1000, 1002, 4, (1,), (0,), (0, 2, 1001))

    def data(text, own=(3, -4), **changes):
        program = dataclasses.replace(base, code=assemble(text), **changes)
        per_lane = lane64("workload").pack_lanes([[word] for word in own], program.limbs)
        outs = [torch.empty(2, dtype=torch.int32), torch.empty(2, dtype=torch.int64)]
        watched = torch.empty(2, 3, program.limbs, dtype=torch.int64)
        return program, pack([7], program.limbs), per_lane, pack([5] * 4, program.limbs), *outs, watched

    def through(addresses):
        """Each word is read in one block, as a zero and later as what another block stored."""
        reads = "".join(f"mat p, {at} \n ld y, p \n add sum, sum<<1, y \n" for at in addresses)
        writes = "".join(f"add x, x<<1, x \n mat p, {at} \n st p, x \n" for at in addresses)
        again = f"lt zero, seen, end \n mat seen, 1 \n {writes} jmp top \n"
        return f"ld x, zero \n top: {reads} {again} end: mat p, 2 \n st p, sum \n ok"

    two_barriers = "ld p, p \n st p, p \n mat x, 2 \n add p, p, x \n st p, p \n ok"
    return [
        data(""),
        data("ok", budget=0),
        data("mat p, 1001 \n st p, p \n ko", budget=2**63 - 1),
        data(through(range(64, 76)), limbs=16),  # more wires than the compiler keeps in variables
        data(through(range(3, 15)), limbs=16),
        data("ld x, x \n" + "mul x, x, x \n" * 5 + "st p, x \n ok", limbs=4),
        *(data(two_barriers, (1002, 1003), staged=True, budget=budget) for budget in (4, 5)),
    ]


@pytest.fixture(scope="module")
def trials(lane64, device):
    inputs = special_inputs(lane64) + drawn(lane64, lanes=12 if device == "cpu" else 70)
    return [(data, modelled(data)) for data in inputs]


@pytest.mark.parametrize("rung", sorted(path.name for path in RUNGS.iterdir()))
def test_a_rung_matches_the_model(trials, rung, device):
    with open_rung(rung, device) as import_module:
        submission = import_module("submission")
        if rung == "compiled":
            trials = trials[: COMPILED_ON_THE_CPU - 200] if device == "cpu" else trials
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(lambda trial: submission.build(trial[0][0], torch.device(device)), trials))
        for number, (data, expected) in enumerate(trials):
            assert results(submission.custom_kernel, data, device) == expected, number


def pairs_through(lane64, text, limbs, pairs):
    """The input that runs a program on each pair, as `x` and `y`, and shows the `x` that it leaves."""
    source = f"ld x, p \n mat p, 1 \n ld y, p \n {text} \n mat p, 1 \n st p, x \n ok"
    code, workload = lane64("assembler").assemble(source), lane64("workload")
    return (
        lane64("task").Program(code, limbs, 1000, 8, 8, 8, 1, (2,), (0, 1), (1,)),
        workload.pack([0], limbs),
        workload.pack_lanes(pairs, limbs),
        workload.pack([0], limbs),
        torch.empty(len(pairs), dtype=torch.int32),
        torch.empty(len(pairs), dtype=torch.int64),
        torch.empty(len(pairs), 1, limbs, dtype=torch.int64),
    )


def check_compiled(data, device):
    with open_rung("compiled", device) as import_module:
        assert results(import_module("submission").custom_kernel, data, device) == modelled(data)


@pytest.mark.parametrize("limbs", [4, 16])
def test_compiled_products_hold_at_half_a_word_and_at_the_limit(lane64, device, limbs):
    half = 32 * limbs
    sizes = [
        (1 << bits) + step for bits in (0, *range(half - 3, half + 2), 2 * half - 2) for step in (-1, 0, 1)
    ]
    factors = [sign * size for size in sizes for sign in (1, -1)]
    pairs = list(itertools.product(factors, factors))
    check_compiled(pairs_through(lane64, "mul x, x, y", limbs, pairs), device)


@pytest.mark.parametrize(
    "text",
    [
        "mat t, 5 \n add x, x, t<<70 \n mat t, -3 \n add y, t, y \n add x, x<<1, y",
        "top: add i, i<<9, t \n mat t, 1 \n add n, n, t \n mat m, 20 \n lt n, m, top \n add x, x, i",
        f"mat t, {-(2**62)} \n top: add i, i, t \n lt t<<2, i, top \n neg i, i \n add x, x, i",
        "mat t, 9 \n lt t, x, end \n neg t, t \n lt x, t, end \n add x, x<<59, x \n end: add x, x, y",
    ],
    ids=["long carries", "outgrows a limb", "counts down", "bounded by jumps"],
)
def test_compiled_sums_hold_where_a_term_is_short(lane64, device, text):
    sizes = [0, 1, 2, 9, 10, 5 << 70, 2**128 - 1, 2**128, 2**700 - 1, 2**700, 2**1023]
    words = [sign * size for size in sizes for sign in (1, -1)]
    check_compiled(pairs_through(lane64, text, 16, list(itertools.product(words, words))), device)


def test_the_optimiser_strips_a_verbose_program_and_keeps_its_count(lane64):
    program = lane64("reference").generate_input("lookups", 1, 0, 0)[0]
    with open_rung("optimised", "cpu") as import_module:
        code, _, wires = import_module("optimiser").optimise(program)
    assert len(code) < len(program.code) / 10
    assert sum(step.cost for step in code) == len(program.code)
    assert len(wires) < 10 and wires.start == 64


@pytest.mark.parametrize(
    ("name", "in_cluster"), [("multiply_add", False), ("reduction", False), ("reduction", True)]
)
def test_nvrtc_builds_what_the_translator_writes_and_warps_gather_before_a_barrier(lane64, name, in_cluster):
    program = lane64("reference").generate_input(name, 2, 0, 0)[0]
    with open_rung("compiled", "cpu") as import_module:
        translator = import_module("translator").Translator(
            program, import_module("optimiser").optimise(program)
        )
        sass = read_code("run", import_module("kernel").build_cubin(translator.source(in_cluster), 90)).sass
    assert bool(re.search(r"WARPSYNC.*\n(?:.*\n){0,4}.*BAR\.RED", sass)) == program.staged
    assert ("UCGABAR_WAIT" in sass) == in_cluster


@pytest.mark.parametrize("architecture", SHARED_BYTES)
def test_nvrtc_builds_the_reference_and_a_translation_for_each_common_card(lane64, architecture):
    assert b"run_stage" in lane64("machine").build_cubin(1, architecture)
    program = lane64("reference").generate_input("reduction", 2, 0, 0)[0]
    with open_rung("compiled", "cpu") as import_module:
        translator = import_module("translator").Translator(
            program, import_module("optimiser").optimise(program)
        )
        assert import_module("kernel").build_cubin(translator.source(), architecture).startswith(b"\x7fELF")


def test_rungs_differ_only_where_they_add_their_idea():
    versions = defaultdict(set)
    for file in RUNGS.glob("*/*.*"):
        versions[file.name].add(file.read_bytes())
    differing = {name: len(contents) for name, contents in versions.items() if len(contents) > 1}
    assert differing == {"submission.py": 5, "machine.cu": 3, "words.cuh": 2}
