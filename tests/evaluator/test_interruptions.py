"""Evaluations that are killed, overlap, or run out of disk."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness.core.model import Mode
from tests.support import HONEST, assert_verdict, in_private_mounts, kernel, wait_until

HANGS = kernel(
    "pass",
    """
    if os.fork() == 0:
        os.setsid()
    open("hanging", "w").close()
    time.sleep(1000)
    """,
)
EXTENSION = """
    import torch
    from reference import ref_kernel
    from torch.utils.cpp_extension import load_inline

    SOURCE = '''
    #include <Python.h>
    static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "same_name", "{mark}"}};
    PyMODINIT_FUNC PyInit_same_name() {{ return PyModule_Create(&definition); }}
    '''
    assert load_inline("same_name", SOURCE, no_implicit_headers=True).__doc__ == "{mark}"
    custom_kernel = ref_kernel
"""
needs_compiler = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")


def in_cache(pattern):
    return list(Path(os.environ["XDG_CACHE_HOME"]).glob(f"kernel-harness/*/work/{pattern}"))


def start_and_hang(site, device, cold=False):
    site.add(a_finished=HONEST, b_hangs=HANGS)
    for marker in in_cache("hanging"):
        marker.unlink()
    # A test run in the background inherits an ignored SIGINT, which a terminal's command does not.
    as_in_a_terminal = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    judge = site.start("eval", "--device", device, prelude=as_in_a_terminal, cold=cold)
    wait_until(lambda: in_cache("hanging"))
    return judge


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_killed_judge_keeps_finished_results_and_leaves_no_process(site, device, how, status):
    judge = start_and_hang(site, device, cold=True)
    judge.send_signal(how)
    _, stderr = judge.communicate(timeout=60)
    assert judge.returncode == status
    assert "Traceback" not in stderr
    wait_until(lambda: not site.processes(), seconds=20)
    if how == signal.SIGKILL:  # it had no chance to write the boards, so the next command does
        site.run("board")
    assert "a_finished" in (site.root / "leaderboard.yaml").read_text()
    assert [record["submission"] for record in site.records()] == ["a_finished"]


def test_a_second_evaluation_says_that_it_waits_and_both_are_recorded(site, device):
    first = start_and_hang(site, device)
    second = site.start("eval", site.write("second.py", HONEST), "--device", device)
    assert "another evaluation is using it" in second.stderr.readline()
    assert len(site.records()) == 1
    first.kill()
    first.communicate()
    second.communicate(timeout=120)
    assert second.returncode == 0
    assert sorted(site.ranked()) == ["a_finished", "second"]


@needs_compiler
def test_a_build_that_was_killed_holding_its_lock_builds_next_time(site, tmp_path):
    site.add(builds=EXTENSION.format(mark="killed"))
    stalls = tmp_path / "stalling-c++"
    stalls.write_text('#!/bin/sh\ncase "$*" in *main.cpp*) touch stalled; sleep 1000;; esac\nexec c++ "$@"\n')
    stalls.chmod(0o755)
    judge = site.start("eval", "--device", "cpu", env={"CXX": str(stalls)}, cold=True)
    (marker,) = wait_until(lambda: in_cache("extensions/**/stalled"))
    judge.kill()
    judge.communicate()
    wait_until(lambda: not site.processes(), seconds=20)
    assert (marker.parent / "lock").exists()
    assert_verdict(site.evaluate("--mode", "test", "--build-timeout", 60)["builds"], "accepted")


@needs_compiler
def test_two_extensions_of_one_name_each_run_their_own_code(site):
    site.add(one=EXTENSION.format(mark="one"), two=EXTENSION.format(mark="two"))
    results = site.judge(mode=Mode.TEST)
    assert_verdict(results["one"], "accepted")
    assert_verdict(results["two"], "accepted")


def test_a_full_disk_keeps_finished_results_and_tears_no_file(site):
    site.add(a_fits=HONEST, b_too_big=HONEST + "#" * 300_000)
    (site.root / "results").mkdir()
    script = 'mount -t tmpfs -o size=128k small results; "$@"; status=$?; cp -r results kept; exit $status'
    run = site.run("eval", "--device", "cpu", wrapper=in_private_mounts(script))
    assert run.returncode == 2
    assert "No space left on device" in run.stderr and "finished results are kept" in run.stderr
    assert "b_too_big" in run.stdout
    shutil.copytree(site.root / "kept", site.root / "results", dirs_exist_ok=True)
    assert [record["submission"] for record in site.records()] == ["a_fits"]
    assert len(list(site.root.glob("results/sources/*"))) == 1
    assert site.ranked() == ["a_fits"]
