"""`api.bench`: functions as a library's author has them, with no folder."""

import functools
import re
import threading
import time

import pytest
import torch
import torch.nn.functional
import triton
import triton.language as tl
from triton.testing import do_bench

from harness import api
from tests.support import REPOSITORY, warm_evaluator

EPSILON = 1e-6
LOCK = threading.Lock()
CASES = [{"rows": 2}, {"rows": 5, "dtype": torch.bfloat16}]


def make(rows, dtype=torch.float32):
    return torch.randn(rows, 64, dtype=dtype), torch.rand(64, dtype=dtype)


def plain(x, weight):
    return (x.float() * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + EPSILON) * weight).to(x.dtype)


@triton.jit
def mean_square(row, WIDTH: tl.constexpr):
    return tl.sum(row * row) / WIDTH


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2)], key=[], do_bench=do_bench)
@triton.heuristics({"WIDTH": lambda arguments: arguments["width"]})
@triton.jit
def norm_kernel(x, weight, out, width, WIDTH: tl.constexpr):
    places = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + places).to(tl.float32)
    tl.store(out + places, row * tl.rsqrt(mean_square(row, WIDTH) + 1e-6) * tl.load(weight + places % WIDTH))


def in_triton(x, weight):
    norm_kernel[(len(x),)](x, weight, out := torch.empty_like(x), 64)
    return out


