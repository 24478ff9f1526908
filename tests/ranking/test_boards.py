import json
import random
from pathlib import Path

import msgspec
import pytest
import yaml

from harness.core.errors import UsageError
from harness.core.model import OLDER_METHODS, DeviceInfo, Verdict
from harness.formats import load_task
from harness.ranking.authors import author_boards
from harness.ranking.boards import build_boards
from harness.ranking.figures import remarks
from harness.ranking.grades import grades
from harness.ranking.history import entered_sendings
from harness.views.tables import board_title
from harness.workspace.folder import Workspace
from harness.workspace.leaderboard import leaderboard_yaml
from harness.workspace.standings import Standings
from harness.workspace.store import Store
from tests.support import REPOSITORY, make_run


def standing(runs, tasks=None):
    return [[(e.rank, e.run.submission) for e in board.entries] for board in build_boards(runs, tasks or {})]


def test_ties_are_with_the_groups_leader_and_do_not_chain():
    runs = [make_run(name, us) for name, us in zip("abcd", (100, 100.4, 100.8, 120), strict=True)]
    assert standing(runs) == [[(1, "a"), (1, "b"), (3, "c"), (4, "d")]]


def test_overlapping_intervals_tie():
    assert standing([make_run("a", 100, spread=0.03), make_run("b", 104, spread=0.03)]) == [
        [(1, "a"), (1, "b")]
    ]


def test_the_latest_run_counts_and_not_the_luckiest():
    assert standing([make_run("a", 50), make_run("b", 80), make_run("a", 100)]) == [[(1, "b"), (2, "a")]]


@pytest.mark.parametrize("verdict", Verdict)
def test_only_a_failure_of_its_own_takes_an_entry_off(verdict):
    stays = verdict in ("accepted", "skipped", "task_error")
    assert standing([make_run("a", 50), make_run("a", None, verdict=verdict)]) == [[(1, "a")]] * stays


def test_devices_and_methods_are_never_mixed():
    others = [
        DeviceInfo(name="other", kind="cuda", method="m"),
        DeviceInfo(name="card", kind="cuda", method="m"),
    ]
    assert len(standing([make_run("a", 1), *(make_run("a", 2, device=device) for device in others)])) == 3


def test_older_versions_are_stale_until_run_again(site):
    task = load_task(site.task)
    runs = [make_run("a", 1), make_run("b", 2), make_run("a", 3, task_version=task.version)]
    runs.append(make_run("torch_compile", 6, task_version=task.version))
    current, stale = build_boards(runs, {task.name: task})
    assert (current.stale, stale.stale) == (False, True)
    assert [(e.run.submission, e.speedup) for e in current.entries] == [("a", 2), ("torch_compile", 1)]
    assert [e.run.submission for e in stale.entries] == ["b"]


def timed_by(method):
    return DeviceInfo(name="card", kind="cuda", method=method)


@pytest.mark.parametrize("method", OLDER_METHODS)
def test_boards_of_older_methods_are_stale_until_run_again(method):
    runs = [make_run("a", 1, device=timed_by(method)), make_run("b", 2, device=timed_by(method))]
    current, stale = build_boards([*runs, make_run("a", 3)], {})
    assert (current.stale, stale.stale, [entry.run.submission for entry in stale.entries]) == (
        False,
        True,
        ["b"],
    )
    assert "timed by an earlier release" in board_title(stale)


def test_the_other_timing_has_a_board_of_its_own_that_grades_nobody(site):
    task = load_task(site.task)
    by_call = {"device": timed_by("call-time/1"), "task_version": task.version, "other_timing": True}
    runs = [make_run("a", 1, task_version=task.version, author="ada")]
    runs += [make_run(name, 9, 1, author=author, **by_call) for name, author in (("a", "ada"), ("b", "ben"))]
    official, other = build_boards(runs, {task.name: task})
    assert (official.method, other.method, other.stale) == ("device-time/1", "call-time/1", False)
    assert "timed otherwise" in board_title(other) and "(" not in board_title(official)
    eligibility = Standings(Workspace(site.root), pytest.fail).eligibility()
    site.edit_task(tolerance={"rtol": 0.5})
    stale = author_boards(runs, {task.name: load_task(site.task)}, by_latest=True)
    assert [grade.status for grade in grades(runs, stale, eligibility, {})] == ["stale", "unranked"]
    graded = grades(runs, author_boards(runs, {task.name: task}, by_latest=True), eligibility, {})
    assert [(grade.status, grade.run.score.median_us) for grade in graded] == [("ranked", 1), ("unranked", 9)]


