"""Between the task's tensors and the model's integers."""

import torch

from harness.formats import load_task
from reference.lane64 import Lane, Machine, run
from tests.support import REPOSITORY

TEST_CASES = load_task(REPOSITORY / "tasks" / "lane64").spec.tests


def words(tensor):
    """The last dimension holds the limbs."""
    rows = tensor.cpu().contiguous().view(-1, tensor.shape[-1]).numpy()
    return [int.from_bytes(row.tobytes(), "little", signed=True) for row in rows]


def modelled_lanes(data, lane_type=Lane):
    program, alike, per_lane, band = data[:4]
    geometry = (program.need, program.work, program.romlo)
    machine, shared = (
        Machine(program.code, program.limbs, program.budget, *geometry, program.staged),
        words(band),
    )
    addresses, common = program.alike + program.per_lane, words(alike)
    lanes = [
        lane_type(machine, dict(zip(addresses, common + words(own), strict=True)), shared)
        for own in per_lane.cpu().permute(2, 0, 1)
    ]
    run(lanes)
    return lanes


def modelled(data):
    return [lane.result(data[0].watched) for lane in modelled_lanes(data)]


def results(kernel, data, device):
    """What a kernel gives on a copy of the data with poisoned out-buffers, in the model's terms."""
    inputs = [tensor.to(device, copy=True) for tensor in data[1:4]]
    outs = [torch.full_like(tensor, -1, device=device) for tensor in data[4:]]
    report, steps, watched = kernel((data[0], *inputs, *outs))
    return list(zip(report.tolist(), steps.tolist(), map(words, watched.cpu()), strict=True))


def drawn(lane64, lanes, random_programs=200):
    """The test cases on just over a block of lanes, the other benchmarks, and then random programs.

    Those take the three widths in turn, and every fourth is staged.
    """
    cases = [case | {"lanes": min(case["lanes"], 140)} for case in TEST_CASES]
    cases += [{"program": name, "lanes": 2} for name in ("lookups", "multiply_add")]
    shapes = [{"limbs": 1}, {"limbs": 4}, {"limbs": 16}, {"limbs": 1, "stages": 2}]
    cases += [{"program": "random", "lanes": lanes} | shapes[i % 4] for i in range(random_programs)]
    generate = lane64("reference").generate_input
    return [generate(**case, seed=number, case_seed=number) for number, case in enumerate(cases)]
