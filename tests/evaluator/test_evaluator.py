"""`api.Evaluator`: many threads, many candidates, and processes that die."""

import contextlib
import itertools
import os
import signal
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from harness import api
from harness.engine.engine import LEAST_WINDOW
from tests.support import HONEST, Site, kernel, wait_until

CASES = "tests: [{n: 5}]\nbenchmarks: [{n: 64}]\ntolerance: {atol: 1e-6}\n"
GENERATES = "import os, time, torch\ndef generate_input(n, seed): return torch.rand(n, requires_grad=True)\n"
SOUND = GENERATES + (
    "def ref_kernel(x): return torch.autograd.grad((x * x).sum(), x)[0] + torch.zeros(1, device=x.device)\n"
)
DOUBLES = "custom_kernel = lambda x: x * 2"
TASKS = {
    "sound": SOUND,
    "exits": GENERATES + "def ref_kernel(x):\n    os._exit(0)",
    "segfaults": GENERATES + "def ref_kernel(x):\n    __import__('ctypes').string_at(0)",
    "hangs": GENERATES + "def ref_kernel(x):\n    time.sleep(1000)",
    "kills_itself": GENERATES + "def ref_kernel(x):\n    os.kill(os.getpid(), 9)",
    "breaks_torch": SOUND + "torch.Tensor.abs = None",
    "meddles": GENERATES
    + "def ref_kernel(x): return x * 2\ntorch.set_default_dtype(torch.float64)\n"
    + "torch.set_grad_enabled(False)\ntorch.set_float32_matmul_precision('medium')\nos.chdir('/')",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("evaluator"))
    for name, reference in TASKS.items():
        site.write(f"tasks/{name}/task.yml", CASES)
        site.write(f"tasks/{name}/reference.py", reference)
    site.judge_pid = site.note_judge()
    return site


@pytest.fixture(scope="module")
def evaluator(site, device):
    with api.Evaluator(site.root, device) as warm:
        yield warm


def test_eight_threads_share_one_evaluator(evaluator, site):
    def work(number):
        source = f"print({number})\n" + (HONEST if number % 2 else kernel("return y.zero_()"))
        return evaluator.evaluate(source=source, task="grayscale", name=f"thread{number}", mode="test")

    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(work, range(16)))
    expected = [(f"thread{n}", "accepted" if n % 2 else "wrong_answer", f"{n}\n") for n in range(16)]
    assert [(run.submission, run.verdict, run.output) for run in runs] == expected
    assert {run.id for run in runs} <= {record["id"] for record in site.records()}


def test_a_task_that_crashes_hangs_or_meddles_harms_no_other(evaluator):
    candidates = [{"source": DOUBLES, "task": task, "name": task} for task in [*TASKS, "sound"]]
    candidates[0]["name"] = "sound_before"
    runs = {run.submission: run for run in evaluator.evaluate_many(candidates, timeout=2, record=False)}
    assert [runs[name].verdict for name in ("sound_before", "meddles", "sound")] == ["accepted"] * 3
    assert runs["sound"].score.median_us > 0
    said = {
        "exits": "the task failed in ref_kernel: its process exited with status 0",
        "segfaults": "reference.py:4: the task failed in ref_kernel: its process ended on signal 11",
        "hangs": "reference.py:4: the task failed in ref_kernel: still running after 5 s",
        "kills_itself": "its process ended on signal 9",
        "breaks_torch": "the judge failed in its own",
    }
    for name, words in said.items():
        assert (runs[name].verdict, runs[name].failure.stage) == ("task_error", "task")
        assert words in runs[name].message
    assert (runs["hangs"].failure.line, runs["hangs"].failure.case) == (4, 0)


def waits_until(file):
    """The start of a submission whose import hangs, under a name of its own, unless the file exists."""
    return (
        f"import os, time\nif not os.path.exists({str(file)!r}):\n"
        f"    open('/proc/self/comm', 'w').write('victim{os.getpid()}'); time.sleep(60)\n"
    )


def waiting_workers():
    return [each for each in psutil.process_iter(["name"]) if each.info["name"] == f"victim{os.getpid()}"]


