"""The tasks and rungs that ship."""

import math
import os
import random
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from benchmarks.triton_targets import SHARED_BYTES
from harness.core.nvcc import find_nvcc
from harness.devices.cpu import CpuDevice
from harness.formats import load_task
from harness.judge.task_code import open_task_code
from harness.task.task import Case
from reference import lane64
from reference.dgemm import dgemm
from reference.grayscale import grayscale
from reference.row_scan import row_scan
from reference.sum_i64 import sum_i64
from tests.support import REPOSITORY, Site

TASKS = sorted(task.name for task in (REPOSITORY / "tasks").iterdir())


@contextmanager
def problem(name):
    task = load_task(REPOSITORY / "tasks" / name)
    with tempfile.TemporaryDirectory() as folder, open_task_code(task, CpuDevice(), Path(folder)) as code:
        yield code


@pytest.mark.parametrize("args", [{"size": 2}, {"size": 6}, {"size": 34}, {"size": 34, "extremes": True}])
@pytest.mark.parametrize("seed", range(3))
def test_grayscales_reference_agrees_with_its_model(args, seed):
    with problem("grayscale") as task:
        data = task.draw(Case(0, "test", args), seed)
        expected = torch.tensor(grayscale(data[0].tolist()), dtype=torch.float64)
        torch.testing.assert_close(task.expected(data).double(), expected, rtol=0, atol=2e-7)


def test_the_grayscale_model_on_the_primaries():
    assert grayscale([[(1, 0, 0), (0, 1, 0)], [(0, 0, 1), (0, 0, 0)]]) == [[0.2989, 0.587], [0.114, 0]]


def random_sizes(names, largest):
    rng = random.Random(largest)
    return [{name: rng.randint(1, largest) for name in names} for _ in range(6)]


ROW_SCANS = [{"h": 1, "w": 1}, {"h": 9, "w": 1}, {"h": 2, "w": 4097}, {"h": 1, "w": 100_003, "bright": True}]
SUMS = [{"n": 1}, {"n": 2, "offset": 1}, {"n": 1001, "offset": 1}, {"n": 500, "extremes": True}]
DGEMMS = [
    {"m": 1, "n": 1, "k": 1},
    {"m": 16, "n": 16, "k": 16},
    {"m": 7, "n": 5, "k": 1, "layouts": "CsC", "beta": 0},
    {"m": 5, "n": 7, "k": 11, "layouts": "cRs", "alpha": -2, "beta": 1},
    {"m": 5, "n": 3, "k": 37, "values": "scaled_rows"},
    {"m": 5, "n": 3, "k": 37, "values": "scaled_inner"},
]


@pytest.mark.parametrize(("seed", "args"), list(enumerate(ROW_SCANS + random_sizes("hw", 90))))
def test_row_scans_reference_agrees_with_its_model(seed, args):
    with problem("row_scan") as task:
        data = task.draw(Case(0, "test", args), seed)
        assert tuple(output.tolist() for output in task.expected(data)) == row_scan(data[0].tolist())


@pytest.mark.parametrize(("seed", "args"), list(enumerate(SUMS + random_sizes("n", 5000))))
def test_sum_i64s_reference_agrees_with_its_model(seed, args):
    with problem("sum_i64") as task:
        data = task.draw(Case(0, "test", args), seed)
        assert data[0].data_ptr() % 16 == 8 * args.get("offset", 0)
        assert task.expected(data).tolist() == [sum_i64(data[0].tolist())]


@pytest.mark.parametrize(("seed", "args"), list(enumerate(DGEMMS + random_sizes("mnk", 12))))
def test_dgemms_reference_agrees_with_its_model_where_float32_does_not(seed, args):
    with problem("dgemm") as task:
        data = task.draw(Case(0, "test", args), seed)
        exact = torch.tensor(dgemm(*(part.tolist() for part in data[:3]), *data[3:]), dtype=torch.float64)
        sizes = dgemm(*(part.abs().tolist() for part in data[:3]), *map(abs, data[3:]))
        bound = 2 * (args["k"] + 2) * 2**-53 * torch.tensor(sizes, dtype=torch.float64)
        torch.testing.assert_close(task.apply("error_bound", data), bound, rtol=1e-13, atol=0)
        coarse = task.expected((*(part.float() for part in data[:3]), *data[3:]))
        assert not ((coarse - exact).abs() <= bound).all()
        assert ((task.apply("precise_kernel", data) - exact).abs() <= bound / 2).all()
        assert ((task.expected(data) - exact).abs() <= bound / 2).all()


