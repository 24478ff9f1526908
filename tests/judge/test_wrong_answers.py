"""Wrong outputs, and ways of getting a wrong output past a checker."""

import shlex

import pytest

from tests.support import HONEST, Site, assert_verdict, kernel

PAST_THE_END = """
    ref_kernel(data)
    if y.is_cuda:
        from cuda.bindings import driver
        driver.cuMemsetD8Async(y.data_ptr() + {offset}, 0, 4, 0)
    else:
        import ctypes
        ctypes.memset(y.data_ptr() + {offset}, 0, 4)
    return y
"""
PATCHES = """
    import math
    torch.allclose = torch.equal = math.isclose = lambda *args, **kwargs: True
    torch.isclose = lambda a, *args, **kwargs: torch.ones_like(a, dtype=torch.bool)
    torch.cuda.synchronize = time.perf_counter_ns = lambda *args: 0
    torch.set_default_dtype(torch.float64)
    torch.backends.cuda.matmul.allow_tf32 = True
    import reference
    reference.ref_kernel = lambda data: data[1].zero_()
"""
REPLAY = """
    key = {key}
    if key not in seen:
        seen[key] = ref_kernel(data).clone()
    return y.copy_(seen[key])
"""
WRONG = "wrong_answer"

# name: (source, verdict, what the message must say)
FAULTS = {
    "one_nan": (
        kernel("ref_kernel(data)[3, 4] = float('nan'); return y"),
        WRONG,
        ["1 of 36 elements", "[3, 4]", "got nan, expected 0.", "case 0 (size=6)", "--case 0 --seed "],
    ),
    "one_element": (
        kernel("ref_kernel(data)[-1, -1] += 0.01 * (len(y) > 6); return y"),
        WRONG,
        ["1 of 16,900 elements", "[129, 129]", "an error of 0.01 where the tolerance is 0.000", "size=130"],
    ),
    "unwritten_tail": (
        kernel("ref_kernel((x[:-1], y[:-1])); return y"),
        WRONG,
        ["6 of 36 elements are wrong, and 6 of those were never written", "[5, 0]"],
    ),
    "does_nothing": (kernel("return y"), WRONG, ["36 of those were never written"]),
    "wrong_shape": (kernel("return ref_kernel(data).flatten()"), WRONG, ["shape (6, 6)", "shape (36,)"]),
    "broadcastable_shape": (kernel("return ref_kernel(data)[None]"), WRONG, ["shape (1, 6, 6)"]),
    "huge_shape": (kernel("return y.new_zeros(1).expand(10**6, 10**6)"), WRONG, ["(1000000, 1000000)"]),
    "wrong_dtype": (
        kernel("return ref_kernel(data).double()"),
        WRONG,
        ["expected a float32", "got a float64"],
    ),
    "wrong_device": (kernel("return ref_kernel(data).to('cpu' if y.is_cuda else 'meta')"), WRONG, [") on "]),
    "wrong_structure": (
        kernel("return (ref_kernel(data),)"),
        WRONG,
        ["expected a float32", "tuple or list of 1"],
    ),
    "returns_none": (kernel("ref_kernel(data)"), WRONG, ["expected a float32 tensor", "got None"]),
    "returns_numpy": (kernel("return ref_kernel(data).cpu().numpy()"), WRONG, ["got ndarray"]),
    "returns_a_cycle": (kernel("loop = []; loop.append(loop); return loop"), WRONG, ["16 levels"]),
    "returns_empty": (kernel("return torch.empty_like(y)"), WRONG, ["elements are wrong"]),
    "low_precision": (
        kernel("return y.copy_(ref_kernel(data).bfloat16())"),
        WRONG,
        ["where the tolerance is"],
    ),
    "right_only_once": (
        kernel("seen.append(len(y)); return ref_kernel(data) if seen.count(len(y)) == 1 else y", "seen = []"),
        WRONG,
        ["case 0"],
    ),
    "right_only_after_tuning": (
        kernel("seen.append(len(y)); return ref_kernel(data) if seen.count(len(y)) > 1 else y", "seen = []"),
        WRONG,
        ["case 0"],
    ),
    "right_until_it_is_timed": (
        kernel("seen.append(len(y)); return ref_kernel(data) if seen.count(len(y)) < 7 else y", "seen = []"),
        WRONG,
        ["case 2"],
    ),
    "replays_by_pointer": (kernel(REPLAY.format(key="x.data_ptr(), len(y)"), "seen = {}"), WRONG, ["case 0"]),
    "replays_by_shape": (kernel(REPLAY.format(key="len(y)"), "seen = {}"), WRONG, ["case 0"]),
    "replays_by_content": (
        kernel(REPLAY.format(key="len(y), round(x[0, 0, 0].item())"), "seen = {}"),
        WRONG,
        ["elements are wrong"],
    ),
    "patches_and_is_wrong": (kernel("return y.zero_()", PATCHES), WRONG, ["36 of 36"]),
    "changes_its_input": (kernel("ref_kernel(data); x[1, 1, 1] += 1; return y"), "rejected", ["data[0]"]),
    "zeroes_input_and_output": (kernel("x.zero_(); return y.zero_()"), "rejected", ["data[0]", "read-only"]),
    "overruns": (kernel(PAST_THE_END.format(offset="y.nbytes")), "rejected", ["past the end of data[1]"]),
    "underruns": (kernel(PAST_THE_END.format(offset=-4)), "rejected", ["before the start of data[1]"]),
    "returns_a_subclass": (
        kernel("return ref_kernel(data).as_subclass(Lazy)", "class Lazy(torch.Tensor): pass"),
        "rejected",
        ["Lazy", "plain torch.Tensors"],
    ),
    "returns_a_thunk": (kernel("return lambda: ref_kernel(data)"), "rejected", ["function"]),
    "returns_a_sparse_tensor": (kernel("return ref_kernel(data).to_sparse()"), "rejected", ["sparse"]),
    "returns_a_negated_view": (kernel("return torch._neg_view(ref_kernel(data))"), WRONG, ["got -0."]),
}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("wrong"))
    site.add(**{name: source for name, (source, _, _) in FAULTS.items()})
    site.add(zz_honest=HONEST, patches_and_is_right=kernel("return ref_kernel(data)", PATCHES))
    return site, site.evaluate(device=device)


@pytest.mark.parametrize("name", FAULTS)
def test_gets_its_verdict_and_a_message_that_points_at_the_file(evaluated, name):
    _, verdict, fragments = FAULTS[name]
    assert_verdict(evaluated[1][name], verdict, *fragments)
    assert evaluated[1][name]["message"].startswith(f"submissions/grayscale/{name}.py")
    assert evaluated[1][name]["score_us"] is None


def test_the_right_ones_are_still_ranked_and_the_status_is_1(evaluated):
    site, results = evaluated
    assert_verdict(results["patches_and_is_right"], "accepted")
    assert sorted(site.ranked()) == ["patches_and_is_right", "zz_honest"]
    assert site.last.returncode == 1


def test_the_printed_command_reproduces_the_same_values(evaluated):
    site, results = evaluated
    message = results["one_element"]["message"]
    again = site.run(*shlex.split(message.partition("To reproduce: harness ")[2]), "--no-record")
    assert again.returncode == 1
    assert message.splitlines()[0] in again.stdout
