"""`tolerance`: auto, rules for an output or a case, and elements that may miss."""

import math
import random
import sys

import pytest
import torch
import yaml

from harness.core.errors import Failure, UsageError
from harness.core.model import Mode
from harness.formats import load_task
from harness.judge.checking.values import Expectation
from harness.task.briefs import brief_of
from harness.task.tolerance import Tolerance
from tests.judge.in_process import judged, task_code
from tests.judge.todays_kernels import EXAMPLES
from tests.support import assert_verdict

SEEDS = 50


@pytest.mark.parametrize("name", EXAMPLES)
def test_auto_passes_the_library_and_honest_triton_under_fifty_seeds(site, device, name):
    if name == "fp8_gemm" and device != "cpu" and torch.cuda.get_device_capability() < (8, 9):
        pytest.skip("needs fp8 tensor cores")
    example, tests = EXAMPLES[name], [{"trial": number} for number in range(SEEDS // 2)]  # two calls each
    site.write("t/task.yml", yaml.safe_dump({"tests": tests, "benchmarks": [{}], "tolerance": "auto"}))
    site.write("t/reference.py", "import torch\n" + example.reference)
    files = site.write("library.py", example.library), site.write("honest.py", example.triton)
    for result in site.judge(*files, task="t", device=device, mode=Mode.TEST).values():
        assert_verdict(result, "accepted", "passed 25 cases")
        assert result["tolerance_used"] < 0.8


def summed_in_bfloat16(terms):
    total = torch.zeros((), dtype=torch.bfloat16)
    for term in terms:
        total = (total.float() + term).bfloat16()
    return total


def product_in_bfloat16(a, b, block):
    pairs = zip(a.float().split(block, -1), b.float().split(block, -1), strict=True)
    return summed_in_bfloat16(left @ right.mT for left, right in pairs)


def norm_by(data, mean_square):
    return (data[0].float() * torch.rsqrt(mean_square + 1e-6) * data[1]).bfloat16()


def attention_in_bfloat16(data):
    q, k, v = (each.float() for each in data)
    shares = (q @ k.mT / 8).masked_fill(~torch.ones(128, 128).tril().bool(), -1e30).softmax(-1)
    return product_in_bfloat16(shares, v.mT, 1)


def reference(*arguments):
    return sys.modules["reference"].ref_kernel(*arguments)


def without_last_term(data):
    return reference([each[..., :-1] for each in data])


WRONG = {
    ("gemm", "a dropped term"): without_last_term,
    ("gemm", "sums in bfloat16"): lambda data: product_in_bfloat16(*data, 32),
    ("fp8_gemm", "a dropped term"): without_last_term,
    ("fp8_gemm", "sums in bfloat16"): lambda data: product_in_bfloat16(*data, 32) * 0.3,
    ("attention", "a key too many"): lambda data: reference(data, 1),
    ("attention", "a key too few"): lambda data: reference(data, -1),
    ("attention", "one row's mask"): lambda data: torch.where(
        torch.arange(128)[:, None] == 1, reference(data, 1), reference(data)
    ),
    ("attention", "a dropped term"): lambda data: reference(
        (data[0] * (torch.arange(64) < 63), data[1], data[2])
    ),
    ("attention", "sums in bfloat16"): attention_in_bfloat16,
    ("norm", "a dropped block"): lambda data: norm_by(
        data, data[0][:, 32:].float().square().sum(-1, True) / 1024
    ),
    ("norm", "sums in bfloat16"): lambda data: norm_by(
        data, summed_in_bfloat16(data[0].float().square().split(1, -1)).float() / 1024
    ),
}


@pytest.mark.parametrize(("name", "mistake"), WRONG)
def test_auto_fails_a_mistake_under_each_of_fifty_seeds(tmp_path, name, mistake):
    with task_code(tmp_path, EXAMPLES[name].reference, tolerance="auto") as code:
        assert [seed for seed in range(SEEDS) if not judged(code, WRONG[name, mistake], seed=seed)[0]] == []


def test_auto_says_when_only_the_rms_is_too_large(tmp_path):
    with task_code(tmp_path, EXAMPLES["norm"].reference, tolerance="auto") as code:
        objection, _ = judged(code, lambda data: (reference(data).float() * 1.008).bfloat16())
    assert "RMS error" in objection.text and "narrow type" in objection.text


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
@pytest.mark.parametrize("rows", [1, 3, 200])
def test_auto_passes_another_order_of_sums_at_any_size_and_scale(tmp_path, dtype, rows):
    source = f"""
        def generate_input(seed): return (torch.randn({rows}, 512) * 4.0 ** (seed % 4)).to(torch.{dtype})
        def ref_kernel(x): return x.sum(-1)
    """

    def one_by_one(x):
        wide = x.float() if x.itemsize < 4 else x
        return torch.from_numpy(wide.numpy().cumsum(-1)[:, -1].copy()).to(x.dtype)

    with task_code(tmp_path, source, tolerance="auto") as code:
        assert judged(code, one_by_one, calls=200)[0] is None
        assert judged(code, lambda x: x[:, 1:].sum(-1), calls=20)[0]


@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e30])
def test_auto_holds_at_any_magnitude_and_beside_an_infinity(tmp_path, scale):
    source = f"""
        def generate_input(seed): return torch.randn(500) * {scale}
        def ref_kernel(x): return torch.cat([x * 3, torch.tensor([-torch.inf])])
    """
    with task_code(tmp_path, source, tolerance="auto") as code:
        assert judged(code, lambda x: reference(x) * (1 + 2e-7))[0] is None
        for spoilt in (lambda y: y * 1.00002, lambda y: y.nan_to_num(), lambda y: y.where(y < 0, torch.nan)):
            assert judged(code, lambda x, spoilt=spoilt: spoilt(reference(x)))[0]


