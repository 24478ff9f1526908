"""The tasks and rungs that ship."""

import pytest
import torch

from harness.devices.cpu import CpuDevice
from harness.judge.problem import open_problem
from harness.tasks import Case, load_task
from reference.grayscale import grayscale
from tests.support import REPOSITORY, Site


def problem(name):
    return open_problem(load_task(REPOSITORY / "tasks" / name), CpuDevice())


@pytest.mark.parametrize("args", [{"size": 2}, {"size": 6}, {"size": 34}, {"size": 34, "extremes": True}])
@pytest.mark.parametrize("seed", range(3))
def test_grayscales_reference_agrees_with_its_model(args, seed):
    with problem("grayscale") as task:
        data = task.draw(Case(0, "test", args), seed)
        expected = torch.tensor(grayscale(data[0].tolist()), dtype=torch.float64)
        torch.testing.assert_close(task.expected(data).double(), expected, rtol=0, atol=2e-7)


def test_the_grayscale_model_on_the_primaries():
    assert grayscale([[(1, 0, 0), (0, 1, 0)], [(0, 0, 1), (0, 0, 0)]]) == [[0.2989, 0.587], [0.114, 0]]


def test_on_the_cpu_no_rung_fails_and_only_those_that_need_more_are_skipped(tmp_path):
    results = Site(tmp_path).evaluate("--mode", "test", "--no-record", cwd=REPOSITORY)
    assert results["torch_eager"]["verdict"] == results["triton_contiguous"]["verdict"] == "accepted"
    assert results["cuda_float4"]["verdict"] == "skipped"
    assert {result["verdict"] for result in results.values()} == {"accepted", "skipped"}
