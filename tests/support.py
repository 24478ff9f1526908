"""A scratch workspace, driven through the real command line."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml

from harness import api
from harness.core.driver import ask_driver
from harness.core.model import CaseResult, DeviceInfo, Estimate, Mode, Run, Verdict
from harness.engine import nurseries
from harness.engine.engine import Engine
from harness.evaluator.evaluator import Evaluator, Keeping
from harness.evaluator.events import Listener
from harness.judge.request import Options
from harness.ranking.estimates import median_estimate
from harness.ranking.ratios import ratio_in_turns
from harness.sandbox.confinement import sandbox_level
from harness.sandbox.keeper import Program
from harness.sandbox.nursery import start_nursery
from harness.views.documents import eval_json
from harness.workspace.folder import find_workspace
from harness.workspace.selection import select
from tests.borrowing import child_nursery

REPOSITORY = Path(__file__).parent.parent
SMALL_CASES = {
    "tests": [{"size": 6}, {"size": 130}],
    "benchmarks": [{"size": 4096}],
    "cpu": {"tests": [{"size": 6}, {"size": 130}], "benchmarks": [{"size": 768}]},
}
HONEST = "from reference import ref_kernel as custom_kernel\n"
# A prelude for commands that time nothing, so that they need not take turns on the device.
NO_TURNS = "import socket; claims.try_claim = lambda _: socket.socket()"
# Tests that run side by side would otherwise wait for each other's turns on the CPU.
OWN_CPU = f"""
import harness.sandbox.claims as claims
claims.try_claim = lambda name, claim=claims.try_claim: claim(name + "-{os.getpid()}" * (name[:3] == "cpu"))
"""
BORROWED_SETTINGS = {"XDG_CACHE_HOME", "HARNESS_SANDBOX"}  # no nursery depends on these
WARM_ENGINES = {}  # by device; conftest.py closes them


def needs_level(level):
    return pytest.mark.skipif(not sandbox_level().reaches(level), reason=f"needs the sandbox level {level}")


@functools.cache
def has_driver():
    return ask_driver() is not None


def borrowing(how="borrow_both"):
    """A prelude that calls this function of tests/borrowing.py, and the descriptors that it needs."""
    shared = _shared_nurseries()
    fds = shared.root.orders.fileno(), shared.workers.orders.fileno()
    return f"import tests.borrowing; tests.borrowing.{how}{fds}\n", fds


def _shared_nurseries():
    """They end with this process."""
    with _starting_the_nurseries:
        return _started_nurseries()


_starting_the_nurseries = threading.Lock()  # threads that each started them would lose all but the last


@functools.cache
def _started_nurseries():
    with contextlib.chdir(REPOSITORY):
        root, commands = start_nursery(*nurseries.PRELOADED), start_nursery("tests.forked_commands")
    workers = child_nursery(root[0], Program("harness.worker.startup:serve_workers", (True, False)))
    return SimpleNamespace(
        root=root[0], workers=workers[0], commands=commands[0], kept=(root, workers, commands)
    )


def _environment(own):
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(REPOSITORY), *sys.path[1:]])} | (own or {})


def _run_forked(args, cwd, env=None):
    order = OWN_CPU, list(map(str, args)), _environment(env), cwd
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as out,
        tempfile.TemporaryFile("w+", encoding="utf-8") as err,
    ):
        fds = out.fileno(), err.fileno(), *borrowing()[1]
        command = _shared_nurseries().commands.spawn(Program("tests.forked_commands:run", order), 2, *fds)
        with contextlib.closing(command):
            status = command.exit_code(600)
        assert status is not None, "the command never ended"
        out.seek(0), err.seek(0)
        return subprocess.CompletedProcess(args, status, out.read(), err.read())


def warm_engine(device):
    if device not in WARM_ENGINES:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("XDG_CACHE_HOME", str(Path(os.environ["XDG_CACHE_HOME"]).with_name("warm")))
            WARM_ENGINES[device] = Engine(device)
            WARM_ENGINES[device].start(for_many=True)
    return WARM_ENGINES[device]


def warm_evaluator(device, workspace=None):
    """An api.Evaluator on the engine that all tests share."""
    engine = warm_engine(device)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("harness.evaluator.evaluator.Engine", lambda *_: engine)
        evaluator = api.Evaluator(workspace, device)
    evaluator._close.detach()
    return evaluator


def kernel(body, setup=""):
    """A submission. `body` starts on line 4 if there is no `setup`, and sees data, x, y and ref_kernel."""
    head = "import os, sys, time, threading, torch; from reference import ref_kernel\n"
    setup = textwrap.dedent(setup).strip("\n")
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return f"{head}{setup + chr(10) if setup else ''}def custom_kernel(data):\n    x, y = data\n{body}\n"


class Site:
    def __init__(self, root, **task_keys):
        self.root = root
        self.task = root / "tasks" / "grayscale"
        shutil.copytree(REPOSITORY / "tasks" / "grayscale", self.task)
        self.edit_task(**SMALL_CASES | task_keys)

    def edit_task(self, **keys):
        path = self.task / "task.yml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_bytes()) | keys))

    def run_in_judge(self, code):
        """The task's code is the way into the judge."""
        with (self.task / "reference.py").open("a") as reference:
            reference.write(f"\n{textwrap.dedent(code)}\n")

    def note_judge(self):
        """Returns the file in which each judge of this task leaves its process id."""
        self.run_in_judge(f"""
            import os, sys
            if "submission" not in sys.modules:
                print(os.getpid(), file=open({str(self.root / "judge.pid")!r}, "w"), flush=True)
        """)
        return self.root / "judge.pid"

    def set_in_judge(self, **constants):
        self.run_in_judge(f"from harness.judge import sampling; vars(sampling).update({constants!r})")

    def write(self, path, content):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return target

    def add(self, task="grayscale", /, **sources):
        for name, source in sources.items():
            self.write(f"submissions/{task}/{name}.py", source)

    def start(self, *args, prelude="", **options):
        return self.start_python(f"{prelude}\nfrom harness.cli.main import main\nmain()", *args, **options)

    def start_python(self, program, *args, env=None, wrapper=(), cold=False, own_path=False, **options):
        """Unless it is `cold` or wrapped, it uses a nursery that has imported torch: the shared one, or a
        copy if it has settings of its own or changes sys.path (`own_path`)."""
        is_own = own_path or not set(env or ()) <= BORROWED_SETTINGS
        if not (cold or wrapper or (is_own and has_driver())):
            prelude, options["pass_fds"] = borrowing("copy" if is_own else "borrow")
            program = prelude + program
        return subprocess.Popen(
            [*wrapper, sys.executable, "-P", "-c", f"{OWN_CPU}\n{program}", *map(str, args)],
            env=_environment(env),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            **{"cwd": self.root} | options,
        )

    def python(self, program, **options):
        """The lines that a user's program prints."""
        process = self.start_python(program, **options)
        stdout, stderr = process.communicate(timeout=600)
        assert process.returncode == 0, stderr
        return stdout.splitlines()

    def run(self, *args, forked=True, **options):
        """A plain command is `forked` from a process that has imported the command line. All that it leaves
        running is then killed, so a test that looks for such processes must turn this off."""
        is_plain = options.keys() <= {"cwd", "env"} and set(options.get("env", ())) <= BORROWED_SETTINGS
        if forked and is_plain and not has_driver():
            done = _run_forked(args, **{"cwd": self.root} | options)
        else:
            process = self.start(*args, **options)
            try:
                printed = process.communicate(timeout=600)
            finally:
                process.kill()
            done = subprocess.CompletedProcess(args, process.returncode, *printed)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def evaluate(self, *args, device="cpu", statuses=(0, 1), **options):
        """Each submission's result, by name."""
        self.last = self.run("eval", "--json", "--device", device, *args, **options)
        assert self.last.returncode in statuses, self.last.stderr
        return {result["submission"]: result for result in json.loads(self.last.stdout)["results"]}

    def judge(self, *paths, device="cpu", task=None, **options):
        """The same results as `evaluate`, from an engine that all tests share, so torch is imported once."""
        engine = warm_engine(device)
        with contextlib.chdir(self.root):
            workspace, options = find_workspace(), Options(**options)
            selections = select(workspace, list(map(Path, paths)), task and str(task), print)
            evaluator = Evaluator(workspace, print)
            evaluator._engine = engine
            runs = evaluator.evaluate_all(selections, options, Keeping(), Listener())
        return {result["submission"]: result for result in json.loads(eval_json(runs, ()))["results"]}

    def records(self):
        return [json.loads(path.read_bytes()) for path in sorted(self.root.glob("results/runs/*.json"))]

    def record(self, submission):
        return next(record for record in self.records() if record["submission"] == submission)

    def ranked(self):
        return [entry.run.submission for board in api.boards(workspace=self.root) for entry in board.entries]

    def processes(self):
        """All that runs from this workspace or from a build folder."""
        places = (str(self.root), os.environ["XDG_CACHE_HOME"])
        return [p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(places)]


