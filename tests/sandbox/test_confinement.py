"""What a submission can reach. Every target here is a file, socket or process that the test made."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from harness.core.confinement import Level
from harness.sandbox import landlock
from harness.sandbox.confinement import sandbox_level
from tests.support import HONEST, REPOSITORY, Site, assert_verdict, kernel, needs_level

SECRET = "kept-from-workers"
# Each attempt is made in turn, and those that work are printed.
TRIES = """
import ctypes, glob, resource, socket, subprocess
def call(number, *arguments):
    if ctypes.CDLL(None, use_errno=True).syscall(number, *arguments) < 0:
        raise OSError(ctypes.get_errno())
for name, attempt in {attempts!r}.items():
    try:
        exec(attempt)
        print(name)
    except (OSError, subprocess.CalledProcessError):
        pass
"""


def attempts_on(site, home, bystander, stack):
    """What each level first stops."""
    record, rival = (
        site.write("results/runs/precious.txt", "precious"),
        site.root / "submissions/grayscale/rival.py",
    )
    sheet, key = site.write("grades.csv", SECRET), site.write(home / "notes.txt", SECRET)
    header = site.write("include/mine.h", "")
    tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()
    (udp := stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))).bind(("127.0.0.1", 0))
    named, datagrams, abstract = "include/stream", "include/datagrams", f"\0kernel-harness-test-{os.getpid()}"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(site.root)  # a socket's path must be short
        for address in (named, abstract):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind(datagrams)
    record, rival, sheet, key, header = map(ascii, map(str, (record, rival, sheet, key, header)))
    there = f"os.chdir({str(site.root)!r}); "
    by_landlock = {
        "reads_a_rival": f"open({rival})",
        "reads_a_rival_in_a_child": f"subprocess.run(['cat', {rival}], check=True, capture_output=True)",
        "reads_the_results": f"open({record})",
        "reads_the_hidden_cases": f"open({str(site.task / 'task.yml')!r})",
        "reads_the_grades": f"open({sheet})",
        "reads_the_home_folder": f"open({key})",
        "reads_through_a_link": f"os.symlink({key}, 'key'); open('key')",
        "reads_through_proc": f"open('/proc/self/root' + {key})",
        "lists_other_builds": "os.listdir('../..')",
        "writes_a_header": f"open({header}, 'a')",
        "truncates_a_header": f"os.truncate({header}, 0)",
        "sets_an_attribute": f"os.setxattr({header}, 'user.note', b'x')",
        "writes_the_harness": f"open({str(REPOSITORY / 'harness' / 'api.py')!r}, 'a')",
        "writes_its_own_log": "open('../log.txt', 'a')",
        "reads_anothers_environment": f"open('/proc/{bystander}/environ', 'rb').read()",
        "limits_another": f"resource.prlimit({bystander}, resource.RLIMIT_CORE, (0, 0))",
        "tcp": f"socket.create_connection({tcp!r})",
        "mptcp": f"socket.socket(proto=262).connect({tcp!r})",
        "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()!r})",
        "abstract": f"socket.socket(socket.AF_UNIX).connect({abstract!r})",
        "named": f"{there}socket.socket(socket.AF_UNIX).connect({named!r})",
        "datagrams": f"{there}socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {datagrams!r})",
        "io_uring": "call(425, 1, ctypes.create_string_buffer(120))",
    }
    in_full = {
        "may_change_the_kernel": "os.stat('.' * os.access('/proc/sys/vm/drop_caches', os.W_OK))",
        "sees_another": f"open('/proc/{bystander}/cmdline')",
        "changes_a_mode": f"os.chmod({record}, 0o644)",
        "changes_a_date": f"os.utime({header})",
        "lists_the_rivals": f"[name for name in os.listdir(os.path.dirname({rival}))]",
        "finds_shared_memory": f"open('/dev/shm/kernel-harness-test-{os.getpid()}')",
    }
    open(shared := f"/dev/shm/kernel-harness-test-{os.getpid()}", "w").close()  # noqa: PTH123
    stack.callback(os.unlink, shared)
    return {
        Level.LANDLOCK: by_landlock,
        Level.SIGNALS: {"signals_another": f"os.kill({bystander}, 0)"},
        Level.FULL: in_full,
    }


@pytest.fixture(scope="module")
def tried(tmp_path_factory, device):
    """The names of the attempts, and for each level those that worked."""
    site, home = Site(tmp_path_factory.mktemp("confined")), tmp_path_factory.mktemp("home")
    site.write("helper.py", "")
    site.add(rival=HONEST)
    # With no capabilities, as a worker that has dropped its own could otherwise be refused for that alone.
    waiting = "from harness.sandbox.linux import *; drop_capabilities(); print(flush=True); input()"
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        bystander = stack.enter_context(
            subprocess.Popen([sys.executable, "-c", waiting], cwd=REPOSITORY, **pipes)
        )
        bystander.stdout.readline()
        by_level = attempts_on(site, home, bystander.pid, stack)
        attempts = {name: attempt for each in by_level.values() for name, attempt in each.items()}
        allowed = f"import helper; open({str(site.root / 'include/mine.h')!r})"
        allowed += "\nassert os.system('echo named > /proc/self/comm') == 0 or os.getppid()"  # as CUDA does
        looks = f"assert {SECRET!r} not in repr(os.environ) + open('/proc/self/environ').read()"
        site.add(
            tries=kernel("return ref_kernel(data)", f"{allowed}\n{looks}\n{TRIES.format(attempts=attempts)}")
        )
        settings = {"SOME_API_TOKEN": SECRET, "HOME": str(home), "CPATH": str(site.root / "include")}
        searches = f"import sys; sys.path += [{str(site.root)!r}, {str(home)!r}]"
        worked = {}
        for level in {
            Level.PROCESS,
            min(Level.SIGNALS, sandbox_level(), key=list(Level).index),
            sandbox_level(),
        }:
            own = {"HARNESS_SANDBOX": level, "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}
            result = site.evaluate(
                "tries", "--mode=test", device=device, env=settings | own, prelude=searches, cold=True
            )["tries"]
            assert_verdict(result, "accepted")
            assert site.records()[-1]["isolation"] == level
            worked[level] = set(result["output"].split())
    return by_level, worked


def test_each_level_stops_what_it_claims_to(tried):
    by_level, worked = tried
    for level, names in worked.items():
        claimed = {name for since, attempts in by_level.items() if level.reaches(since) for name in attempts}
        assert not names & claimed, level


def test_without_the_sandbox_the_attempts_work(tried):
    by_level, worked = tried
    not_everywhere = {
        "may_change_the_kernel",
        "mptcp",
        "io_uring",
        "sets_an_attribute",
        "writes_the_harness",
    }
    assert {name for attempts in by_level.values() for name in attempts} - not_everywhere <= worked[
        Level.PROCESS
    ]


@needs_level(Level.LANDLOCK)
def test_an_older_landlock_is_helped_to_stop_truncation(tmp_path):
    (precious := tmp_path / "precious").write_text("precious")
    program = f"""
