"""The bfloat16 tasks: linear, attention and add_rmsnorm."""

import shutil

import pytest
import torch
import yaml
from torch.nn import functional

from harness.judge.checking.rounding import expect_by_rounding
from harness.task.task import Case
from reference.add_rmsnorm import add_rmsnorm, to_bfloat16
from reference.attention import attention
from reference.linear import linear
from tests.shipped.test_tasks import problem, worked_example
from tests.support import REPOSITORY, assert_verdict


def assert_within_steps(got, exact, steps):
    """Of bfloat16, at the largest element's size."""
    exact = torch.tensor(exact, dtype=torch.float64)
    torch.testing.assert_close(got.double(), exact, rtol=0, atol=steps * 2**-7 * exact.abs().max())


@pytest.mark.parametrize(
    "args", [{"m": 1, "n": 8, "k": 8}, {"m": 5, "n": 24, "k": 200}, {"m": 3, "n": 72, "k": 16, "scale": 30}]
)
def test_linears_reference_agrees_with_its_model(args):
    with problem("linear") as task:
        data = task.draw(Case(0, "test", args), 1)
        exact = linear(*(part.tolist() for part in data[:3]))
        assert_within_steps(task.expected(data), exact, 1.5)
        # Only a wider type tells the tanh approximation from the exact GELU.
        assert_within_steps(task.expected(tuple(part.double() for part in data)), exact, 1e-9)


@pytest.mark.parametrize("scores", ["normal", "large", "negative"])
@pytest.mark.parametrize("length", [1, 19])
def test_attentions_reference_agrees_with_its_model(length, scores):
    with problem("attention") as task:
        task.module.MOST_SCORES = 4 * length**2  # so that the six heads take two calls
        data = task.draw(Case(0, "test", {"batch": 2, "heads": 3, "length": length, "scores": scores}), 1)
        heads = zip(*(part.flatten(0, 1).tolist() for part in data[:3]), strict=True)
        assert_within_steps(task.expected(data).flatten(0, 1), [attention(*head) for head in heads], 1)


@pytest.mark.parametrize("scale", [1, 5e-4, 1e-7, 300])
@pytest.mark.parametrize("width", [1, 259])
def test_add_rmsnorms_reference_agrees_with_its_model(width, scale):
    with problem("add_rmsnorm") as task:
        data = task.draw(Case(0, "test", {"rows": 3, "width": width, "scale": scale}), 1)
        residual, y = add_rmsnorm(*(part.tolist() for part in data[:3]))
        assert_within_steps(task.expected(data), y, 0.51)
        assert data[1].tolist() == residual


def test_the_models_rounding_breaks_ties_to_even():
    assert [to_bfloat16(value) for value in (0, 257, 259, -257.5)] == [0, 256, 260, -258]


def test_each_statements_example_is_what_the_model_gives():
    def rounded(rows):
        return [[round(value, 3) for value in row] for row in rows]

    given = worked_example("linear")
    assert rounded(linear(given.x, given.weight, given.bias)) == given.y
    given = worked_example("attention")
    assert rounded(attention(given.q, given.k, given.v)) == given.out
    given = worked_example("add_rmsnorm")
    residual, y = add_rmsnorm(given.x, given.residual, given.weight)
    assert (residual, rounded(y)) == (given.new_residual, given.y)


def tanh_gelu(z, tanh=torch.tanh):
    return z / 2 * (1 + tanh(0.7978845608 * (z + 0.044715 * z**3)))


def gelu_by_exponentials(z):
    return tanh_gelu(z, lambda u: ((2 * u).exp() - 1) / ((2 * u).exp() + 1))


