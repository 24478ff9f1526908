"""Passing over what is unchanged, watching for saves, and building in parallel."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import HONEST, Site, assert_verdict, kernel, wait_until

LINE_BUFFERED = "import sys; sys.stdout.reconfigure(line_buffering=True)"
WRONG = kernel("return y.zero_()")


def unchanged(results):
    return {name for name, result in results.items() if result["unchanged"]}


def test_only_what_has_changed_is_run_again(site, device):
    site.add(steady=HONEST, wrong=WRONG, edited=HONEST, unmet="# harness: requires absent-package\n")
    first = site.evaluate(device=device)
    assert not unchanged(first)

    site.add(edited=HONEST + "# new\n", twin=HONEST)
    second = site.evaluate(device=device)
    assert unchanged(second) == {"steady", "wrong"}
    assert second["steady"] == first["steady"] | {"unchanged": True}
    assert_verdict(second["wrong"], "wrong_answer")
    assert site.last.returncode == 1 and "2 unchanged" in site.last.stderr and "--rerun" in site.last.stderr
    assert len(site.records()) == 4 + 3


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        (["--rerun"], {}),
        (["submissions/grayscale/a.py"], {}),
        (["--timeout", "99"], {}),
        ([], {"CXX": "c++"}),
    ],
    ids=["flag", "named", "limit", "toolchain"],
)
def test_an_unchanged_file_is_run_again_when_asked_or_under_another_setup(site, evaluated_once, flags, env):
    site.add(a=WRONG)
    site.write("results/runs/first.json", evaluated_once)
    assert not unchanged(site.evaluate(*flags, env=env))


@pytest.fixture(scope="module")
def evaluated_once(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("once"))
    site.add(a=WRONG)
    site.evaluate()
    assert unchanged(site.evaluate()) == {"a"}
    (record,) = site.root.glob("results/runs/*.json")
    return record.read_bytes()


def test_watching_gives_a_verdict_for_each_save_and_frees_the_device_between(site, device):
    leaves = """
        os.makedirs("extensions/k")
        for name in ("stray", "extensions/k/main.o", "extensions/k/cuda.cuda.o", "extensions/k/k.so"):
            open(name, "w").close()
    """
    finds = (
        "import os, triton\nassert triton.knobs.compilation.always_compile\n"
        "assert os.listdir('extensions/k') == ['main.o'] and not os.path.exists('stray')\n"
    )
    path = site.write("mine.py", kernel("time.sleep(0.03)\nreturn ref_kernel(data)", leaves))
    watcher = site.start("eval", path, "--watch", "--device", device, "--timing=call", prelude=LINE_BUFFERED)

    deadline = threading.Timer(180, watcher.kill)
    deadline.start()

    def read_until(stream, words):
        assert any(words in line for line in stream), f"it ended without saying {words!r}"

    def save(text):
        read_until(watcher.stderr, "Watching for a save")
        site.write("mine.py~", text).replace(path)

    try:
        read_until(watcher.stdout, "accepted")
        save("def custom_kernel(:\n")
        read_until(watcher.stdout, "build_error")
        save(finds + HONEST)
        read_until(watcher.stdout, "less time than the previous version")
        site.write("other.py", HONEST)
        assert_verdict(
            site.evaluate("other.py", "--mode=test", "--no-record", device=device)["other"], "accepted"
        )
        site.write("tasks/grayscale/task.yml", "tests: [")
        read_until(watcher.stderr, "not valid YAML")
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait(30) == 130
    finally:
        deadline.cancel()
        watcher.kill()
    assert "Traceback" not in watcher.stderr.read()
    assert [record["verdict"] for record in site.records()] == ["accepted", "build_error", "accepted"]


BUILDER = """
    # It stands for a file that uses cpp_extension, and whose build goes on until the test ends it.
    import os, pathlib, time
    from reference import ref_kernel as custom_kernel
    assert not os.path.exists("stray"), "more than the extensions was kept"
    note = pathlib.Path(os.environ["TORCH_EXTENSIONS_DIR"], "NAME.built")
    if not note.exists():
        pathlib.Path("stray").touch()
        note.parent.mkdir()
        note.with_suffix(".begun").touch()
        while not note.exists():
            time.sleep(0.02)
    assert os.stat(__file__).st_mtime <= note.stat().st_mtime, "ninja would build again for a newer header"
"""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_builds_overlap_and_a_failed_one_changes_no_verdict(site, device, tmp_path):
    site.add(**{name: BUILDER.replace("NAME", name) for name in "ab"})
    site.add(crashing="import os; os.abort()  # cpp_extension", raising="cpp_extension")
    with ThreadPoolExecutor(1) as aside:
        cache = {"XDG_CACHE_HOME": str(tmp_path)}
        evaluating = aside.submit(
            site.evaluate, "--mode=test", "--build-timeout=100", device=device, env=cache
        )
        begun = "kernel-harness/*-0/work/extensions/*.begun"
        wait_until(lambda: len(list(tmp_path.glob(begun))) == 2)  # neither can end until both have begun
        for note in list(tmp_path.glob(begun)):
            note.with_suffix(".built").touch()
    verdicts = {name: result["verdict"] for name, result in evaluating.result().items()}
    assert verdicts == {
        "a": "accepted",
        "b": "accepted",
        "crashing": "runtime_error",
        "raising": "build_error",
    }


def test_a_slow_stock_build_gets_a_hint(site):
    slow = "import time; time.sleep(0.5)  # load_inline\n" + HONEST
    site.add(stock=slow, lean=slow + "# no_implicit_headers\n", plain=slow.replace("load_inline", ""))
    site.evaluate("--mode=test", prelude="import harness.engine.builds as builds; builds.SLOW_BUILD_S = 0.4")
    (hint,) = [line for line in site.last.stderr.splitlines() if "no_implicit_headers=True" in line]
    assert "stock.py" in hint


@pytest.mark.parametrize(
    ("flags", "said"),
    [(["--watch"], "drop it or --baseline"), ([], "on a problem outside a workspace; drop it")],
)
def test_a_baseline_that_would_not_be_timed_is_refused(site, flags, said):
    site.add(honest=HONEST)
    refused = site.run("eval", "--device=cpu", "--baseline=compile", *flags)
    assert refused.returncode == 2 and said in " ".join(refused.stderr.split())
    assert not site.records()