def test_a_run_with_the_other_timing_is_not_rejudged_and_is_no_newer_version(site):
    standings, task = Standings(Workspace(site.root), pytest.fail), load_task(site.task)
    fields = {"task_version": task.version}
    runs = [make_run("a", 9, 1, source_hash="1", **fields), make_run("a", 5, 2, source_hash="2", **fields)]
    fields |= {"device": timed_by("call-time/1"), "other_timing": True}
    runs += [make_run("a", 30, 3, source_hash="1", **fields), make_run("b", 30, 4, source_hash="3", **fields)]
    (board,) = author_boards(runs, {task.name: task}, by_latest=True)
    assert board.entries[0].score.median_us == 5
    with standings.store.lock():
        for run in runs:
            standings.store.add(run, ())
    assert entered_sendings(standings.store.runs(), standings.eligibility()) == [runs[:1], runs[1:2]]


def test_only_a_change_of_timing_makes_a_new_version_of_the_task(site):
    versions = []
    for timing in (None, "device", "call"):
        site.edit_task(timing=timing)
        versions.append(load_task(site.task).version)
    assert versions[0] == versions[1] != versions[2]
    site.edit_task(timing="wall")
    with pytest.raises(UsageError, match="`timing`: expected device or call, got 'wall'"):
        load_task(site.task)


def test_the_leaderboard_is_stable_and_keeps_names_as_text():
    names = ["no", "1e3", "a: b", "- x", "&a", "#c", "é", "null", "'"]
    runs = [make_run(name, 100, author=name) for name in names]
    content = leaderboard_yaml(build_boards(runs, {}))
    random.Random(0).shuffle(runs)
    assert leaderboard_yaml(build_boards(runs, {})) == content
    entries = yaml.safe_load(content)["boards"][0]["entries"]
    assert [(entry["submission"], entry["author"]) for entry in entries] == [(n, n) for n in sorted(names)]


def test_damaged_records_are_named_and_a_conflicted_leaderboard_is_rebuilt(site):
    good = msgspec.json.encode(make_run("[bold]good\x1b", 100))
    damaged = {
        "torn": good[:90],
        "empty": b"",
        "binary": b"\xff\x00",
        "list": b"[]",
        "deep": b'{"x":' + b"[" * 100_000,
        "zero_time": good.replace(b'"median_us":100', b'"median_us":0'),
        "future": good.replace(b'"format":1', b'"format":2'),
    }
    for name, content in (damaged | {"good": good}).items():
        site.write(f"results/runs/{name}.json", content)
    site.write("leaderboard.yaml", "<<<<<<< ours\n=======\n>>>>>>> theirs\n")
    run = site.run("board")
    assert run.returncode == 0
    assert r"[bold]good\x1b" in run.stdout
    assert all(f"results/runs/{name}.json" in run.stderr for name in damaged)
    assert "upgrade kernel-harness" in run.stderr
    assert len(yaml.safe_load((site.root / "leaderboard.yaml").read_bytes())["boards"][0]["entries"]) == 1
    assert len(list(site.root.glob("results/runs/*.json"))) == len(damaged) + 1


def leaves(tree, place=()):
    if isinstance(tree, dict | list) and tree:
        for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(item, (*place, key))
    else:
        yield place, repr(tree)


def test_a_format_1_record_opens_whole(site):
    stored = (Path(__file__).parents[1] / "data" / "record-format-1.json").read_bytes()
    site.write("results/runs/old.json", stored)
    (run,) = Store(site.root, pytest.fail).runs()
    assert (
        dict(leaves(json.loads(stored))).items() <= dict(leaves(json.loads(msgspec.json.encode(run)))).items()
    )


def test_the_committed_leaderboard_is_what_the_committed_records_give():
    boards = Standings(Workspace(REPOSITORY), pytest.fail).boards()
    assert leaderboard_yaml(boards) == (REPOSITORY / "leaderboard.yaml").read_bytes()


def test_a_remark_names_its_cases_unless_it_is_for_all_of_many():
    (case,) = make_run("one", 5.0).cases
    cases = [msgspec.structs.replace(case, args={"n": n}, includes_host_time=True) for n in range(9)]
    endings = [
        remarks(make_run("one", 5.0, cases=each))[0].rpartition("(")[2]
        for each in (cases, cases[:2], [case, cases[1]])
    ]
    assert endings == ["every case)", "n=0; n=1)", "n=1)"]
