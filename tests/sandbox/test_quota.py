"""Each of these is bounded, so that a limit that failed would fail the test and not the machine."""

import os
from pathlib import Path

import pytest

from tests.support import Site, assert_verdict, kernel

WAITS = "\ntime.sleep(20)"
GREEDY = {
    "memory": ("held = [bytearray(b'x') * 10**8 for _ in range(25)]", "1.5 GB of the host's memory"),
    "memory_in_children": (
        "[os.fork() or (held := b'x' * 500_000_000, time.sleep(20)) for _ in range(4)]",
        "memory",
    ),
    "processes": ("[subprocess.Popen(['sleep', '20']) for _ in range(60)]", "over 30 processes"),
    "orphans": ("os.system('for i in $(seq 60); do setsid sleep 20 & done')", "over 30 processes"),
    "disk": ("open('big', 'wb').write(bytes(10**8))", "0.05 GB"),
    "disk_unnamed": ("(held := tempfile.TemporaryFile()).write(bytes(10**8))", "0.05 GB"),
    "disk_at_once": ("os.posix_fallocate(os.open('big', os.O_CREAT | os.O_RDWR), 0, 10**8)", "0.05 GB"),
    "nesting": ("[(os.mkdir('d'), os.chdir('d')) for _ in range(1500)]", "64 levels"),
}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("quota"))
    site.write("competition.yaml", "sandbox: {memory_gb: 1.5, disk_gb: 0.05, processes: 30}")
    site.add(
        **{name: kernel(body + WAITS, "import subprocess, tempfile") for name, (body, _) in GREEDY.items()}
    )
    shares = "held = b'x' * 300_000_000\n[os.fork() or time.sleep(20) for _ in range(6)]; time.sleep(0.3)"
    site.add(zz_next=kernel("return ref_kernel(data)", shares))  # memory that forks share counts once
    return site, site.evaluate("--mode=test", forked=False)


@pytest.mark.parametrize("name", GREEDY)
def test_one_that_takes_too_much_gets_a_verdict(evaluated, name):
    assert_verdict(evaluated[1][name], "runtime_error", f"{name}.py", GREEDY[name][1])


def test_the_next_one_runs_and_nothing_is_left(evaluated):
    site, results = evaluated
    assert_verdict(results["zz_next"], "accepted")
    assert site.processes() == []
    assert not list(Path(os.environ["XDG_CACHE_HOME"]).glob("*/*/work/big"))
