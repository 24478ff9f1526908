"""A declared buffer that the reference writes is checked, whether it is returned or not."""

import random
import sys

import pytest
import torch

from harness.judge.tensors import zeros_like
from harness.task.tolerance import Tolerance
from tests.judge.in_process import judged, task_code
from tests.judge.test_every_tensor import PLAIN
from tests.support import HONEST, assert_verdict

# Each buffer has a role, a part that the reference writes, and a part that it returns.
PARTS = {"all": slice(None), "head": slice(0, 3), "none": slice(0, 0)}
ROLES = """
BUFFERS = {buffers}
def generate_input(seed):
    def made(role, dtype, is_view, **_):
        whole = (torch.rand(12, 4) * 50 + 1).to(getattr(torch, dtype))
        whole = whole.zero_() if role == "out_buffers" else whole
        return whole[1::2].T[1:].T if is_view else whole[:6].clone()
    return [torch.rand(()) * 20 + 60, *(made(**each) for each in BUFFERS)]
def run(data, skipped=None):
    results = [data[0] * 2]
    for place, each in enumerate(BUFFERS, 1):
        buffer = data[place].clone() if place == skipped else data[place]
        buffer[each["writes"]] = data[0].to(buffer.dtype)
        results += [buffer[each["returns"]]] * (each["returns"] != slice(0, 0))
    return results
ref_kernel = run
"""
RULES = {
    "tolerance": "",
    "error_bound": "def error_bound(data): return [t * 0 + 0.1 for t in run([t.clone() for t in data])]",
    "checker": "def check_implementation(data, got): return all(map(torch.equal, got, run(data))), 'differs'",
}


def random_buffer(rng):
    role, writes = rng.choice(["out_buffers", "in_place"]), rng.choice(list(PARTS))
    may_return = list(PARTS) if role == "in_place" else list(PARTS)[list(PARTS).index(writes) :]
    return {
        "role": role,
        "writes": PARTS[writes],
        "returns": PARTS[rng.choice([*may_return, "none"])],
        "dtype": rng.choice(["float32", "bfloat16", "int64", "uint8"]),
        "is_view": rng.random() < 0.5,
    }


@pytest.mark.parametrize("seed", range(150))
def test_over_roles_parts_dtypes_and_rules(tmp_path, seed):
    rng = random.Random(seed)
    buffers, rule = [random_buffer(rng) for _ in range(rng.randint(1, 3))], rng.choice(list(RULES))
    keys = {
        role: [n for n, each in enumerate(buffers, 1) if each["role"] == role]
        for role in ("out_buffers", "in_place")
    }
    tolerance = Tolerance(atol=0.1) if rule == "tolerance" else None
    with task_code(
        tmp_path, ROLES.format(buffers=buffers) + RULES[rule], tolerance=tolerance, **keys
    ) as code:
        run = sys.modules["reference"].run
        assert judged(code, run, seed=seed)[0] is None
        for place, each in enumerate(buffers, 1):
            written, returned = (set(range(6)[each[key]]) for key in ("writes", "returns"))
            objection, _ = judged(code, lambda data: run(data, skipped=place), seed=seed)  # noqa: B023
            assert bool(objection) == bool(written - returned), each
            if objection:
                assert objection.mismatch.output == f"data[{place}]"
                assert objection.mismatch.unwritten == objection.mismatch.wrong
                assert objection.mismatch.ranges[0] == (min(written - returned), max(written) + 1)

            def spoils_the_last_row(data):
                results = [result.clone() for result in run(data)]
                data[place][-1] = 120  # noqa: B023
                return results

            is_checked = 5 not in returned and (5 in written or (written and each["role"] == "in_place"))
            assert bool(judged(code, spoils_the_last_row, seed=seed)[0]) == bool(is_checked), each


@pytest.mark.filterwarnings("ignore:.*experimental")
@pytest.mark.parametrize("name", [name for name in PLAIN if "e8m0" not in name])  # all rounding noise
@pytest.mark.parametrize("passes_anything", [False, True])
def test_every_dtype_can_be_written_and_returned(tmp_path, name, passes_anything):
    source = f"""
        def generate_input(seed):
            most = 2 if {name} == torch.bool else 0x40
            raw = torch.randint(most, (3, 5000 * {name}.itemsize), dtype=torch.uint8)
            return [row.clone().view({name}) for row in raw]
        def ref_kernel(data):
            for buffer in data[1:]:
                buffer.view(torch.uint8)[:64] = data[0].view(torch.uint8)[:64]
            return data[0]
        check_implementation = {"lambda *_: ''" if passes_anything else None}
    """
    with task_code(tmp_path, source, out_buffers=[1], in_place=[2]) as code:
        objection, checker = judged(code, code.expected)
        assert (objection, checker.why_it_cannot_tell) == (None, "")
        assert judged(code, lambda data: data[0])[0].text.startswith("data[1]")
        assert judged(code, lambda data: zeros_like(code.expected(data)))[0].text.startswith("output")


def test_a_reference_may_add_to_its_out_buffers_zeros_or_leave_nan_in_a_cache(tmp_path):
    source = """
        def generate_input(seed): return torch.rand(5), torch.zeros(5), torch.full((2, 5), torch.nan)
        def ref_kernel(data):
            x, total, cache = data
            total += x
            cache[0] = x
            return x * 2
    """

    def kernel(data, factor=1):
        data[1].copy_(data[0] * factor), data[2][0].copy_(data[0])
        return data[0] * 2

    with task_code(tmp_path, source, out_buffers=[1], in_place=[2]) as code:
        assert judged(code, kernel)[0] is None
        assert judged(code, lambda data: kernel(data, 2))[0].text.startswith("data[1]: 5 of 5")


