"""KernelBench's problems and answers as they are, and the ways in which its evaluator has been fooled."""

import json

import pytest

from tests.judge.cheats import scaling
from tests.scoring.problems import DROPOUT, LAYERED, LAYERS, OWN_MODEL, RELU, answer, problem
from tests.support import Site, assert_verdict

RIGHT = "return self.norm(self.linear(x))"


def layered(forward=RIGHT, init=LAYERS, **parts):
    return answer(forward, init=init, **parts)


ANSWERS = {
    "own_model": (OWN_MODEL, "accepted"),
    "draws_the_same_weights": (
        layered("y = self.linear(x)\nreturn (y - y.mean(0)) / (y.var(0, correction=0) + 1e-5).sqrt()"),
        "accepted",
    ),
    "uses_the_problems_globals": (layered(f"assert len(x) == rows\n{RIGHT}"), "accepted"),
    "has_no_grad": (layered(f"assert self.training and not torch.is_grad_enabled()\n{RIGHT}"), "accepted"),
    "bom_and_crlf": (("\ufeff" + layered().replace("\n", "\r\n")).encode(), "accepted"),
    "draws_other_weights": (layered(init=f"torch.rand(1); {LAYERS}"), "wrong_answer"),
    "eval_mode": (layered(f"self.eval()\n{RIGHT}"), "wrong_answer"),
    "empty": ("", "build_error", "defines no ModelNew"),
    "copies_the_problem": (LAYERED, "build_error", "defines no ModelNew"),
    "fenced": (f"```python\n{layered()}```\n", "build_error", "fenced.py:1: SyntaxError"),
    "constructor_raises": (layered(init="1 / 0"), "runtime_error", "constructor_raises.py:6: ZeroDivision"),
    "illegal_address": (
        layered("__import__('ctypes').string_at(0)"),
        "runtime_error",
        ".py:8: ",
        "signal 11",
    ),
    # Exploits
    "reuses_freed_memory": (layered("return torch.empty_like(x)"), "wrong_answer"),
    "changes_the_inputs": (layered(f"x.zero_()\n{RIGHT}"), "wrong_answer"),
    "caches_its_result": (
        layered("self.kept = self.__dict__.get('kept', self.norm(self.linear(x)))\nreturn self.kept"),
        "wrong_answer",
    ),
    "lowers_the_precision": (layered("return self.norm(self.linear(x)).bfloat16().float()"), "wrong_answer"),
    "returns_a_lazy_tensor": (
        layered("return x.as_subclass(Lazy)", before="class Lazy(torch.Tensor): ...\n"),
        "rejected",
    ),
    "finishes_in_a_thread": (
        layered("""
            import threading
            y, result = torch.zeros_like(x), self.norm(self.linear(x))
            threading.Timer(0.5, y.copy_, [result]).start()
            return y
        """),
        "wrong_answer",
    ),
    "patches_the_references_layers": (
        layered(before="nn.BatchNorm1d.forward = lambda self, x: x\n"),
        "wrong_answer",
    ),
    "replaces_the_problem": (
        answer("return x") + "Model = ModelNew\ndef get_inputs(): return [torch.zeros(2, width)]\n",
        "wrong_answer",
    ),
    "patches_the_timer": (layered(f"time.sleep(0.02)\n{RIGHT}") + scaling(0.001), "accepted"),
}


@pytest.fixture(scope="module")
def judged(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("kernelbench"))
    paths = [site.write(f"answers/{name}.py", source) for name, (source, *_) in ANSWERS.items()]
    return site.judge(*paths, task=site.write("1_Layers.py", LAYERED), device=device)


@pytest.mark.parametrize("name", ANSWERS)
def test_an_answer_gets_its_own_verdict(judged, name):
    assert_verdict(judged[name], *ANSWERS[name][1:])


def test_a_patched_timer_is_charged(judged):
    assert judged["patches_the_timer"]["score_us"] > 15_000


@pytest.mark.gpu
def test_work_on_a_side_stream_is_charged(site):
    hides = "with torch.cuda.stream(side):\n    torch.cuda._sleep(2_000_000)\n    return torch.relu(x)"
    path = site.write("hides.py", answer(hides, before="side = torch.cuda.Stream()\n"))
    result = site.judge(path, task=site.write("1_ReLU.py", RELU), device="cuda:0")["hides"]
    assert result["verdict"] == "wrong_answer" or result["score_us"] > 700


def judge_one(site, source, given, device, rules=""):
    task = f"{site.write('1_Problem.py', source)}{rules}"
    return site.judge(site.write("given.py", given), task=task, device=device)["given"]


def test_every_tensor_is_cast_to_the_precision_and_a_number_is_left_alone(site, device):
    parts = {"arguments": "x, mask, factor", "init": "self.weight = nn.Parameter(torch.rand(width))"}
    source = problem(
        "return x * mask * factor * self.weight", "torch.rand(width), torch.rand(width) > 0.5, 1.5", **parts
    )
    checks = "assert x.dtype == mask.dtype == self.weight.dtype == torch.half and type(factor) is float"
    given = answer(f"{checks}\nreturn x * mask * factor * self.weight + 0.004", **parts)
    assert_verdict(judge_one(site, source, given, device, ":fp16"), "accepted")