def test_auto_refuses_tf32_in_a_float32_task_and_follows_a_noisy_reference(tmp_path):
    product = "def generate_input(seed): return torch.randn(64, 256)\ndef ref_kernel(x): return {}"

    def in_tf32(x):  # float16 has as many bits
        return x.half().float() @ x.half().float().T

    with task_code(tmp_path / "a", product.format("x @ x.T"), tolerance="auto") as code:
        assert judged(code, in_tf32)[0]
    noisy = product.format("x.bfloat16().float() @ x.bfloat16().float().T")
    noisy += "\ndef precise_kernel(x): return x.double() @ x.double().T"
    with task_code(tmp_path / "b", noisy, tolerance="auto") as code:
        assert judged(code, in_tf32, calls=20)[0] is None


def test_auto_measures_through_the_references_own_casts_and_covers_buffers(tmp_path):
    source = """
        def generate_input(seed): return torch.randn(64, 64).bfloat16(), torch.zeros(64, 64).bfloat16()
        def ref_kernel(data):
            for _ in range(64):
                data[1].copy_((data[1].float() + data[0].float()).to(dtype=torch.bfloat16))
            return data[0].clone()
    """

    def exact(data, times=64):
        data[1].copy_(data[0] * times)
        return data[0]

    with task_code(tmp_path, source, tolerance="auto", in_place=[1]) as code:
        assert judged(code, exact, calls=10)[0] is None
        assert "data[1]" in judged(code, lambda data: exact(data, 32))[0].text


def test_auto_names_the_remedy_for_a_reference_that_cannot_be_widened(tmp_path):
    source = """
        def generate_input(seed): return torch.randn(64).bfloat16()
        def ref_kernel(x): return (x.view(torch.int16) & 0x7FFF).view(torch.bfloat16)
    """
    with (
        task_code(tmp_path, source, tolerance="auto") as code,
        pytest.raises(Failure, match="Define precise_kernel"),
    ):
        judged(code, torch.abs)


