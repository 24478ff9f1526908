"""What was written against a release, or stored by one, still works."""

import json
import shutil

import yaml

from harness import api
from tests.server.serving import Caller, Server
from tests.support import HONEST, REPOSITORY, kernel, wait_until

DATA = REPOSITORY / "tests" / "data"


def test_a_program_written_against_7a55dd4(site):
    site.add(quick=HONEST, slow=kernel("time.sleep(0.05)\nreturn ref_kernel(data)"), bad=kernel("return y"))
    assert site.python((DATA / "program-7a55dd4.py").read_text()) == [
        "wrong_answer submissions/grayscale/bad.py",
        "gone.py does not exist; check the path",
    ]


def test_the_tasks_and_results_of_7a55dd4_open_whole(site):
    shutil.rmtree(site.task)
    shutil.unpack_archive(DATA / "workspace-7a55dd4.tar.gz", site.root, filter="data")
    written = yaml.safe_load((site.root / "leaderboard.yaml").read_bytes())
    for record in site.records():  # the archive holds each source once
        kept = site.root / "results" / "sources" / record["source_hash"]
        shutil.copytree(kept, site.root / "submissions" / record["task"] / record["submission"])
    boards = api.boards(workspace=site.root)
    assert sum(len(board.entries) for board in boards) == len(site.records()) == 27
    assert {(board.method, board.stale) for board in boards} == {("context-events/1", True)}  # for its method

    shown = site.run("board", "--json")
    assert not shown.stderr and len(json.loads(shown.stdout)["boards"]) == 5
    written["boards"] = [board | {"stale": True} for board in written["boards"]]
    assert yaml.safe_load((site.root / "leaderboard.yaml").read_bytes()) == written
    assert "27 runs" in site.run("report").stdout


def test_a_server_that_was_stopped_with_database_1_goes_on(site):
    shutil.rmtree(site.task)
    shutil.unpack_archive(DATA / "served-database-1.tar.gz", site.root, filter="data")
    with Server(site) as server:
        ada = Caller(server, "kh_" + "0" * 48)
        results = [ada.outcome(number)["result"] for number in (1, 2, 3)]
        assert [each["submission"] for each in results] == ["entered", "practice", "waiting"]
        assert {each["verdict"] for each in results} == {"accepted"}
        wait_until(lambda: len(site.records()) == 3)  # the first was waiting to be rejudged
        # The stored run keeps a board of its own where the CPU is another model.
        wait_until(lambda: ["entered", "waiting"] in map(sorted, server.stranger().ranked_by_board()))
