"""A format can be added from outside, through `Format` and the one list."""

import json

from tests.support import HONEST, assert_verdict

ADDS_IT = "import harness.formats, tests.task.toy_format as toy; harness.formats.FORMATS.append(toy.Toy)"


def test_a_toy_format_is_found_shown_checked_and_ranked_against_its_own_baseline(site):
    site.write("double.toy", "x * 2")
    site.write("right.py", "def answer(x): return x * TWO")
    site.write("wrong.py", "def answer(x): return x + TWO")
    site.write("ours.py", HONEST)
    assert "no task `double.toy`" in site.run("eval", "right.py", "--task=double.toy").stderr

    results = site.evaluate("right.py", "wrong.py", "ours.py", "--task=double.toy", prelude=ADDS_IT)
    assert_verdict(results["right"], "accepted")
    assert_verdict(results["wrong"], "wrong_answer", "--task double.toy", "size=3")
    assert_verdict(results["ours"], "build_error", "defines no answer")
    baseline = json.loads(site.last.stdout)["baseline"]
    assert (baseline["submission"], baseline["cases"][0]["args"]) == ("itself", {"size": 64})
    assert results["right"]["score_us"] > 0 < baseline["score_us"]

    shown = site.run("task", "show", "double.toy", "--device=cpu", prelude=ADDS_IT).stdout
    assert "Define answer(x) to give x * 2." in shown