def test_a_routers_close_calls_do_not_loosen_auto(tmp_path):
    source = """
        def generate_input(seed):
            return tuple(torch.randn(*shape).bfloat16() for shape in ((256, 64), (32, 64), (32, 64)))
        def ref_kernel(data):
            x, router, experts = data
            scores, chosen = (x @ router.T / 8).topk(2)
            return (scores.softmax(-1)[..., None] * experts[chosen]).sum(1) * (x > 0.3 * x[:, :1])
    """
    with task_code(tmp_path, source, tolerance="auto") as code:
        assert judged(code, reference)[0] is None
        assert judged(code, lambda data: reference(data) * 0.95)[0]
        assert judged(code, lambda data: reference(data).index_fill(0, torch.tensor([255]), 0))[0]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "masking", ["masked_fill(m, -1e9)", "masked_fill(m, torch.finfo(x.dtype).min)", "add(-1e4 * m)"]
)
def test_a_masks_fill_value_does_not_loosen_auto(tmp_path, dtype, masking):
    source = f"""
        def generate_input(seed): return torch.randn(64, 64).to(torch.{dtype}), torch.rand(64, 64) < 0.6
        def ref_kernel(data):
            x, m = data
            return (x / 0.7).{masking}.to(x.dtype)
    """
    with task_code(tmp_path, source, tolerance="auto") as code:
        assert judged(code, lambda data: reference((data[0] * (1 + 1e-7), data[1])), calls=10)[0] is None
        assert judged(code, lambda data: reference((data[0] * 0.95, data[1])))[0]
        assert judged(code, lambda data: reference(data).clamp(min=-5000))[0]


def test_auto_lets_a_few_quantised_integers_round_the_other_way(tmp_path):
    source = """
        def generate_input(seed): return torch.randn(256, 1024).bfloat16()
        def ref_kernel(x): return (x.float() / (x.float().abs().amax(1, True) / 127)).round().to(torch.int8)
    """

    def by_reciprocal(x):
        return x.float() * (1 / (x.float().abs().amax(1, True) / 127))

    with task_code(tmp_path, source, tolerance="auto") as code:
        objection, checker = judged(code, lambda x: by_reciprocal(x).round().to(torch.int8))
        assert objection is None and checker.tolerance_used > 0
        assert judged(code, lambda x: by_reciprocal(x).to(torch.int8))[0]


def test_a_float32_output_of_narrow_inputs_is_held_to_their_precision(tmp_path):
    source = EXAMPLES["gemm"].reference.replace("data[0] @ data[1].T", "data[0].float() @ data[1].float().T")
    with task_code(tmp_path, source, tolerance="auto") as code:
        assert judged(code, lambda data: (data[0] @ data[1].T).float(), calls=10)[0] is None
        assert judged(code, lambda data: product_in_bfloat16(*data, 32).float())[0]


def test_auto_refuses_a_reference_that_is_mostly_rounding_error(tmp_path):
    source = """
        def generate_input(seed): return torch.randn(999).bfloat16()
        def ref_kernel(x): return x + 200 - 200
    """
    with (
        task_code(tmp_path, source, tolerance="auto") as code,
        pytest.raises(Failure, match="would pass anything"),
    ):
        judged(code, reference)


TWO_OUTPUTS = """
    def generate_input(seed): return torch.randn(1000)
    def ref_kernel(x): return {"a": x * 2, "b": (x * 3, x * 4)}
"""


def test_the_last_rule_that_fits_an_output_holds(tmp_path):
    def off_by(a, b0, b1):
        return lambda x: {"a": x * 2 + a, "b": (x * 3 + b0, x * 4 + b1)}

    rules = [Tolerance(atol=0.1, output="b"), Tolerance(atol=0.01, output="output['b'][1]")]
    with task_code(tmp_path, TWO_OUTPUTS, tolerance=rules) as code:
        assert judged(code, off_by(0, 0.05, 0.005))[0] is None
        assert "output['b'][1]" in judged(code, off_by(0, 0.05, 0.05))[0].text
        assert "output['a']" in judged(code, off_by(1e-4, 0, 0))[0].text


