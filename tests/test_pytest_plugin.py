"""`bench_kernel`, in a small library's own suite."""

import os
import re
import subprocess
import sys

from tests.support import OWN_CPU, REPOSITORY

LIBRARY = """
import time, torch, triton, triton.language as tl

def right(x):
    return x + x

def wrong(x):
    return x * x

def slowed(x):
    time.sleep(0.02)
    return x + x

@triton.jit
def kernel(x, out):
    tl.store(out + tl.arange(0, 64), 2 * tl.load(x + tl.arange(0, 64)))

def in_triton(x):
    kernel[(1,)](x, out := torch.empty_like(x))
    return out
"""
SUITE = """
import time, pytest, torch, mylib

def plain(x):
    time.sleep(0.002)
    return 2 * x

def make(n):
    return torch.randn(n)

@pytest.mark.parametrize("name", ["right", "wrong", "slowed", "in_triton"])
def test_fast(bench_kernel, name):
    bench_kernel(getattr(mylib, name), reference=plain, inputs=make, cases=[{"n": 64}], min_speedup=0.8)

def test_checked(bench_kernel):
    bench_kernel(mylib.in_triton, reference=plain, inputs=make, cases=[{"n": 64}])

def test_nothing(bench_kernel):
    bench_kernel(torch.ones_like, reference=torch.ones_like, inputs=make, cases=[{"n": 64}], mode="test")

def test_untimed(bench_kernel):
    bench_kernel(mylib.slowed, reference=plain, inputs=make, cases=[{"n": 64}], mode="test", min_speedup=1)

@pytest.mark.parametrize("name", ["cases", "min_speed_up", "device"])
def test_mistake(bench_kernel, name):
    bench_kernel(mylib.right, reference=plain, inputs=make, **{name: [64]})
"""


def run_suite(site, *flags):
    site.write("library/conftest.py", OWN_CPU * ("--kernel-device" in flags))
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", *flags]
    settings = os.environ | {
        "PYTHONPATH": str(REPOSITORY),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "COLUMNS": "200",
    }
    command += ["-p", "harness.pytest_plugin", "-p", "xdist.plugin"]
    return subprocess.run(
        command, cwd=site.root / "library", env=settings, capture_output=True, text=True
    ).stdout


def test_a_right_kernel_passes_and_a_wrong_or_slowed_one_fails(site):
    site.write("library/mylib.py", LIBRARY)
    site.write("library/test_mylib.py", SUITE)
    printed = run_suite(site, "--kernel-device", "cpu", "-n", "1", "-rs")
    outcomes = {name: outcome for outcome, name in re.findall(r"\] (\w+) test_mylib.py::test_(\S+)", printed)}
    assert outcomes == {
        "fast[right]": "PASSED",
        "fast[wrong]": "FAILED",
        "fast[slowed]": "FAILED",
        "fast[in_triton]": "SKIPPED",
        "checked": "PASSED",
        "nothing": "FAILED",
        "untimed": "SKIPPED",
        **{f"mistake[{name}]": "FAILED" for name in ("cases", "min_speed_up", "device")},
    }, printed
    for said in (
        "64 of 64 elements are wrong",
        "and must be 0.8×",
        "timing it needs a GPU",
        "cases: expected a list",
        "min_speedup needs a run with no mode",
        "there is no keyword `min_speed_up`",
        "choose it with --kernel-device",
    ):
        assert said in printed
    assert re.search(
        r"kernel times =+\ntest +name.*\n.*\ntest_fast\[right\] +right +accepted +n=64 +\d", printed
    )
    assert "Traceback" not in printed and "harness/" not in printed.partition("FAILURES")[2]


def test_a_suite_that_does_not_use_it_loads_nothing_else(site):
    loaded = "sorted(name for name in sys.modules if name.startswith(('harness', 'torch')))"
    site.write(
        "library/test_other.py",
        f"import sys\ndef test(): assert {loaded} == ['harness', 'harness.pytest_plugin']",
    )
    printed = run_suite(site)
    assert "1 passed" in printed and "kernel times" not in printed, printed