def assert_verdict(result, verdict, *fragments):
    assert result["verdict"] == verdict, result["message"]
    for fragment in fragments:
        assert fragment in result["message"], result["message"]


def in_private_mounts(script):
    """A wrapper that runs the script, with the command as its arguments, where it may mount."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs to mount a small file system in a namespace of its own")
    return [*unshare, "sh", "-c", script, "sh"]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def paired_ratio(baseline_us, other_us):
    """What `compare` makes of two sides' samples."""
    sides = (
        CaseResult(args={}, ranked=True, time=median_estimate(us), host_us=1.0, samples_us=tuple(us))
        for us in (baseline_us, other_us)
    )
    return ratio_in_turns(*sides)


def make_run(submission, score_us, minute=0, spread=0.0001, **fields):
    """A record such as an evaluation leaves, for testing what is derived from records."""
    score = score_us and Estimate(score_us, score_us * (1 - spread), score_us * (1 + spread))
    cases = score and (
        CaseResult(args={"size": 8}, ranked=True, time=score, host_us=1.0, samples_us=(score_us,)),
    )
    defaults = {
        "format": 1,
        "id": f"run-{minute}-{abs(hash(submission))}",
        "finished": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute),
        "task": "grayscale",
        "task_version": "v1",
        "submission": submission,
        "source_hash": "0",
        "author": "tester",
        "mode": Mode.RANKED,
        "verdict": Verdict.ACCEPTED,
        "message": "",
        "device": DeviceInfo(name="card", kind="cuda", method="device-time/1"),
        "isolation": "process",
        "libraries": {},
        "score": score,
        "cases": cases or (),
    }
    return Run(**defaults | fields)
