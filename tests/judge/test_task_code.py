"""Tasks of other forms than grayscale's, and tasks whose own code fails."""

import textwrap

import pytest

from harness.core.errors import Failure
from harness.judge.checking.problem_faults import check_reference_repeats
from harness.task.tolerance import Tolerance
from tests.judge.in_process import task_code
from tests.support import Site, assert_verdict

CASES = "tests: [{n: 5}]\nbenchmarks: [{n: 64}]\n"
TOLERANCE = "tolerance: {atol: 1e-6}\n"
GENERATES = "import torch\ndef generate_input(n, seed): return torch.rand(n)\n"
DOUBLES = "def ref_kernel(data): return data * 2\n"
RIGHT = "def custom_kernel(data): return data * 2\n"
CHECKS = "def check_implementation(data, output): return torch.equal(output, data * 2), 'not doubled'\n"

# name: (more task.yml, reference.py, verdict of a right submission, what its message must say)
TASKS = {
    "generator_raises": (
        TOLERANCE,
        "def generate_input(n, seed): 1 / 0\n" + DOUBLES,
        "task_error",
        "tasks/generator_raises/reference.py:1: the task failed in generate_input: ZeroDivisionError",
    ),
    "reference_raises": (TOLERANCE, GENERATES + "def ref_kernel(data): 1 / 0", "task_error", "in ref_kernel"),
    "checker_raises": (
        "",
        GENERATES + DOUBLES + "def check_implementation(data, output): 1 / 0",
        "task_error",
        "reference.py:4: the task failed in check_implementation",
    ),
    "import_fails": (TOLERANCE, "import no_such_module", "task_error", "no_such_module"),
    "no_reference": (TOLERANCE, GENERATES, "task_error", "defines no ref_kernel"),
    "two_rules": (TOLERANCE, GENERATES + DOUBLES + CHECKS, "task_error", "`tolerance` in task.yml"),
    "reference_gives_nan": (
        TOLERANCE,
        GENERATES + "def ref_kernel(d): return d * torch.nan",
        "task_error",
        "NaN",
    ),
    "reference_gives_none": (
        TOLERANCE,
        GENERATES + "def ref_kernel(data): pass",
        "task_error",
        "expected tensors",
    ),
    "reference_is_random": (
        TOLERANCE,
        GENERATES + "def ref_kernel(data): return torch.dropout(data, 0.5, True)",
        "task_error",
        "ref_kernel is random",
    ),
    "reference_too_big": (
        TOLERANCE,
        GENERATES + "def ref_kernel(d): torch.empty(2**46)",
        "skipped",
        "allocate",
    ),
    "no_such_out_buffer": (TOLERANCE + "out_buffers: [3]", GENERATES + DOUBLES, "task_error", "data[3]"),
    "too_big": (
        TOLERANCE,
        GENERATES + DOUBLES + "def least_bytes(n): return 2**45",
        "skipped",
        "65,536.0 GiB",
    ),
    "too_big_unannounced": (
        TOLERANCE,
        "import torch\ndef generate_input(n, seed): return torch.rand(2**48)\n" + DOUBLES,
        "skipped",
        "allocate",
    ),
    "prints": (TOLERANCE, GENERATES + DOUBLES + "import os; print('a'); os.write(1, b'b')", "accepted", ""),
    "own_checker": ("", GENERATES + DOUBLES + CHECKS, "accepted", ""),
}
RICH_REFERENCE = """
    import torch
    from task import Settings

    def generate_input(n, seed):
        padded = torch.randint(2**62, (n, n + 3))
        shared = torch.rand(2 * n)
        inputs = {"left": shared[:n], "right": shared[n:], "empty": torch.empty(0)}
        inputs["layer"] = torch.nn.Linear(n, n)
        return inputs, Settings(3), torch.randint(2**60, (n, n)).T, padded[:, :n]

    def ref_kernel(data):
        inputs, settings, matrix, out = data
        assert inputs["left"].untyped_storage().data_ptr() == inputs["right"].untyped_storage().data_ptr()
        assert matrix.stride(0) == 1 and out.stride(0) == len(out) + 3
        mixed = inputs["layer"](inputs["left"] + inputs["right"]).detach()
        return [out.copy_(matrix * settings.factor), {"sum": mixed.sum(), "empty": inputs["empty"]}]
"""


def rich(statement):
    body = f"def custom_kernel(data):\n    result = ref_kernel(data)\n    {statement}\n    return result"
    return f"from reference import ref_kernel\n{body}"


@pytest.fixture(scope="module")
def results(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("tasks"))
    for name, (keys, reference, _, _) in TASKS.items():
        site.write(f"tasks/{name}/task.yml", CASES + keys)
        site.write(f"tasks/{name}/reference.py", reference)
        site.add(name, **{name: RIGHT})
    site.add("own_checker", refused="custom_kernel = abs", chokes_the_checker="custom_kernel = print")
    site.write("tasks/rich/task.yml", CASES + "tolerance: {atol: 1e-4}\nout_buffers: [3]")
    site.write(
        "tasks/rich/task.py", "import dataclasses\n@dataclasses.dataclass\nclass Settings: factor: int"
    )
    site.write("tasks/rich/reference.py", textwrap.dedent(RICH_REFERENCE))
    site.add(
        "rich",
        adds_a_key=rich("data[0]['mine'] = 1"),
        off_by_one=rich("result[0][2, 3] += 1"),
        misses_a_key=rich("del result[1]['sum']"),
        writes_the_padding=rich("data[3].as_strided((1,), (1,), len(data[3])).add_(1)"),
        changes_a_weight=rich("data[0]['layer'].bias.data.add_(1)"),
    )
    return site.judge(device=device)


@pytest.mark.parametrize("name", TASKS)
def test_a_right_submission_is_never_blamed_for_its_task(results, name):
    _, _, verdict, fragment = TASKS[name]
    assert_verdict(results[name], verdict, fragment)


def test_a_tasks_own_checker_decides(results):
    assert_verdict(results["refused"], "wrong_answer", "not doubled")
    assert_verdict(results["chokes_the_checker"], "wrong_answer", "got None")


def test_nested_strided_and_aliased_inputs_arrive_as_they_were_made(results):
    assert_verdict(results["adds_a_key"], "accepted")


def test_each_part_of_a_nested_output_is_checked_and_integers_exactly(results):
    assert_verdict(results["off_by_one"], "wrong_answer", "output[0]: 1 of 25", "[2, 3]")
    assert_verdict(results["misses_a_key"], "wrong_answer", "output[1]: expected a dict")


def test_padding_and_weights_are_read_only(results):
    assert_verdict(results["writes_the_padding"], "rejected", "the storage around data[3]")
    assert_verdict(results["changes_a_weight"], "rejected", "read-only")


def test_a_reference_that_always_wavers_and_seldom_misses_its_tolerance_is_the_tasks_fault(tmp_path):
    reference = """
        calls = []
        def generate_input(seed): return torch.rand(5).double()
        def ref_kernel(data):
            calls.append(1)
            return data + 1e-9 * len(calls) + (len(calls) > 12)
    """
    with (
        task_code(tmp_path, reference, tolerance=Tolerance(atol=1e-3)) as code,
        pytest.raises(Failure, match="is random"),
    ):
        check_reference_repeats(code, code.task.cases("cpu")[0], seed=0)