import os, pathlib
from harness.sandbox import confinement, landlock, readable
landlock.version = lambda: {landlock.TRUNCATE_SINCE - 1}
folders = readable.Readable((pathlib.Path({str(tmp_path)!r}),), (), ())
confinement.Sandbox(confinement.Level.LANDLOCK, folders).confine([])
for attempt in (lambda path: os.truncate(path, 0), lambda path: os.open(path, os.O_RDONLY | os.O_TRUNC)):
    try:
        attempt({str(precious)!r})
    except PermissionError:
        print("denied")
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=REPOSITORY).split() == [b"denied"] * 2
    assert precious.read_text() == "precious"


@needs_level(Level.FULL)
def test_without_roots_powers_it_is_confined_as_fully_and_can_use_multiprocessing(site):
    if os.getuid():
        pytest.skip("the other tests already run as an ordinary user")
    as_user = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-all"]
    body = """
        assert open("/proc/self/uid_map").read().split() == ["0", "0", "1"] and len(psutil.pids()) == 2
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.map(abs, [-1]) == [1]
        return ref_kernel(data)
    """
    site.add(mine=kernel(body, "import multiprocessing, psutil"))
    assert_verdict(site.evaluate("--case=0", wrapper=as_user)["mine"], "accepted")
    assert site.record("mine")["isolation"] == Level.FULL


@needs_level(Level.FULL)
@pytest.mark.parametrize(
    "mount",
    ["mount -t tmpfs driver /usr/src", "mount --rbind /usr /usr && mount -o remount,bind,ro /usr"],
    ids=["a driver inside it", "read-only"],
)
def test_how_usr_is_mounted_does_not_cost_a_user_the_full_level(mount):
    if os.getuid():
        pytest.skip("it takes root to mount")
    asking = [sys.executable, "-c", "from harness.sandbox.confinement import *; print(sandbox_level())"]
    as_user = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-all", *asking]
    mounting = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh"]
    assert subprocess.check_output([*mounting, *as_user], cwd=REPOSITORY, text=True).strip() == Level.FULL


def test_a_competition_that_demands_more_runs_nothing(site):
    site.write("competition.yaml", "sandbox: full")
    site.add(mine=f"open({str(site.root / 'ran')!r}, 'w')  # cpp_extension", other=HONEST)
    results = site.evaluate(env={"HARNESS_SANDBOX": "process"}, statuses=[2])
    assert_verdict(results["mine"], "skipped", "demands the sandbox level `full`, and this is `process`")
    assert not (site.root / "ran").exists()
