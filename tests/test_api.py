"""The examples in docs/api.md, run as a user's program, and mistakes in calling the API."""

import re
from pathlib import Path

import numpy as np
import pytest

from harness import api
from tests.support import HONEST, REPOSITORY, kernel


def examples():
    return re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/api.md").read_text(), re.DOTALL)


def test_the_documented_evaluator_works(site):
    site.write("candidates/good.py", HONEST)
    site.write("candidates/bad.py", kernel("return x[..., 0]"))
    first, *others = site.python(examples()[0], cold=True)
    assert first == "runtime_error test 3"
    assert sorted(others) == ["bad wrong_answer", "good accepted"]


def test_the_documented_functions_work_without_ray(site):
    site.write("candidates/good.py", kernel("time.sleep(0.05)\nreturn ref_kernel(data)"))
    site.write("candidates/bad.py", kernel("return x"))
    site.add(torch_eager=HONEST)
    bad, good, finding, entry = site.python(f"import sys; sys.modules['ray'] = None\n{examples()[1]}")
    assert bad == "bad wrong_answer None" and float(good.removeprefix("good accepted ")) > 20_000
    assert finding.endswith("slower") and entry == "1 good"


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda: api.evaluate(""), "path: expected a path, as str or Path, got an empty one"),
        (lambda: api.evaluate(None), "path: expected a path, as str or Path, got NoneType"),
        (lambda: api.evaluate(["a.py"]), "path: expected a path, as str or Path, got list"),
        (lambda: api.evaluate(HONEST), "give that as source="),
        (lambda: api.evaluate(task=""), "task: expected"),
        (lambda: api.evaluate(workspace=3), "workspace: expected"),
        (lambda: api.evaluate(device=0), "device: expected"),
        (lambda: api.evaluate(mode=None), "mode: expected"),
        (lambda: api.evaluate(case="1"), "case: expected an int, got str '1'"),
        (lambda: api.evaluate(seed=1.5), "seed: expected an int"),
        (lambda: api.evaluate(seed=np.int64(-1)), "--seed: expected 0 to"),
        (lambda: api.evaluate(timeout="9"), "timeout: expected a number"),
        (lambda: api.evaluate(build_timeout=True), "build_timeout: expected a number"),
        (lambda: api.evaluate(record="no"), "record: expected True or False"),
        (lambda: api.evaluate(author=7), "author: expected"),
        (lambda: api.evaluate(ray=True), "ray: expected"),
        (lambda: api.evaluate(listener=print), "listener: expected"),
        (lambda: api.compare("a", 2), "submission: expected"),
        (lambda: api.boards(5), "task: expected"),
        (lambda: api.Evaluator(device=["cuda:0"]), "device: expected"),
        (lambda: api.Evaluator(device="cuda:0", ray="local"), "Ray chooses the card"),
        (lambda: api.Candidate(), "one of source= and path="),
        (lambda: api.Candidate(source="", path="a.py"), "and not both"),
        (lambda: api.Candidate(source=Path("a.py")), "source: expected the file's text"),
        (lambda: api.Candidate(source="", name="../up"), "cannot name a submission"),
    ],
)
def test_a_wrong_argument_is_named(site, monkeypatch, call, says):
    monkeypatch.chdir(site.root)
    with pytest.raises(api.UsageError, match=re.escape(says)):
        call()


def test_a_wrong_list_of_candidates_is_named(site):
    with api.Evaluator(site.root, "cpu") as evaluator:
        for candidates, says in (
            ("a.py", "a list or another iterable"),
            (None, "a list or another iterable"),
            ([3], "a Candidate, a path or a dict"),
            ([{"code": ""}], "unknown key 'code'"),
            ([{"source": "", "task": "absent"}], "there is no task `absent`"),
        ):
            with pytest.raises(api.UsageError, match=says):
                list(evaluator.evaluate_many(candidates))