def test_a_killed_judge_is_started_again(evaluator, site, tmp_path):
    def accepted(source=HONEST):
        return (
            evaluator.evaluate(source=source, task="grayscale", mode="test", record=False).verdict
            == "accepted"
        )

    def judge():
        return psutil.Process(int(site.judge_pid.read_text()))

    assert accepted()
    first = judge()
    assert accepted() and judge() == first
    first.kill()
    assert accepted() and judge() != first

    with ThreadPoolExecutor(1) as pool:
        busy = judge()
        running = pool.submit(accepted, waits_until(killed := tmp_path / "killed") + HONEST)
        wait_until(waiting_workers)
        killed.touch()
        busy.kill()
        assert running.result() and judge() != busy

    nursery = judge().parent().parent()
    for process in [nursery, *nursery.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert accepted()


def test_a_worker_that_is_killed_once_is_not_blamed(evaluator, tmp_path):
    def verdict(source):
        return evaluator.evaluate(source=source, task="grayscale", mode="test", record=False).verdict

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(verdict, waits_until(killed := tmp_path / "killed") + HONEST)
        (worker,) = wait_until(waiting_workers)
        killed.touch()
        worker.kill()
        assert running.result() == "accepted"
    assert verdict("import os; os.kill(os.getpid(), 9)") == "runtime_error"


def test_an_endless_list_is_read_only_as_far_as_needed_and_can_be_left(evaluator):
    numbers = itertools.count()
    endless = (api.Candidate(source=f"def custom_kernel({number}", name=f"n{number}") for number in numbers)
    runs = evaluator.evaluate_many(endless, task="grayscale", record=False)
    assert [run.verdict for run in itertools.islice(runs, 5)] == ["build_error"] * 5
    runs.close()
    assert next(numbers) <= max(LEAST_WINDOW, 2 * os.cpu_count() + 2) + 5
    assert list(evaluator.evaluate_many([])) == []
    assert (
        evaluator.evaluate(source=HONEST, task="grayscale", mode="test", record=False).verdict == "accepted"
    )


def test_text_never_takes_over_a_files_entry_and_a_path_can_be_renamed(evaluator, site):
    path = site.write("submissions/grayscale/owned.py", HONEST)
    before = len(site.records())
    evaluator.evaluate(source=kernel("return y"), task="grayscale", name="owned")
    assert len(site.records()) == before
    run = evaluator.evaluate(path, name="other", author="José", mode="test")
    assert (run.submission, run.author, site.record("other")["id"]) == ("other", "José", run.id)


PROGRAM = """
    import random, sys, threading
    from harness import api
    made, state = [], random.getstate()
    maker = threading.Thread(target=lambda: made.append(api.Evaluator(device="cpu")))
    maker.start()
    maker.join()
    print(made[0].evaluate(source=sys.argv[1], task="grayscale", mode="test").verdict)
    print("torch" in sys.modules, "numpy" in sys.modules, random.getstate() == state, flush=True)
    made[0].evaluate(source=sys.argv[1], task="spawns", mode="test")
"""
SPAWNS = "import os, time\nif os.fork() == 0: os.setsid()\nopen('spawned', 'w')\ntime.sleep(1000)"


def descendants(process):
    return set(process.children(recursive=True))


def living(processes):
    def lives(process):
        with contextlib.suppress(psutil.NoSuchProcess):  # it may end between the two questions
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(lives, processes))


def test_the_callers_state_is_left_alone_and_nothing_outlives_kill_9(tmp_path):
    site = Site(tmp_path)
    site.write("tasks/spawns/task.yml", CASES)
    site.write("tasks/spawns/reference.py", SPAWNS)
    with site.start_python(textwrap.dedent(PROGRAM), HONEST, cold=True) as caller:
        try:
            assert caller.stdout.readline() + caller.stdout.readline() == "accepted\nFalse False True\n"
            wait_until((site.root / "spawned").exists)
            started = descendants(psutil.Process(caller.pid))
        finally:
            caller.send_signal(signal.SIGKILL)
    assert len(started) >= 6
    wait_until(lambda: not living(started), seconds=20)


def test_nothing_outlives_close_and_a_call_under_way_is_told(site):
    before, threads = descendants(psutil.Process()), set(threading.enumerate())
    evaluator = api.Evaluator(site.root, "cpu")
    with ThreadPoolExecutor(1) as pool:
        hanging = pool.submit(evaluator.evaluate, source=SPAWNS, task="grayscale")
        wait_until(
            lambda: any(
                os.access(f"/proc/{p.pid}/cwd/spawned", os.F_OK) for p in descendants(psutil.Process())
            )
        )
        started = descendants(psutil.Process()) - before
        evaluator.close()
        assert len(started) >= 6 and living(started) == []
        with pytest.raises(api.UsageError, match="closed"):
            hanging.result()
    assert set(threading.enumerate()) <= threads
    with pytest.raises(api.UsageError, match="closed"):
        evaluator.evaluate(source=HONEST, task="grayscale")
