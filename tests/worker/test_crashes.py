"""Submissions that do not build, crash, hang or flood."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support import HONEST, Site, assert_verdict, kernel

BROKEN_CPP = """
    from torch.utils.cpp_extension import load_inline
    load_inline("broken", "int f() { return undeclared_name; }", no_implicit_headers=True)
    return y
"""
UNPICKLABLE = """
    class Odd(Exception):
        def __reduce__(self): raise TypeError
        def __str__(self): return "odd one"
    raise Odd(threading.Lock())
"""
LEAVES_A_DAEMON = """
    if os.fork() == 0:
        os.setsid()
        os.fork() and os._exit(0)
        time.sleep(1000)
    os._exit(3)
"""
FLOODS = r"""
    if len(y) == 6:
        for _ in range(100):
            os.write(1, b"\xff\xfe\x1b[2J" + b"x" * 100_000)
        raise ValueError("\x1b]0;title\x07 [bold red]markup[/nonsense] \udcff")
"""
BUILD, RUNTIME = "build_error", "runtime_error"

# name: (source, verdict, the line that the message starts with, what else it must say)
FAULTS = {
    "syntax": ("import torch\ndef custom_kernel(data)\n", BUILD, ":2:", ["SyntaxError"]),
    "no_kernel": ("def kernel(data): pass\n", BUILD, ":", ["defines no custom_kernel"]),
    "missing_module": ("\nimport torch.no_such_module\n", BUILD, ":2:", ["torch.no_such_module"]),
    "compiler_error": (kernel(BROKEN_CPP), BUILD, ":5:", ["undeclared_name"]),
    "raises": (kernel("raise ValueError('bad stride')"), RUNTIME, ":4:", ["ValueError: bad stride"]),
    "raises_unpicklable": (kernel(UNPICKLABLE), RUNTIME, ":7:", ["odd one"]),
    "exits_politely": (kernel("sys.exit(0)"), RUNTIME, ":4:", ["SystemExit"]),
    "exits_at_once": (kernel("os._exit(0)"), RUNTIME, ":", ["exited with status 0"]),
    "aborts": (kernel("os.abort()"), RUNTIME, ":4:", ["Aborted"]),
    "segfaults": (kernel("import ctypes; ctypes.string_at(0)"), RUNTIME, ":4:", ["Segmentation fault"]),
    "out_of_memory": (kernel("return y.new_empty(2**50)"), RUNTIME, ":4:", ["allocate"]),
    "leaves_a_daemon": (kernel(LEAVES_A_DAEMON), RUNTIME, ":", ["exited with status 3"]),
    "floods": (kernel(FLOODS), RUNTIME, ":7:", [r"\x1b]0;title\x07 [bold red]markup[/nonsense] \udcff"]),
    "loops_later": (
        kernel("seen.append(1)\nwhile len(seen) > 1: pass\nreturn ref_kernel(data)", "seen = []"),
        "timeout",
        ":6:",
        ["after 4 s", "--timeout"],
    ),
}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("crashes"))
    site.add(**{name: fault[0] for name, fault in FAULTS.items()}, zz_honest=HONEST)
    return site, site.evaluate("--timeout", 4, device=device, forked=False)


def log_of(result):
    return Path(re.search(r"^Full log: (.+)", result["message"], re.MULTILINE)[1])


@pytest.mark.parametrize("name", FAULTS)
def test_gets_its_verdict_with_the_users_line_first_and_a_log(evaluated, name):
    if name == "compiler_error" and not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    _, verdict, line, fragments = FAULTS[name]
    result = evaluated[1][name]
    assert_verdict(result, verdict, *fragments)
    assert result["message"].startswith(f"submissions/grayscale/{name}.py{line} ")
    assert log_of(result).is_file()


def test_the_next_submission_is_unharmed_and_no_process_is_left(evaluated):
    site, _ = evaluated
    assert site.last.returncode == 1
    assert site.ranked() == ["zz_honest"]
    assert site.processes() == []


def test_a_flood_is_capped_and_stays_text(evaluated):
    site, results = evaluated
    log = log_of(results["floods"]).read_bytes()
    assert len(log) < 600_000
    assert b"bytes left out" in log and b"ValueError" in log
    assert "\x1b" not in site.last.stderr
    assert "[bold red]markup[/nonsense]" in site.last.stderr


def test_imports_and_first_calls_fall_under_the_build_limit(site):
    slow_start = "seen or time.sleep(1.5); seen.append(1); return ref_kernel(data)"
    site.add(
        slow_start=kernel(slow_start, "seen = []; time.sleep(1.5)"),
        loops_at_once=kernel("while True: pass"),
        loops_on_import="\nwhile True: pass",
    )
    results = site.evaluate("--mode", "test", "--timeout", 1, "--build-timeout", 3, forked=False)
    assert_verdict(results["slow_start"], "accepted")
    assert_verdict(results["loops_at_once"], "timeout", "loops_at_once.py:4:", "--build-timeout")
    assert_verdict(results["loops_on_import"], "timeout", "loops_on_import.py:2:")
    assert site.processes() == []
