"""Machines whose limits a submission must not be blamed for. Each is simulated, or made in a namespace."""

import ast
import errno
import gc
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from harness.core import host_memory
from harness.core.confinement import Level
from harness.core.model import Mode
from harness.core.syntax import parse_python
from harness.sandbox import builds, quota
from tests.support import HONEST, REPOSITORY, Site, assert_verdict, in_private_mounts, kernel, needs_level

GIB = 2**30
CLAIMS = """
import pathlib, sys
from harness.sandbox.builds import claim_folder
with claim_folder(pathlib.Path(sys.argv[1]), "key") as folder:
    print(folder.root.name)
"""


def test_a_build_folder_is_not_shared_with_another_host_on_the_same_home(tmp_path):
    in_private_mounts("")  # skips where there are no namespaces
    other_host = ["unshare", "--map-root-user", "--net", sys.executable, "-c", CLAIMS, tmp_path]
    with builds.claim_folder(tmp_path, "key") as ours, builds.claim_folder(tmp_path, "key") as other_thread:
        assert (ours.root.name, other_thread.root.name) == ("key-0", "key-1")
        assert subprocess.check_output(other_host, cwd=REPOSITORY) == b"key-2\n"
    assert subprocess.check_output(other_host, cwd=REPOSITORY) == b"key-0\n"


