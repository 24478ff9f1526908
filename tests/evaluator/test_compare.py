"""`harness compare` and `harness history`."""

import json
import random

import pytest

from harness import api
from harness.formats import load_submission
from harness.workspace.folder import Workspace
from harness.workspace.names import resolve_names
from harness.workspace.store import Store
from tests.support import HONEST, kernel, make_run, paired_ratio

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def readings(rng, true_us, count=20):
    """With a timer's ticks, noise, and now and then an outlier."""
    noisy = (true_us + rng.gauss(0, 0.15) + 5 * (rng.random() < 0.05) for _ in range(count))
    return [0.032 * round(value / 0.032) for value in noisy]


@pytest.mark.parametrize(
    ("baseline_us", "other_us", "allowed"),
    [
        (85, 85, {"same", "cannot tell"}),
        (85, 85.85, {"slower"}),
        (85.85, 85, {"faster"}),
        (1360, 1362, {"same"}),
        (5, 5.1, {"cannot tell"}),
    ],
)
def test_a_finding_is_right_in_19_of_20(baseline_us, other_us, allowed):
    rng = random.Random(1)
    ratios = [paired_ratio(readings(rng, baseline_us), readings(rng, other_us)) for _ in range(200)]
    assert sum(ratio.finding in allowed for ratio in ratios) >= 190
    assert sum(r.ratio_low <= other_us / baseline_us <= r.ratio_high for r in ratios) >= 185


def test_drift_that_both_sides_share_cancels():
    drift = [100.0 + place for place in range(20)]
    assert paired_ratio(drift, [1.01 * time for time in drift]).finding == "slower"


def test_sides_take_turns_in_random_order_on_the_same_inputs(site, device, tmp_path):
    noting = "print('call', time.monotonic(), x.flatten()[0].item())\nreturn ref_kernel(data)"
    # So that a few slow calls on a busy machine fall outside the interval.
    site.set_in_judge(FEWEST_SAMPLES=20)
    site.add(quick=kernel(noting), slow=kernel(f"time.sleep(0.04)\n{noting}"))
    compared = site.run(
        *("compare", "quick", "submissions/grayscale/slow.py", "grayscale/quick"),
        *("--device", device, "--json", "--diff"),
        env={"XDG_CACHE_HOME": str(tmp_path)},
    )
    slow, itself = json.loads(compared.stdout)["comparisons"]
    assert [case["finding"] for case in slow["cases"]] == ["slower"] and not slow["stored"]
    assert itself["cases"][0]["ratio"] < slow["cases"][0]["ratio"]
    assert "+    time.sleep(0.04)" in compared.stderr and "have the same source" in compared.stderr
    assert not site.records()

    logs = [[line.split()[1:] for line in log.read_text().splitlines()] for log in tmp_path.rglob("log.txt")]
    rounds = list(zip(*logs, strict=True))
    assert len(logs) == 3 and all(len({value for _, value in calls}) == 1 for calls in rounds)
    assert len({calls[0][1] for calls in rounds}) == len(rounds)
    assert len({calls.index(min(calls, key=lambda call: float(call[0]))) for calls in rounds}) > 1


@pytest.mark.parametrize("when", ["True", "len(y) % 4"], ids=["always", "only_on_a_tests_ragged_size"])
def test_a_wrong_side_ends_the_comparison_with_its_verdict(site, device, when):
    site.add(right=HONEST, wrong=kernel(f"return y.zero_() if {when} else ref_kernel(data)"))
    compared = site.run("compare", "right", "wrong", "--device", device)
    assert compared.returncode == 1 and not compared.stdout
    assert "wrong_answer: submissions/grayscale/wrong.py" in compared.stderr


@pytest.fixture
def versioned(site):
    """mine has three versions: 100 µs, a wrong one, and 90 µs."""
    workspace, store = Workspace(site.root), Store(site.root, pytest.fail)
    for minute, score_us in enumerate([100.0, None, 90.0]):
        submission = load_submission(
            site.write("submissions/grayscale/mine.py", f"# take {minute}\r\n".encode())
        )
        fields = {"source_hash": submission.source_hash, "task_version": workspace.task("grayscale").version}
        fields |= {} if score_us else {"verdict": api.Verdict.WRONG_ANSWER}
        with store.lock():
            store.add(make_run("mine", score_us, minute, **fields), submission.sources)
    return site


def test_without_a_gpu_stored_versions_are_compared(versioned):
    compared = versioned.run("compare", "mine@1", "mine", env=NO_GPU)
    assert "compares stored runs" in compared.stderr
    assert "0.9000" in compared.stdout and "faster" in compared.stdout

    refused = versioned.run("compare", "mine@1", "mine@2", env=NO_GPU)
    assert refused.returncode == 2 and "no ranked run of mine@2" in refused.stderr


def test_history_lists_each_version_and_gives_it_back(versioned):
    lines = versioned.run("history", "mine").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    rows = [" ".join(line.split()) for line in lines]
    first, second, third = (row for row in rows if row[:1].isdigit())
    assert "accepted 100.00" in first and "wrong_answer" in second
    assert "-10.0% on @1" in third and "The file now is version 3." in rows

    (versioned.root / "submissions/grayscale/mine.py").unlink()
    assert versioned.run("history", "mine@2", "--save", "back.py").returncode == 0
    assert versioned.run("history", "mine@1", "--save", "back.py").returncode == 2
    assert (versioned.root / "back.py").read_bytes() == b"# take 1\r\n"


@pytest.mark.parametrize(
    ("texts", "says"),
    [
        (["mine@4"], "versions 1 to 3"),
        (["mine@0"], "versions 1 to 3"),
        (["mien"], "no file and no submission"),
        (["gone.py"], "does not exist"),
        (["both"], "Give --task with one of: grayscale, other"),
        (["mine", "elsewhere"], "the task that they share"),
    ],
)
def test_a_name_that_is_wrong_or_ambiguous_says_so(versioned, monkeypatch, texts, says):
    monkeypatch.chdir(versioned.root)
    workspace = Workspace(versioned.root)
    workspace.add_task("other")
    versioned.add(both="")
    versioned.add("other", both="", elsewhere="")
    with pytest.raises(api.UsageError, match=says):
        resolve_names(workspace, texts, None, pytest.fail)
    assert resolve_names(workspace, ["both", "mine"], None, pytest.fail)[0].task.name == "grayscale"


def test_fail_if_slower_gates_on_a_slowdown_past_its_margin(site):
    site.edit_task(cpu={"tests": [{"size": 6}], "benchmarks": [{"size": 8}]})
    site.add(
        **{
            name: kernel(f"time.sleep({pause}); return ref_kernel(data)")
            for name, pause in (("old", 0.01), ("new", 0.04))
        }
    )
    gate = ("compare", "old", "new", "--device", "cpu", "--fail-if-slower")
    failed = site.run(*gate, "5")
    assert (
        failed.returncode == 1
        and "more time than old at size=8, which is over the 5% allowed" in failed.stderr
    )
    assert site.run(*gate, "900").returncode == 0
    assert site.run(*gate, "nan").returncode == 2