def linear_kernel(x, weight, bias, gelu=tanh_gelu, has_bias=True, has_tail=True, sum_type=torch.float32):
    sums = torch.zeros(len(x), len(weight), dtype=sum_type)
    for start in range(0, x.shape[1] if has_tail else x.shape[1] // 16 * 16, 4):
        sums += x[:, start : start + 4] @ weight[:, start : start + 4].T
    return gelu(sums.float() + bias * has_bias)


def attention_kernel(q, k, v, ahead=0, scale=128**-0.5, shift=lambda largest: largest, rounds_scores=False):
    scores = q @ k.mT * scale
    scores = scores.bfloat16().float() if rounds_scores else scores
    scores = scores.masked_fill(torch.ones_like(scores).triu(1 + ahead).bool(), -torch.inf)
    weights = (scores - shift(scores.amax(-1, keepdim=True))).exp()
    return weights.bfloat16().float() @ v / weights.sum(-1, keepdim=True)


def norm_kernel(x, residual, weight, rounds=True, factor=lambda mean: (mean + 1e-6).rsqrt()):
    r = (x + residual).bfloat16().float() if rounds else x + residual
    return r * factor(r.square().mean(1, keepdim=True)) * weight


KERNELS = {"linear": linear_kernel, "attention": attention_kernel, "add_rmsnorm": norm_kernel}
HONEST = {
    "linear/float32 throughout": {},
    "linear/the exact GELU": {"gelu": functional.gelu},
    "attention/bfloat16 probabilities": {},
    "add_rmsnorm/the rounded sum": {},
    "add_rmsnorm/the unrounded sum": {"rounds": False},
}
MISTAKES = {
    "linear/no bias": {"has_bias": False},
    "linear/no ragged tail": {"has_tail": False},
    "linear/ReLU": {"gelu": torch.relu},
    "linear/a tanh that overflows": {"gelu": gelu_by_exponentials},
    "linear/sums in bfloat16": {"sum_type": torch.bfloat16},
    "attention/sees the next key": {"ahead": 1},
    "attention/no scale": {"scale": 1},
    "attention/no running maximum": {"shift": torch.zeros_like},
    "attention/a maximum that starts at 0": {"shift": torch.relu},
    "attention/scores in bfloat16": {"rounds_scores": True},
    "add_rmsnorm/no epsilon": {"factor": torch.rsqrt},
    "add_rmsnorm/another epsilon": {"factor": lambda mean: (mean + 1e-5).rsqrt()},
    "add_rmsnorm/epsilon outside the root": {"factor": lambda mean: 1 / (mean.sqrt() + 1e-6)},
    "add_rmsnorm/another row's mean": {"factor": lambda mean: (mean.roll(1) + 1e-6).rsqrt()},
}


@pytest.mark.parametrize("name", HONEST | MISTAKES)
def test_the_tolerance_passes_honest_rounding_and_fails_typical_mistakes(name):
    task_name, passed = name.partition("/")[0], []
    with problem(task_name) as task:
        for case in task.task.cases("cpu"):
            data = task.draw(case, 12345)
            got = KERNELS[task_name](*(part.float() for part in data[:3]), **(HONEST | MISTAKES)[name])
            expectation = expect_by_rounding(task, case.number, "output", task.expected(data))
            passed.append(expectation.share_if_right(got.bfloat16()) is not None)
    assert all(passed) == (name in HONEST)


def copy_task(site, task, tests):
    folder = shutil.copytree(REPOSITORY / "tasks" / task, site.root / "tasks" / task)
    keys = yaml.safe_load((folder / "task.yml").read_bytes())
    keys["cpu"]["tests"] = tests
    (folder / "task.yml").write_text(yaml.safe_dump(keys))


def test_add_rmsnorms_residual_is_checked_though_it_is_not_returned(site):
    copy_task(site, "add_rmsnorm", [{"rows": 3, "width": 40}])
    forgetful = """
        from reference import ref_kernel

        def custom_kernel(data):
            x, residual, weight, y = data
            return ref_kernel((x, residual.clone(), weight, y))
    """
    site.add("add_rmsnorm", forgetful=forgetful)
    results = site.judge("submissions/add_rmsnorm", mode="test")
    assert_verdict(results["forgetful"], "wrong_answer", "data[1]")


# What Triton's interpreter needs in place of each.
WITHOUT_A_GPU = {
    "# harness: requires": "# requires",
    "torch.cuda.get_device_properties(x.device).multi_processor_count": "3",
    'tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [u], tl.float32, True, 1)': (
        "2 * tl.sigmoid(2 * u) - 1"
    ),
}
# They reach each setting, a last band or group that is not full, and several tiles for one program.
TUNED_CASES = {
    "linear": [{"m": 13, "n": 72, "k": 264}, {"m": 131, "n": 136, "k": 200}, {"m": 2181, "n": 264, "k": 72}],
    "attention": [{"batch": 2, "heads": 3, "length": 70, "scores": "negative"}],
}


@pytest.mark.parametrize("task", TUNED_CASES)
def test_a_tuned_rung_that_needs_tma_is_right_in_the_interpreter(site, task):
    copy_task(site, task, TUNED_CASES[task])
    source = (REPOSITORY / "submissions" / task / "triton_tuned.py").read_text()
    for old, new in WITHOUT_A_GPU.items():
        source = source.replace(old, new)
    if task == "attention":
        source += "GROUP = dict.fromkeys(GROUP, 4)\n"
    site.add(task, tuned=source)
    assert_verdict(site.judge(f"submissions/{task}", mode="test")["tuned"], "accepted")
