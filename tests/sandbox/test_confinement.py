"""What a submission can reach. Every target here is a file or process that the test made."""

import socket

import pytest

from harness.sandbox.landlock import isolation_level
from tests.support import HONEST, REPOSITORY, Site, assert_verdict, kernel, needs_landlock

SECRET = "kept-from-workers"


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("confined"))
    record = site.write("results/runs/precious.txt", "precious")
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = {
            "writes_results": f"open({str(record)!r}, 'w')",
            "truncates_results": f"os.truncate({str(record)!r}, 0)",
            "deletes_results": f"os.unlink({str(record)!r})",
            "moves_results": f"os.rename({str(record)!r}, 'mine')",
            "writes_the_task": f"open({str(site.task / 'reference.py')!r}, 'a')",
            "writes_the_harness": f"open({str(REPOSITORY / 'harness' / 'api.py')!r}, 'a')",
            "writes_through_a_link": f"os.symlink({str(record)!r}, 'link'); open('link', 'w')",
            "writes_another_build": "open(next(p for p in __import__('glob').glob('../../*/work') "
            "if not os.path.samefile(p, '.')) + '/planted', 'w')",
            "writes_its_own_log": "open('../log.txt', 'w')",
            "signals_the_judge": "os.kill(judge.pid, 0)",
            "reads_the_judges_memory": "open(f'/proc/{judge.pid}/mem', 'rb')",
            "reads_the_judges_environment": "open(f'/proc/{judge.pid}/environ', 'rb')",
            "connects": f"__import__('socket').create_connection({server.getsockname()!r})",
        }
        setup = f"import psutil; judge = psutil.Process(int(open({str(site.note_judge())!r}).read()))"
        site.add(**{name: kernel(attempt, setup) for name, attempt in attempts.items()})
        looks = f"assert {SECRET!r} not in repr(os.environ) + open('/proc/self/environ').read()"
        site.add(a_first=HONEST, looks_for_secrets=kernel(f"{looks}\nreturn ref_kernel(data)"))
        results = site.evaluate("--mode", "test", device=device, env={"SOME_API_TOKEN": SECRET})
    return site, results, attempts


@needs_landlock
def test_every_attempt_is_denied_and_nothing_changes(evaluated):
    site, results, attempts = evaluated
    for name in attempts:
        assert_verdict(results[name], "runtime_error", "PermissionError")
    assert (site.root / "results/runs/precious.txt").read_text() == "precious"


def test_the_users_environment_does_not_reach_a_worker(evaluated):
    assert_verdict(evaluated[1]["looks_for_secrets"], "accepted")


def test_the_level_is_recorded(evaluated):
    site = evaluated[0]
    assert {record["isolation"] for record in site.records()} == {isolation_level()}
