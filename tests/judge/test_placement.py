"""A short kernel is timed at several addresses, and a long one at one."""

import itertools
from pathlib import Path

import pytest

from harness.judge.sampling import SAMPLES_AT_ONCE, WARM_UP_CALLS
from tests.judge.test_gpu import with_triton
from tests.support import HONEST, assert_verdict, kernel

ONE_UNRANKED = {"tests": [{"size": 6}], "unranked_benchmarks": [{"size": 64}], "benchmarks": [{"size": 512}]}
KEEPS_ONE_GRAPH = """
    if (key := (x.data_ptr(), y.data_ptr(), len(y))) not in graphs:
        fast(x, y)
        graphs.clear()
        graphs[key] = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graphs[key]):
            fast(x, y)
    graphs[key].replay()
    return y
"""


@pytest.mark.parametrize(("short_us", "stays"), [(1e9, [SAMPLES_AT_ONCE + 1] * 4), (0, [])])
def test_only_a_short_kernel_is_moved_and_its_first_call_there_is_not_counted(site, short_us, stays):
    site.edit_task(cpu=ONE_UNRANKED)
    site.set_in_judge(SHORT_US=short_us, MOST_SAMPLES=20, FEWEST_SAMPLES=20, TIME_CAP_S={"cpu": 60})
    body = "seen.append(x.data_ptr()); print(seen[-1]); time.sleep(0.2 * (seen[-1] != seen[-2]))"
    site.add(mine=kernel(f"{body}\nreturn ref_kernel(data)", "seen = [None]"))
    result = site.judge(case=1)["mine"]
    assert_verdict(result, "accepted")
    addresses = Path(result["message"].rpartition(" is in ")[2]).read_text().split()
    visits = [len(list(calls)) for _, calls in itertools.groupby(addresses[1 + WARM_UP_CALLS :])]
    assert visits[1:] == stays
    assert len(set(addresses[1 + WARM_UP_CALLS :])) == len(visits)
    assert max(site.record("mine")["cases"][0]["samples_us"]) < 200_000


def test_a_kernel_that_keeps_to_its_first_buffer_is_told_that_it_moved(site):
    site.edit_task(cpu=ONE_UNRANKED)
    body = "if y.data_ptr() == first.setdefault(len(y), y.data_ptr()): ref_kernel(data)\nreturn y"
    site.add(mine=kernel(body, "first = {}"))
    site.set_in_judge(SHORT_US=1e9)
    result = site.judge()["mine"]
    assert_verdict(result, "wrong_answer", "at other addresses than the first", "size=64")


def test_a_comparison_with_no_room_to_move_says_so(site):
    site.add(one=HONEST, two=f"{HONEST}# two")
    site.set_in_judge(SHORT_US=1e9)
    site.run_in_judge("from harness.judge import case_runner; case_runner.SLOT_STARTS = [2**21, 2**60]")
    run = site.run("compare", "one", "two", "--device=cpu")
    assert "does not fit the free memory" in run.stdout + run.stderr


@pytest.mark.gpu
def test_capturing_a_graph_again_at_each_address_is_not_charged(site):
    site.edit_task(**ONE_UNRANKED)
    site.add(mine=with_triton(KEEPS_ONE_GRAPH, "graphs = {}"))
    assert_verdict(site.judge(device="cuda:0")["mine"], "accepted")
    assert [case["includes_host_time"] for case in site.record("mine")["cases"]] == [False, False]
