"""Triton with no GPU: a kernel that is right on one is never blamed for the interpreter."""

import textwrap

import pytest

from harness.core.model import Mode
from tests.support import HONEST, Site, assert_verdict

REFERENCE = """
    import torch
    def generate_input(seed): return torch.randn(2, 16, 16).bfloat16().unbind()
    def ref_kernel(data):
        a, b = data
        product = (a.float() @ b.float()).bfloat16()
        return torch.where(a < b, product * 0.5 - a, b) + a.float().sum(1, keepdim=True).bfloat16()
"""
RIGHT = """
    product = tl.dot(a, b).to(tl.bfloat16)
    tl.store(out + at, tl.where(a < b, product * 0.5 - a, b) + tl.sum(a, 1)[:, None])
"""


def triton_file(first="", body=RIGHT, tuning=None, grid="(1,)"):
    statements = textwrap.indent(f"{first}\n{textwrap.dedent(body)}", "    ")
    decorator = f"@triton.autotune([triton.Config({{'N': n}}) for n in (8, 16)], key=[]{tuning})"
    return f"""
import torch, triton, triton.language as tl
from triton.language.extra import libdevice
{decorator if tuning is not None else ""}
@triton.jit
def run(first, second, out, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * 16 + tl.arange(0, N)[None, :]
    a, b = tl.load(first + at), tl.load(second + at)
{statements}
def custom_kernel(data):
    run[{grid}](*data, out := torch.empty_like(data[0]){", 16" * (tuning is None)})
    return out
"""


PRUNES = ", prune_configs_by={'early_config_prune': lambda configs, *_, **__: configs[1:]}"
ROUNDS_FP8 = "assert tl.sum(tl.full([1], 1.99, tl.float32).to(tl.float8e4nv).to(tl.float32)) == 2"
FILES = {
    "bfloat16": (triton_file(), "accepted"),
    "rounds_to_fp8": (triton_file(ROUNDS_FP8), "accepted"),
    "wrong_in_bfloat16": (triton_file(body=RIGHT.replace("0.5", "0.25")), "wrong_answer"),
    "pruned": (triton_file(tuning=PRUNES), "accepted"),
    "asserted": (triton_file("tl.static_assert(N == 16)", tuning=""), "accepted"),
    "no_usable_config": (triton_file("tl.static_assert(N == 32, 'too few')", tuning=""), "runtime_error"),
    "wrong_config": (triton_file(tuning=""), "wrong_answer"),
    "libdevice": (triton_file("c = libdevice.tanh(a.to(tl.float32)) + 1"), "skipped", "interpreter lacks"),
    "grid_as_a_list": (triton_file(grid="[1]"), "accepted"),
    "grid_of_floats": (triton_file(grid="(1.0,)"), "runtime_error", "TypeError"),
    "atomic": (triton_file("tl.atomic_add(out + at, a)"), "skipped", "interpreter lacks (", "data type"),
    "own_mistake": (triton_file("c = a + tl.arange(0, 4)"), "runtime_error"),
    "slow": (triton_file(grid="(10**7,)"), "skipped", "far slower than a GPU"),
}


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("interpreter"))
    site.write(
        "tasks/narrow/task.yml", "{tests: [{}], benchmarks: [{}], tolerance: {rtol: 0.02, atol: 0.05}}"
    )
    site.write("tasks/narrow/reference.py", REFERENCE)
    site.add("narrow", **{name: source for name, (source, *_) in FILES.items()})
    return site.judge(mode=Mode.TEST, build_timeout_s=4)


@pytest.mark.parametrize("name", FILES)
def test_a_kernel_gets_the_verdict_that_a_gpu_would_give_or_is_skipped(judged, name):
    assert_verdict(judged[name], *FILES[name][1:])


@pytest.mark.parametrize(
    ("renamed", "verdict"), [("_patch_lang_tensor", "accepted"), ("TensorHandle", "skipped")]
)
def test_a_name_that_a_later_triton_drops_stops_no_pytorch_file(site, renamed, verdict):
    hides = f"""
        import sys, types
        if "harness.worker.startup" in sys.orig_argv:
            import triton.runtime.interpreter as interpreter
            class Renamed(types.ModuleType):
                {renamed} = property()
            interpreter.__class__, interpreter.triton.__version__ = Renamed, "3.99.0"
    """
    stub = site.write("stub/sitecustomize.py", hides).parent
    site.add(plain=HONEST, in_triton=f"import triton\n@triton.jit\ndef unused(): pass\n{HONEST}")
    results = site.evaluate("--case=0", prelude=f"import sys; sys.path.insert(0, {str(stub)!r})", cold=True)
    assert_verdict(results["plain"], "accepted")
    assert_verdict(results["in_triton"], verdict)
