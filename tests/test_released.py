"""What was written against a release, or stored by one, still works."""

import csv
import json
import re
import shutil
import sys

import msgspec
import pytest
import yaml

from harness import api
from harness.workspace.store import Store
from tests.server.serving import Caller, Server
from tests.support import HONEST, OWN_CPU, REPOSITORY, borrowing, kernel, wait_until

DATA = REPOSITORY / "tests" / "data"
# The command line, but for a sweep's final, which would take its whole 2.5 s.
BRIEF_HARNESS = """
import dataclasses, sys
if sys.argv[1] == "tune":
    from harness.tuning import rounds
    rounds.FINAL_EFFORT = dataclasses.replace(rounds.FINAL_EFFORT, cap_s=0)
from harness.cli.main import main
main()
"""


def cut_to(old, new):
    """`new` without the keys that were added since `old`, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def facts_on(pages):
    """Their links and words. Styles, plots' scales and explanations are left out, since they may change."""
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    text = re.sub(r'<(style|ol|figure)\b.*?</\1>|<dl class="legend">.*?</dl>', "", text, flags=re.S)
    text = re.sub(r'<p( class="(note|lead)")?>(?!Judged on|By ).*?</p>', "", text, flags=re.S)
    text = re.sub(r"</?span[^>]*>", "", text)  # diffs have gained colours
    return {*re.findall(r'href="([^"#]*)', text), *re.sub(r"<[^>]*>", " ", text).split()}


def test_a_program_written_against_19efa43(site):
    site.add(quick=HONEST, slow=kernel("time.sleep(0.05)\nreturn ref_kernel(data)"), bad=kernel("return y"))
    site.set_in_judge(MOST_SAMPLES=6)
    # Its commands borrow the nursery too, or each of them would wait for torch to be imported.
    harness = [sys.executable, "-P", "-c", OWN_CPU + borrowing()[0] + BRIEF_HARNESS]
    program = (DATA / "program-19efa43.py").read_text()
    assert site.python(f"import sys; sys.argv[1:] = {harness!r}\n{program}") == [
        "wrong_answer submissions/grayscale/bad.py",
        "gone.py does not exist; check the path",
        "runtime_error test 4",
        "True",
    ]


@pytest.fixture
def gave(site):
    """Makes `site` a competition that 19efa43 ran. Returns the folder of what its commands printed for it."""
    shutil.rmtree(site.task)
    shutil.unpack_archive(DATA / "workspace-19efa43.tar.gz", site.root, filter="data")
    return site.root / "gave"


def printed(site, *args):
    done = site.run(*args)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_records_receipts_and_withdrawals_of_19efa43_are_read_whole(site, gave):
    warnings = []
    store = Store(site.root, warnings.append)
    for shelf, count in ((store.run_shelf, 7), (store.receipt_shelf, 6), (store.withdrawal_shelf, 1)):
        written = [json.loads(path.read_bytes()) for path in sorted(shelf.folder.iterdir())]
        read = json.loads(msgspec.json.encode(shelf.read()))
        assert not warnings
        assert len(written) == count and cut_to(written, read) == written
    assert all(store.stored_sources(run.source_hash) for run in store.runs())


def test_the_boards_and_grades_of_19efa43_stay_as_they_were(site, gave):
    leaderboard = site.root / "leaderboard.yaml"
    written = yaml.safe_load(leaderboard.read_bytes())
    leaderboard.unlink()  # so that it has to be made again
    for name, flags in (("board.json", []), ("board-by-author.json", ["--by-author"])):
        old = json.loads((gave / name).read_bytes())
        for board in old["boards"] if flags else ():  # the baseline was ranked among the authors
            board["entries"] = [entry for entry in board["entries"] if entry["submission"] != "plain"]
        assert cut_to(old, json.loads(printed(site, "board", "--json", *flags))) == old
    assert cut_to(written, yaml.safe_load(leaderboard.read_bytes())) == written
    # José's late entry and his withdrawn one are both faster than these.
    assert site.ranked() == ["mine", "mine-José", "plain"]

    sheets = (gave / "grades.csv").read_text(encoding="utf-8"), printed(site, "board", "--format", "csv")
    old, new = (list(csv.DictReader(sheet.splitlines())) for sheet in sheets)
    assert old.pop()["submission"] == "plain"  # the baseline, which was graded
    assert len(old) == 2 and cut_to(old, new) == old


def test_the_histories_of_19efa43_stay_as_they_were(site, gave, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")  # as when they were printed
    for name in ("plain", "mine", "mine-José", "wrong", "regretted", "late"):
        assert printed(site, "history", name) == (gave / f"history-{name}.txt").read_text(encoding="utf-8")


def test_the_report_of_19efa43_loses_no_page_and_no_fact(site, gave):
    assert printed(site, "report") == (gave / "report.txt").read_text()
    pages = sorted((gave / "report").glob("[!.]*"))
    assert len(pages) == 21
    (no_curve,) = (page.name for page in pages if page.name.startswith("throughput-"))  # it had one size
    for page in (page for page in pages if page.name != no_curve):
        # The authors' pages and the front page no longer rank the baseline, so the whole site is searched.
        is_rearranged = page.name.startswith(("index", "author"))
        new = facts_on(
            site.root.glob("report/*.html") if is_rearranged else [site.root / "report" / page.name]
        )
        lost = facts_on([page]) - new - {no_curve, "throughput", "judge-host-clock/1", "Plots"}
        assert not lost and (site.root / "report" / page.name).is_file(), page.name


def test_the_tasks_and_results_of_7a55dd4_open_whole(site):
    shutil.rmtree(site.task)
    shutil.unpack_archive(DATA / "workspace-7a55dd4.tar.gz", site.root, filter="data")
    stored = (site.root / "leaderboard.yaml").read_text(encoding="utf-8")
    written = yaml.safe_load(stored.replace("% of light", "% of peak").replace("unaudited", "time in doubt"))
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