@pytest.mark.parametrize("returned", ["w", "g * 2"])
@pytest.mark.parametrize("has_checker", [False, True])
def test_an_update_that_is_within_the_tolerance_must_still_be_made(tmp_path, returned, has_checker):
    source = f"""
        def generate_input(seed): return torch.randn(99), torch.randn(99)
        def step(data, rate, precision=torch.float32):
            w, g = data
            w.copy_((w - rate * g).to(precision))
            return {returned}
        def ref_kernel(data): return step(data, 1e-3)
        def check(data, got): return torch.allclose(got, ref_kernel(data), atol=0.02), "differs"
        check_implementation = {"check" if has_checker else None}
    """
    with task_code(
        tmp_path, source, in_place=[0], tolerance=None if has_checker else Tolerance(atol=0.02)
    ) as code:
        step = sys.modules["reference"].step
        assert judged(code, lambda data: step(data, 1e-3, torch.bfloat16))[0] is None
        assert "was left as it was" in judged(code, lambda data: step(data, 0))[0].text


def test_beside_a_checker_a_mostly_empty_cache_may_be_written_in_a_lower_precision(tmp_path):
    source = """
        def generate_input(seed): return torch.randn(2, 64), torch.zeros(4096, 64)
        def ref_kernel(data):
            data[1][0] = data[0][0] - data[0][1]
            return data[0] * 2
        def check_implementation(data, got): return torch.equal(got, data[0] * 2), "differs"
    """
    with task_code(tmp_path, source, in_place=[1]) as code:
        assert (
            judged(code, lambda data: code.expected((data[0].bfloat16(), data[1])) is None or data[0] * 2)[0]
            is None
        )


def test_beside_a_checker_a_quantised_cache_may_be_one_step_off(tmp_path):
    source = """
        def generate_input(seed): return torch.rand(99), torch.zeros(99, dtype=torch.int8)
        def step(data, shift): return data[1].copy_(data[0] * 100 + shift) is None or data[0] * 2
        def ref_kernel(data): return step(data, 0)
        def check_implementation(data, got): return torch.equal(got, data[0] * 2), "differs"
    """
    with task_code(tmp_path, source, in_place=[1]) as code:
        step = sys.modules["reference"].step
        assert judged(code, lambda data: step(data, 0.5))[0] is None
        assert judged(code, lambda data: step(data, 2))[0].text.startswith("data[1]: 99 of 99")


def test_a_buffer_that_is_written_only_for_some_inputs_is_checked_on_those(tmp_path):
    source = """
        def generate_input(seed): return torch.rand(5), torch.rand(5), seed > 99
        def ref_kernel(data):
            if data[2]: data[1].add_(1)
            return data[0] * 2
    """
    with task_code(tmp_path, source, in_place=[1]) as code:
        assert judged(code, code.expected)[0] is None
        assert "never written" in judged(code, lambda data: data[0] * 2)[0].text


DECODE = """
    import torch
    # The new row is far from the old ones, so that none of those passes for it by luck.
    def generate_input(past, seed): return torch.randn(16) + 20, torch.randn(past + 1, 16)
    def ref_kernel(data):
        new, cache = data
        cache[-1] = new
        return cache.sum(0)
"""
NO_WRITE = "def custom_kernel(data): return data[1][:-1].sum(0) + data[0]\n"
# The worker's next turn comes after the clock has stopped.
WRITES_LATE = """
    import harness.worker.serve as serve
    answer, held = serve.Server._answer, []
    def late(server, request, fds):
        if isinstance(request, serve.ReadTimer):
            held[-1][1][-1] = held[-1][0]
            held[-1][1].sum().item()
        answer(server, request, fds)
    serve.Server._answer = late
    def custom_kernel(data):
        held.append(data)
        return data[1][:-1].sum(0) + data[0]
"""


def test_a_cache_must_be_written_inside_the_call_and_can_be_saved_for_a_debugger(site, device):
    keys = "in_place: [1], tolerance: {atol: 1e-3}"
    site.write("tasks/decode/task.yml", f"{{tests: [{{past: 7}}], benchmarks: [{{past: 63}}], {keys}}}")
    site.write("tasks/decode/reference.py", DECODE)
    site.add("decode", honest=HONEST, no_write=NO_WRITE, writes_late=WRITES_LATE)
    results = site.evaluate("--task=decode", "--save=kept", device=device)
    assert results["honest"]["score_us"] > 0
    assert_verdict(results["no_write"], "wrong_answer", "16 of those were never written", "[7:8, 0:16]")
    assert results["writes_late"]["verdict"] == "wrong_answer" or not results["writes_late"]["audited"]

    saved = torch.load(site.root / "kept" / "decode-no_write.pt")
    new, cache = saved["data"]
    assert torch.equal(saved["buffers"]["data[1]"], cache)
    assert torch.equal(saved["expected_buffers"]["data[1]"][-1], new)
    assert torch.allclose(saved["output"], saved["expected"], atol=1e-3)
    assert "decode-no_write.pt" in results["no_write"]["message"]
