"""One judge serves several small tasks in turn, but only while none can affect the next."""

import functools
import os
import weakref
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from harness import api
from tests.support import warm_evaluator
from tests.task.problems import GATE, RETURNS, workload, write_problem


@pytest.fixture
def judge_of(device, tmp_path):
    """Checks a function that multiplies by `factor`, and gives the PID of the judge that did so."""
    note = str(tmp_path / "pid")

    def bench(factor, meddle=lambda: None):
        def reference(x):
            meddle()
            Path(note).write_text(str(os.getpid()))
            return x * factor

        runs = warm_evaluator(device).bench(
            lambda x: factor * x, reference=reference, inputs=lambda: torch.randn(99), mode="test"
        )
        assert [run.verdict for run in runs] == ["accepted"]
        return int(Path(note).read_text())

    return bench


def test_calls_of_bench_share_a_judge_until_the_callers_environment_changes(judge_of, monkeypatch):
    first = judge_of(2)
    assert judge_of(3) == first
    monkeypatch.setenv("READ_BY_A_REFERENCE", "1")
    assert judge_of(3) != first


@pytest.mark.parametrize(
    "meddle",
    [
        lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True),
        lambda: torch.set_grad_enabled(False),
        lambda: setattr(torch.nn.functional, "gelu", torch.relu),
        lambda: setattr(torch.Tensor, "tanh", torch.relu),
        lambda: torch.set_flush_denormal(True),
        lambda: os.environ.setdefault("SET_BY_A_REFERENCE", "1"),
    ],
)
def test_a_reference_that_leaves_something_behind_keeps_its_judge_to_itself(judge_of, meddle):
    assert judge_of(2, meddle) != judge_of(3)


def test_a_fault_that_an_earlier_task_caused_is_not_blamed_on_this_one(judge_of):
    def meddle(defined=[]):  # noqa: B006
        if not defined:
            defined.append(torch.library.define("shared::op", "(Tensor x) -> Tensor"))

    assert judge_of(2, meddle) != judge_of(3, meddle)


def test_a_tasks_tensors_are_freed_before_the_next_task(device):
    kept = []

    def keeps(x):
        kept.append(x + 1)
        torch.last_kept = [weakref.ref(kept[-1])]
        return 2 * x

    def looks(x):
        return x * (2 if torch.last_kept[0]() is None else 5)

    bench = functools.partial(warm_evaluator(device).bench, lambda x: 2 * x, inputs=lambda: torch.randn(99))
    assert [bench(reference=each, mode="test")[0].verdict for each in (keeps, looks)] == ["accepted"] * 2


def test_problems_in_one_judge_each_get_their_own_reference_and_stored_inputs(site, device):
    stored = workload(25)
    stored["inputs"]["gate_weight"] = {"type": "safetensors", "path": "w.safetensors", "tensor_key": "w"}
    for weight in (1, 3):
        noting = f"\nimport os\nopen({str(site.root / 'pids')!r}, 'a').write(f'{{os.getpid()}} ')\n"
        reference = RETURNS.replace("* scale", f"* scale + {weight}") + noting
        problem = write_problem(site.root / f"problem{weight}", GATE | {"reference": reference}, [stored])
        save_file({"w": torch.full((16, 32), float(weight))}, problem / "w.safetensors")
        knows = f"def run(x, *_):\n    y = {2 * weight} * x.sum(1, True).expand(-1, 16) + {weight}\n"
        knows += "    return y, y.sum(1, True)\n"
        run = warm_evaluator(device).evaluate(source=knows, task=problem, mode="test", record=False)
        assert run.verdict == api.Verdict.ACCEPTED, run.message
    first, second = (site.root / "pids").read_text().split()
    assert first == second