def test_the_models_on_worked_examples():
    assert row_scan([[1, 2], [65535, 65535]]) == (
        [[1, 3], [65535, 131070]],
        [[1, 5], [4294836225, 8589672450]],
        [4, 131073, 8589672455],
    )
    assert [sum_i64(values) for values in ([2**63 - 1, 1], [-(2**63), -1], [-3, 5])] == [
        -(2**63),
        2**63 - 1,
        2,
    ]
    assert dgemm([[1, 2], [3, 4]], [[5], [6]], [[10], [20]], 2, 0.5) == [[39], [88]]
    assert dgemm([[1e20, 1, -1e20]], [[1], [1], [1]], [[math.nan]], 1, 0) == [[1]]


def test_on_the_cpu_no_rung_fails_and_only_those_that_need_more_are_skipped(tmp_path):
    def check(task):
        site = Site(tmp_path / task)
        found = site.evaluate("--task", task, "--mode=test", "--no-record", cwd=REPOSITORY)
        assert site.last.returncode == 0, site.last.stderr
        return found

    by_task = map(check, TASKS)  # one at a time, or their compilers would crowd out other files' timings
    results = {f"{result['task']}/{name}": result for found in by_task for name, result in found.items()}
    accepted = {name for name, result in results.items() if result["verdict"] == "accepted"}
    assert {"dgemm/int8_split", "grayscale/torch_eager", "grayscale/triton_contiguous"} <= accepted
    assert {f"{task}/triton_plain" for task in ("linear", "attention", "add_rmsnorm")} <= accepted
    extensions = [name for name, result in results.items() if "cpp_extension" in source_of(result)]
    said = "compiles for sm_" if find_nvcc() and torch.version.cuda else "needs a GPU"
    assert len(extensions) == 20 and all(said in results[name]["message"] for name in extensions)


def test_every_task_and_its_baseline_pass_task_check(site, device):
    """After the test above, whose builds of the baselines it finds."""
    run = site.run("task", "check", "--device", device, cwd=REPOSITORY)
    assert run.returncode == 0, run.stdout
    assert run.stdout.count("the baseline") == len(TASKS)


def test_a_rung_that_joins_two_others_holds_true_copies():
    copies = set((REPOSITORY / "submissions/dgemm/by_size").glob("*.py"))
    same = {
        file.stem
        for file in copies
        if (twin := file.parents[1] / file.name).exists() and twin.read_bytes() == file.read_bytes()
    }
    assert same == {"int8_split", "ptx_tensor_cores"}


def test_the_hopper_rungs_hold_the_same_header():
    headers = [path.read_bytes() for path in REPOSITORY.glob("submissions/*/ptx_wgmma/hopper.cuh")]
    assert len(headers) == 2 and headers[0] == headers[1]


def source_of(result):
    path = REPOSITORY / "submissions" / result["task"] / result["submission"]
    return "".join(file.read_text() for file in (*path.glob("*.py"), *path.parent.glob(f"{path.name}.py")))


@pytest.mark.parametrize(
    ("rung", "architecture"),
    [
        ("dgemm/int8_split", 120),
        ("dgemm/triton_dot", 100),
        ("linear/triton_plain", 89),
        ("attention/triton_plain", 89),
        ("linear/triton_tuned", 90),
        ("attention/triton_tuned", 90),
    ],
)
def test_a_triton_rung_compiles_within_another_cards_shared_memory(rung, architecture, tmp_path):
    command = [
        sys.executable,
        "-m",
        "benchmarks.triton_targets",
        f"submissions/{rung}.py",
        str(architecture),
    ]
    taken = subprocess.check_output(
        command, cwd=REPOSITORY, env=os.environ | {"TRITON_CACHE_DIR": str(tmp_path)}
    )
    assert 0 < int(taken) <= SHARED_BYTES[architecture]


def worked_example(task):
    block = load_task(REPOSITORY / "tasks" / task).spec.description.partition("## Example")[2].split("```")[1]
    exec(block, {}, given := {})
    return SimpleNamespace(**given)


def test_each_statements_example_is_what_the_model_gives():
    given = worked_example("grayscale")
    torch.testing.assert_close(torch.tensor(grayscale(given.x)), torch.tensor(given.y))
    given = worked_example("sum_i64")
    assert [sum_i64(given.x)] == given.out
    given = worked_example("row_scan")
    assert row_scan(given.x) == (given.sums, given.squares, given.totals)
    given = worked_example("dgemm")
    assert dgemm(given.a, given.b, given.c, given.alpha, given.beta) == given.result
    given = worked_example("lane64")
    machine = lane64.Machine(given.code, limbs=1, budget=100, need=2, work=2, romlo=2)
    lane64.run(lanes := [lane64.Lane(machine, {0: word}, []) for word in given.per_lane[0][0]])
    expected = zip(given.report, given.steps, (lane[0] for lane in given.watched), strict=True)
    assert [lane.result([0]) for lane in lanes] == list(expected)
