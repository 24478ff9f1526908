"""A failure's message points at the bug, names only causes that were seen, and can be reproduced."""

import shlex

import pytest

from tests.support import HONEST, Site, assert_verdict, kernel

# Buffers move only for short kernels, which no kernel on the CPU is.
MOVES = {"SHORT_US": 1e9}
NEW_PLACE = "passes when they are moved back"
FILES = {
    "honest": HONEST,
    "rough": kernel("return ref_kernel(data).add_(5e-5)"),
    "bad_edge": kernel("ref_kernel(data)[:, 4:] += 1; return y"),
    "unwritten_rows": kernel("own = torch.empty_like(y); ref_kernel((x[:4], own[:4])); return own"),
    "keeps_addresses": kernel("return ref_kernel((first.setdefault(len(y), x), y))", "first = {}"),
    "goes_wrong_late": kernel(
        "seen.append(len(y)); return ref_kernel(data).add_(seen.count(len(y)) > 5)", "seen = []"
    ),
    "sizes_by_the_first_case": kernel(
        "return ref_kernel(data).mul_(first.setdefault(0, len(y)) == len(y))", "first = {}"
    ),
}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("reports"))
    site.set_in_judge(**MOVES)
    site.add(**FILES)
    return site, site.evaluate(device=device), site.last.stderr


def test_the_range_of_wrong_indices_is_given_on_each_axis(evaluated):
    result = evaluated[1]["bad_edge"]
    assert_verdict(result, "wrong_answer", "They lie in [0:6, 4:6] of shape (6, 6), and none looks unwritten")
    assert result["failure"]["mismatch"]["ranges"] == [[0, 6], [4, 6]]
    assert "--save DIR" in evaluated[2]


def test_what_a_first_call_leaves_unwritten_in_its_own_tensor_is_counted(evaluated):
    mismatch = evaluated[1]["unwritten_rows"]["failure"]["mismatch"]
    assert (mismatch["wrong"], mismatch["unwritten"], mismatch["ranges"]) == (12, 12, [[4, 6], [0, 6]])


def test_moved_buffers_are_blamed_only_if_moving_them_back_helps(evaluated):
    assert_verdict(evaluated[1]["keeps_addresses"], "wrong_answer", NEW_PLACE, "case 2")
    assert_verdict(evaluated[1]["goes_wrong_late"], "wrong_answer", "case 2")
    assert NEW_PLACE not in evaluated[1]["goes_wrong_late"]["message"]


def test_a_failure_that_needs_the_case_before_it_is_reproduced_by_its_command(evaluated):
    site, result = evaluated[0], evaluated[1]["sizes_by_the_first_case"]
    assert (result["failure"]["case"], result["failure"]["from_case"]) == (1, 0)
    command = shlex.split(result["message"].partition("To reproduce: harness ")[2])
    again = site.run(*command, "--no-record")
    assert again.returncode == 1 and result["message"].splitlines()[0] in again.stdout
    alone = shlex.split(shlex.join(command).replace(" --from-case 0", ""))
    assert site.run(*alone, "--no-record").returncode == 0


def test_an_accepted_run_says_how_much_of_the_tolerance_it_used(evaluated):
    _, results, shown = evaluated
    assert results["honest"]["tolerance_used"] == 0 and results["bad_edge"]["tolerance_used"] is None
    assert 0.45 < results["rough"]["tolerance_used"] < 0.51  # 5e-5, where 1e-4 is allowed near 0
    assert f"used {results['rough']['tolerance_used']:.0%} of the tolerance" in shown


def test_a_hidden_tests_input_is_saved_only_if_it_is_asked_for_by_number(site):
    site.edit_task(hidden_tests=[{"size": 14}])
    site.add(mine=kernel("return ref_kernel(data).add_(len(y) == 14)"))
    assert_verdict(site.judge(save_to=site.root)["mine"], "wrong_answer", "a hidden test")
    assert not list(site.root.glob("*.pt"))
    site.judge(save_to=site.root, case=3)
    assert list(site.root.glob("*.pt"))


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--from-case=0"], "give --case too"),
        (["--from-case=2", "--case=1"], "give --case too"),
        (["--save=tasks/grayscale/task.yml"], "give a folder"),
        (["--save=kept", "--ray=local"], "drop --ray"),
    ],
)
def test_a_wrong_use_of_the_flags_is_refused(site, flags, says):
    site.add(mine=HONEST)
    run = site.run("eval", *flags)
    assert run.returncode == 2 and says in run.stderr


OVERRUNS = """
    from cuda.bindings import driver
    scratch, own = torch.empty_like(x), torch.empty_like(y)
    del scratch
    if len(y) == {size}:
        driver.cuMemsetD8Async(own.data_ptr() + own.nbytes, 0, {nbytes}, 0)
    return ref_kernel((x, own))
"""


@pytest.mark.gpu
def test_a_write_past_a_tensor_of_the_kernels_own_is_rejected(site):
    site.edit_task(benchmarks=[{"size": 300}])
    sizes = {"by_one_element": (6, 4), "far": (130, 55_000), "in_a_benchmark": (300, 4), "within": (130, 0)}
    site.add(**{name: kernel(OVERRUNS.format(size=size, nbytes=n)) for name, (size, n) in sizes.items()})
    results = site.judge(device="cuda:0")
    assert_verdict(results.pop("within"), "accepted")
    for name, result in results.items():
        assert_verdict(result, "rejected", f"past the end of a tensor of {4 * sizes[name][0] ** 2:,} bytes")