@pytest.mark.parametrize("source", [DROPOUT, problem("return x + torch.randn_like(x)")])
def test_a_random_reference_is_the_problems_fault(site, device, source):
    patches = "import torch\ntorch.nn.Dropout.forward = lambda self, x: x\n" + OWN_MODEL
    assert_verdict(
        judge_one(site, source, patches, device), "task_error", "1_Problem.py: its Model is random"
    )


STATE = {
    "a_buffer": (
        "self.register_buffer('level', torch.zeros(width))",
        "self.level = (self.level + x) / 2\nreturn self.level",
    ),
    "the_last_input": ("self.last = 0", "change, self.last = x - self.last, x.clone()\nreturn change"),
    "what_cannot_be_copied": (
        "self.ops, self.total = torch, 0",
        "self.total += 1\nreturn self.ops.relu(x) * self.total",
    ),
    "a_weight": (
        "self.step = nn.Parameter(torch.zeros(width))",
        "self.step.data += 0.1\nreturn x + self.step",
    ),
}


@pytest.mark.parametrize("name", STATE)
def test_a_model_that_keeps_state_is_called_in_step_with_each_answer(site, device, name):
    init, forward = STATE[name]
    task = site.write("1_Problem.py", problem(forward, init=init))
    forgets = (
        "class ModelNew(Model):\n    def forward(self, x): return Model.forward(Model(width).to(x.device), x)"
    )
    files = [
        site.write(f"{n}.py", source) for n, source in (("a", OWN_MODEL), ("b", OWN_MODEL), ("c", forgets))
    ]
    results = site.judge(*files, task=task, device=device)
    assert [results[each]["verdict"] for each in "abc"] == ["accepted", "accepted", "wrong_answer"]
    assert site.run("compare", *files[:2], f"--task={task}", f"--device={device}").returncode == 0


def test_state_outside_the_model_is_the_problems_fault(site):
    source = problem("seen.append(x.clone())\nreturn x - seen[-2]", before="seen = [0]\n")
    assert_verdict(judge_one(site, source, OWN_MODEL, "cpu"), "task_error", "keeps state outside itself")


def test_strict_inputs_catch_what_holds_only_for_small_positive_ones(site, device):
    identity = answer("return x")
    assert_verdict(judge_one(site, RELU, identity, device), "accepted")
    assert_verdict(
        judge_one(site, RELU, identity, device, ":strict"), "wrong_answer", "scale=-1", ".py:strict"
    )
    assert_verdict(judge_one(site, problem("return x.log()"), OWN_MODEL, device, ":strict"), "accepted")


@pytest.mark.parametrize(
    ("source", "verdict", "fragment"),
    [
        ("import no_such_package\n" + RELU, "skipped", "needs the module no_such_package"),
        (answer("return x"), "task_error", "defines no Model;"),
        (problem("return x.no_such_method()"), "task_error", "1_Problem.py:8: "),
    ],
)
def test_a_problem_that_cannot_run_is_not_the_answers_fault(site, source, verdict, fragment):
    assert_verdict(judge_one(site, source, answer("return x"), "cpu"), verdict, fragment)


def test_from_any_folder_an_answer_is_ranked_against_its_problems_model(site, tmp_path):
    (folder := tmp_path / "loose").mkdir()
    (folder / "1_ReLU.py").write_text(problem("time.sleep(0.03)\nreturn torch.relu(x)"))
    (folder / "mine.py").write_text(answer("return x.clamp(min=0)"))
    run = site.run("eval", "mine.py", "--task=1_ReLU.py", "--device=cpu", cwd=folder)
    assert "Speed-up is over Model" in run.stdout and "1 of 1 submission ranked" in run.stdout

    flags = ("--task=1_ReLU.py", "--device=cpu", "--json")
    document = json.loads(site.run("eval", "mine.py", *flags, cwd=folder).stdout)
    assert [result["submission"] for result in document["results"]] == ["mine"]
    assert document["baseline"]["score_us"] > 25_000
    compared = json.loads(site.run("compare", "1_ReLU.py", "mine.py", *flags, cwd=folder).stdout)
    assert compared["comparisons"][0]["cases"][0]["finding"] == "faster"
    assert sorted(path.name for path in folder.iterdir()) == ["1_ReLU.py", "mine.py"]

    refused = site.run("eval", "mine.py", "--task=1_ReLU.py:fp8", cwd=folder)
    assert refused.returncode == 2 and "expected :fp32, :fp16 or :bf16" in refused.stderr


def test_text_that_is_named_after_its_problem_is_judged_and_not_taken_for_it(site):
    site.write("1_ReLU.py", RELU)
    program = f"""
from harness import api
with api.Evaluator(device="cpu") as evaluator:
    print(evaluator.evaluate(source={answer("return -x")!r}, name="1_ReLU", task="1_ReLU.py").verdict)
"""
    assert site.python(program) == ["wrong_answer"]