def test_a_rule_for_no_output_is_the_tasks_fault(tmp_path):
    with (
        task_code(tmp_path, TWO_OUTPUTS, tolerance=Tolerance(atol=1, output="c")) as code,
        pytest.raises(Failure, match=r"a rule for output\['c'\]; expected one of output\['a'\]"),
    ):
        judged(code, reference)


def test_a_case_has_its_own_tolerance_and_a_hidden_one_keeps_it_secret(site):
    site.edit_task(
        hidden_tests=[{"size": 77}],
        tolerance=[{"atol": 1e-5}, {"atol": 0.01, "case": {"size": 6}}, {"atol": 0.5, "case": {"size": 77}}],
    )
    site.add(off="from reference import ref_kernel\ndef custom_kernel(data): return ref_kernel(data) + 0.001")
    result = site.judge("submissions/grayscale/off.py")["off"]
    assert_verdict(result, "wrong_answer", "size=130")
    task = load_task(site.task)
    assert "77" not in repr((task.public().spec.tolerance, brief_of(task).tolerance_in_words))
    assert brief_of(task).tolerance_in_words[1].startswith("where size=6, each element may be off by 0.01")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32, torch.int8])
def test_a_share_of_elements_may_miss_up_to_the_cap(dtype):
    rng = random.Random(0)
    for _ in range(100):
        size, percent, cap = rng.choice([1, 100, 333]), rng.randrange(60), rng.choice([None, 4.0, 20.0])
        wrong, error = rng.randrange(size + 1), rng.choice([1, 3, 10])
        expected = torch.full((size,), 5).to(dtype)
        got = expected.clone()
        got[rng.sample(range(size), wrong)] += error
        rule = Tolerance(atol=2, may_miss=percent / 100, cap=cap, integers=True)
        passes = not wrong or error <= 2 or (100 * wrong <= percent * size and error <= (cap or math.inf))
        assert (Expectation("output", expected, rule).mismatch(got) is None) == passes


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_what_is_not_finite_is_never_among_the_misses(value):
    expectation = Expectation("output", torch.tensor([1.0] * 99 + [-math.inf]), Tolerance(may_miss=0.5))
    got = expectation.expected.clone()
    assert expectation.mismatch(got) is None
    got[0] = value
    assert "Up to 50 may be wrong, if none is NaN or infinite" in expectation.mismatch(got).text


def test_integers_are_exact_unless_the_rule_says_otherwise():
    expected, got = torch.tensor([127], dtype=torch.int8), torch.tensor([-128], dtype=torch.int8)
    assert Expectation("output", expected, Tolerance(atol=1)).mismatch(expected - 1)
    assert not Expectation("output", expected, Tolerance(atol=1, integers=True)).mismatch(expected - 1)
    assert Expectation("output", expected, Tolerance(atol=1, integers=True)).mismatch(got)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("automatic", "expected auto, {rtol"),
        ({"atol": 1, "may_miss": 0.01}, "needs a `cap`"),
        ({"auto": True, "atol": 1}, "takes no numbers"),
        ([{"atol": 1, "case": {"sise": 6}}], "no case has the arguments"),
        ([{"atoll": 1}], "unknown field `atoll`"),
        ([], "a list of such rules"),
    ],
)
def test_a_bad_tolerance_is_named(site, written, said):
    site.edit_task(tolerance=written)
    with pytest.raises(UsageError) as error:
        load_task(site.task)
    assert "`tolerance" in str(error.value) and said in str(error.value)


@pytest.mark.parametrize("may_miss", [0, 0.5])
def test_an_error_just_over_the_cap_fails_though_float32_rounds_the_cap_up_to_it(may_miss):
    expectation = Expectation("y", torch.zeros(4), Tolerance(atol=1, cap=0.1, may_miss=may_miss))
    assert expectation.share_if_right(torch.full((4,), 0.1)) is None
    assert expectation.share_if_right(torch.full((4,), 0.09)) is not None