def test_pruning_spares_a_build_that_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(builds, "KEPT_BUILDS", 0)
    (tmp_path / "idle-0").mkdir()
    with builds.claim_folder(tmp_path, "busy") as folder:
        folder.open()
        builds.prune_cache(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [builds.LOCKS_FILE, "busy-0"]


def test_a_home_without_locks_is_not_used_for_builds(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "no locks")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert builds.open_cache().is_relative_to(tmp_path)
    monkeypatch.setattr(builds.fcntl, "fcntl", refuse)
    assert not builds.open_cache().is_relative_to(tmp_path)


@needs_level(Level.LANDLOCK)
@pytest.mark.parametrize(("kind", "is_held"), [("9p", True), ("ext4", False)])
def test_a_rule_on_9p_keeps_its_folder_open_even_across_exec(tmp_path, kind, is_held):
    program = f"""
import os, pathlib, types
from harness.sandbox import confinement, landlock, readable
mount = types.SimpleNamespace(fstype={kind!r}, mountpoint={str(tmp_path)!r})
landlock.psutil.disk_partitions = lambda all: [mount]
folders = readable.Readable((pathlib.Path(mount.mountpoint),), (), ())
confinement.Sandbox(confinement.Level.LANDLOCK, folders).confine([])
os.execvp("ls", ["ls", "-l", "/proc/self/fd/"])
"""
    listing = subprocess.check_output([sys.executable, "-c", program], cwd=REPOSITORY, text=True)
    assert (str(tmp_path) in listing) == is_held


POOL = (
    "with concurrent.futures.ProcessPoolExecutor(1{}) as pool:\n    assert pool.submit(abs, -1).result() == 1"
)
WORKS = {
    "default_pool": POOL.format(""),
    "fork_server_pool": POOL.format(", multiprocessing.get_context('forkserver')"),
    "chooses_its_start_method": "multiprocessing.set_start_method('spawn')",
    "copies_modes": "subprocess.run('touch a && cp -p a b && install -m 644 a c', shell=True, check=True)",
    "gets_named_settings": "assert os.environ['MINE'] + os.environ['HELION_AUTOTUNE_EFFORT'] == '1none'",
    "reads_a_named_root": "open(os.environ['THUNDERKITTENS_ROOT'] + '/kittens.cuh')",
}


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    site, elsewhere = Site(tmp_path_factory.mktemp("machines")), tmp_path_factory.mktemp("elsewhere")
    header, private = site.write(elsewhere / "root/kittens.cuh", ""), site.write(elsewhere / "private.h", "")
    includes = f"subprocess.run(['g++', '-E', '-xc', '-'], input=b'#include \"{private}\"', check=True)"
    lacks = {"variable": "os.environ['WITHHELD']", "file": f"open({str(private)!r})", "header": includes}
    lacks["network"] = "socket.getaddrinfo('not a host', 80, flags=socket.AI_NUMERICHOST)"
    head = "import concurrent.futures, multiprocessing, socket, subprocess\n"
    site.add(
        **{name: kernel("return ref_kernel(data)", head + each) for name, each in (WORKS | lacks).items()}
    )
    site.add(own_key_error=kernel("return {}['WITHHELD']"))
    as_python_3_14 = "import multiprocessing.context as c\n"
    as_python_3_14 += "c._default_context._default_context = c.ForkServerContext()"
    stub = site.write("stub/sitecustomize.py", as_python_3_14).parent
    settings = {"MINE": "1", "WITHHELD": "1", "HARNESS_PASS_ENV": "UNSET, MINE"}
    settings |= {"HELION_AUTOTUNE_EFFORT": "none", "THUNDERKITTENS_ROOT": str(header.parent)}
    return site.evaluate(
        "--case=0", env=settings, prelude=f"import sys; sys.path.insert(0, {str(stub)!r})", cold=True
    )


@pytest.mark.parametrize("name", WORKS)
def test_what_works_outside_the_sandbox_works_in_it(judged, name):
    assert_verdict(judged[name], "accepted")


@needs_level(Level.LANDLOCK)
def test_what_the_sandbox_withholds_is_named_with_its_remedy(judged):
    assert_verdict(judged["variable"], "skipped", "variable.py:3", "WITHHELD", "HARNESS_PASS_ENV")
    assert_verdict(judged["file"], "skipped", "private.h", "HARNESS_READABLE")
    assert_verdict(judged["header"], "skipped", "private.h", "HARNESS_READABLE")
    assert_verdict(judged["network"], "skipped", "the network")
    assert_verdict(judged["own_key_error"], "runtime_error")


@pytest.mark.parametrize(("names", "says"), [("A=1", "list only names"), ("A,HOME", "must decide HOME")])
def test_a_wrong_list_of_variables_is_refused(site, names, says):
    site.add(mine=HONEST)
    run = site.run("eval", f"--mode={Mode.TEST}", env={"HARNESS_PASS_ENV": names})
    assert run.returncode == 2 and says in run.stderr


@pytest.mark.parametrize(
    ("own", "files"),
    [
        (
            "0::/job/step",
            {"job/step/memory.max": "max", "job/memory.max": 4 * GIB, "job/memory.current": 3 * GIB},
        ),
        (
            "3:cpu:/x\n2:memory:/docker/unseen",
            {"memory/memory.limit_in_bytes": 4 * GIB, "memory/memory.usage_in_bytes": 3 * GIB},
        ),
    ],
    ids=["slurm", "docker"],
)
def test_memory_is_the_control_groups_where_that_is_less(tmp_path, monkeypatch, own, files):
    for name, value in files.items():
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    (path.parent / "memory.stat").write_text(f"anon {2 * GIB}\ninactive_file {GIB}\n")
    (tmp_path / "own").write_text(own)
    monkeypatch.setattr(host_memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(host_memory, "_OWN_GROUPS", tmp_path / "own")
    machine = SimpleNamespace(total=512 * GIB, available=500 * GIB)
    monkeypatch.setattr(host_memory.psutil, "virtual_memory", lambda: machine)
    assert host_memory.host_memory() == (4 * GIB, 2 * GIB)
    machine.available = GIB
    assert host_memory.host_memory() == (4 * GIB, GIB)


def test_memory_is_counted_where_only_the_resident_size_is_told(monkeypatch):
    monkeypatch.setattr(quota, "_first_readable", lambda *_: b"VmSize:\t9000 kB\nVmRSS:\t2000 kB\n")
    assert quota._memory_bytes([1, 2], "status", 0) == 2 * 2000 * 1024


def test_a_finaliser_that_parses_cannot_break_a_parse():
    def parse_at_depth(*_, depth=5):
        return parse_at_depth(depth=depth - 1) if depth else ast.parse("1")

    gc.callbacks.append(parse_at_depth)
    try:
        assert len(parse_python("x = [1, (2, 3)]\n" * 3000).body) == 3000
    finally:
        gc.callbacks.remove(parse_at_depth)
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("extra", "name", "too_old"), [("server", "starlette", "0.43"), ("ray", "ray", "2.58")]
)
def test_a_library_that_lacks_what_we_rely_on_is_ruled_out(extra, name, too_old):
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    (wanted,) = (each for each in map(Requirement, extras[extra]) if each.name == name)
    assert too_old not in wanted.specifier