class Norm(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width = width

    @torch.no_grad()
    def forward(self, x, weight):
        return torch.nn.functional.rms_norm(x, (self.width,), weight, EPSILON)


def halving(function):
    return lambda *arguments: function(*arguments) / 2


@halving
def doubled(x, weight):
    return 2 * plain(x, weight)


def down(x, weight, steps=3):
    return up(x, weight, steps - 1) if steps else plain(x, weight)


def up(x, weight, steps):
    return down(x, weight, steps)


@pytest.fixture
def bench(device):
    return functools.partial(warm_evaluator(device).bench, reference=plain, inputs=make, cases=CASES)


def test_functions_are_sent_however_they_were_written(bench):
    width, scale = 64, 1

    def closure(x, weight, scale=scale):
        return torch.rms_norm(x, (width,), weight, EPSILON) * scale

    pair = lambda x, weight: x, lambda x, weight: plain(x, weight)
    functions = (
        in_triton,
        Norm(64),
        Norm(64).forward,
        closure,
        functools.partial(down, steps=2),
        *pair,
        doubled,
    )
    runs = bench(*functions, mode="test")
    assert [(run.submission, run.verdict.value) for run in runs] == [
        *((name, "accepted") for name in ("in_triton", "Norm", "forward", "closure", "down")),
        ("lambda", "wrong_answer"),
        ("lambda 2", "accepted"),
        ("lambda 3", "accepted"),
    ], runs


def test_runs_are_timed_against_the_reference_and_print_as_a_table(bench):
    def slowed(x, weight):
        time.sleep(0.02)
        return plain(x, weight)

    (run,) = runs = bench(slowed, timing="call")
    assert runs.speedup(run) < 0.5 and run.cases[1].args == {"rows": 5, "dtype": "torch.bfloat16"}
    header, _, *rows = str(runs).splitlines()
    assert header.split() == ["name", "verdict", "case", "µs", "95%", "speed-up"]
    assert [row.split()[0] for row in rows] == ["slowed", "slowed", "(reference)", "(reference)"]
    assert runs._repr_html_().startswith("<pre>name")


def test_a_failure_names_the_line_of_this_file_and_can_be_had_again(bench):
    def raises(x, weight):
        return 1 / 0

    def off(x, weight):
        return plain(x, weight) * 1.01

    crashed, wrong = bench(raises, off, mode="test")
    assert (crashed.failure.file[-13:], crashed.failure.line) == (
        "test_bench.py",
        raises.__code__.co_firstlineno + 1,
    )
    assert wrong.message.endswith(f"To reproduce: give case=0, seed={wrong.failure.seed}")
    (again,) = bench(off, mode="test", case=0, seed=wrong.failure.seed)
    assert again.message == wrong.message
    assert bench(off, mode="test", tolerance={"rtol": 0.03})[0].verdict == "accepted"


def test_an_argument_that_the_reference_updates_is_checked(bench):
    def append(cache, new):
        cache[3] = new

    def forgets(cache, new):
        pass

    runs = bench(
        append,
        forgets,
        reference=append,
        inputs=lambda: {"new": torch.randn(8), "cache": torch.randn(4, 8)},
        cases=None,
        mode="test",
    )
    assert [run.verdict for run in runs] == ["accepted", "wrong_answer"] and "data['cache']" in runs[
        1
    ].message


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_inputs_that_need_a_gpu_are_skipped_without_one():
    (run,) = warm_evaluator("cpu").bench(
        torch.neg, reference=torch.neg, inputs=lambda: torch.randn(8, device="cuda"), mode="test"
    )
    assert run.verdict == "skipped" and "needs a GPU" in run.message


def adding_one(function):
    return functools.wraps(function)(lambda *arguments: function(*arguments) + 1)


@torch.no_grad()
def rewrapped(x, weight):
    return plain(x, weight)


rewrapped = adding_one(rewrapped)


class Settings:
    scale = 1


def test_the_worker_never_runs_another_function_or_value_than_the_callers(bench, monkeypatch):
    scaled = [lambda x, weight, scale=step + 1: plain(x, weight) * scale for step in range(2)]
    monkeypatch.setattr(Settings, "scale", 2)
    runs = bench(*scaled, lambda x, weight: plain(x, weight) * Settings.scale, rewrapped, mode="test")
    assert [run.verdict for run in runs] == ["accepted", "wrong_answer", "wrong_answer", "build_error"]
    assert "Write the wrapper as a decorator" in runs[-1].message


def with_a_local_decorator():
    guard = torch.no_grad()

    @guard
    def guarded(x, weight):
        return plain(x, weight)

    return guarded


def locks(x, weight):
    with LOCK:
        return plain(x, weight)


@pytest.mark.parametrize(
    ("function", "keywords", "says"),
    [
        (eval("lambda x, weight: x"), {}, "is not on file. Put it in a module"),
        (torch.no_grad()(plain), {}, "Write the wrapper as a decorator"),
        (with_a_local_decorator(), {}, "needs `guard`, which was local"),
        (locks, {}, "Make that value inside the function"),
        (functools.partial(down, steps=torch.zeros(2**22)), {}, "make its tensors in `inputs`"),
        ("plain", {}, "functions: expected a function, got str"),
        (plain, {"cases": {"rows": 1}}, "cases: expected a list of dicts"),
        (plain, {"cases": [{"seed": 1}]}, "drop `seed`"),
        (plain, {"cases": [{"f": lambda: 1}, {"f": lambda: 2}]}, "two different ones read `f=lambda`"),
        (plain, {"tolerance": 0.01}, "`tolerance`: expected auto"),
    ],
)
def test_what_cannot_be_sent_says_how_to_pass_it(function, keywords, says):
    with pytest.raises(api.UsageError) as error:
        warm_evaluator("cpu").bench(
            function, **{"reference": plain, "inputs": make, "cases": CASES} | keywords
        )
    assert says in str(error.value)


def test_a_script_needs_no_guard_and_its_library_goes_by_name_as_it_is_now(site):
    site.write("mylib/__init__.py", "from mylib import ops")
    site.write("mylib/settings.py", "SHIFTS = {'all': 0}")
    site.write(
        "mylib/ops.py",
        """
        import torch
        from mylib.settings import SHIFTS
        SCALE = 2
        KERNELS = {"none": None}
        KERNELS["made"] = lambda: None
        def scaled(x):
            return SCALE * x + SHIFTS["all"]
        guarded = torch.no_grad()(scaled)
        @torch.library.custom_op("mylib::double", mutates_args=())
        def double(x: torch.Tensor) -> torch.Tensor:
            return x + x
        """,
    )
    site.write("plain.py", "def reference(x): return 2 * x")
    script = site.write(
        "race.py",
        """
        import mylib.ops, pathlib, plain, torch
        from harness import api
        print("ran")
        def through(x):
            return mylib.ops.scaled(x)
        with api.Evaluator(device="cpu") as evaluator:
            def bench(*functions):
                task = {"reference": plain.reference, "inputs": lambda: torch.randn(99)}
                runs = evaluator.bench(*functions, **task, mode="test")
                print(*(run.verdict + run.output for run in runs))
            bench(mylib.ops.scaled, through, mylib.ops.double, lambda x: torch.ops.mylib.double(x))
            mylib.ops.SCALE = 3
            bench(mylib.ops.guarded, through)
            pathlib.Path("plain.py").write_text("def reference(x): return x + x + x")
            bench(mylib.ops.scaled)
            mylib.settings.SHIFTS["all"] = 1
            bench(mylib.ops.scaled)
        """,
    )
    program = (
        f"import runpy, sys; sys.path.insert(0, '.'); runpy.run_path({script.name!r}, run_name='__main__')"
    )
    assert site.python(program, own_path=True) == [
        "ran",
        " ".join(["accepted"] * 4),
        "wrong_answer wrong_answer",
        "accepted",
        "wrong_answer",
    ]


def test_the_manuals_example_works(site):
    script, test = re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/libraries.md").read_text(), re.DOTALL
    )
    site.write("mylib.py", "def rmsnorm(x, w): return x * (x.square().mean(-1, True) + 1e-6).rsqrt() * w")
    site.write("example.py", f"{script}\n{test}")
    program = "import runpy, sys; sys.path.insert(0, '.'); runpy.run_path('example.py', run_name='__main__')"
    rows = [line.split()[:3] for line in site.python(program, own_path=True)[2:]]
    assert rows == [
        [name, "accepted", f"rows={rows}"] for name in ("rmsnorm", "(reference)") for rows in (1, 64)
    ]
