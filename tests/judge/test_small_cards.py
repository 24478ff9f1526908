"""Benchmarks that are too large for a card are left out, and boards never mix sets of cases."""

import json
import tempfile
from pathlib import Path

import pytest
import yaml

from harness.core.errors import UsageError
from harness.core.machine import MEMORY_SETTING, usable_bytes
from harness.core.model import DeviceInfo, Verdict
from harness.devices.cpu import CpuDevice
from harness.formats import load_task
from harness.judge.judging import split_by_size
from harness.judge.task_code import open_task_code
from harness.ranking.boards import build_boards
from tests.support import HONEST, REPOSITORY, make_run

GIB = 2**30


def card(gibibytes):
    return DeviceInfo(name="card", kind="cuda", method="m", memory_bytes=int(gibibytes * GIB))


@pytest.mark.parametrize(
    ("name", "left_out_of_8"),
    [
        ("grayscale", [16384]),
        ("row_scan", [16384, 64]),
        ("sum_i64", [2**28]),
        ("dgemm", [8192]),
        ("lane64", []),
        ("linear", []),
        ("attention", []),
        ("add_rmsnorm", []),
    ],
)
def test_a_shipped_task_keeps_its_tests_and_a_ranked_case_on_a_laptop_and_all_on_an_a100(name, left_out_of_8):
    task = load_task(REPOSITORY / "tasks" / name)
    with tempfile.TemporaryDirectory() as folder, open_task_code(task, CpuDevice(), Path(folder)) as code:
        for usable, expected in (
            (usable_bytes(card(8)), left_out_of_8),
            (6e9, left_out_of_8),
            (30 * GIB, []),
        ):
            run, left_out = split_by_size(code, task.cases("cuda"), usable)
            assert [next(iter(case.args.values())) for case in left_out] == expected
            assert any(case.role == "ranked" for case in run)
        assert any(case.role == "ranked" for case in split_by_size(code, task.cases("cuda"), 1)[0])


@pytest.mark.parametrize(
    ("setting", "usable"), [("", 60 * GIB), ("6", 6e9), (" 7.5 GB", 7.5e9), ("999", 80 * GIB)]
)
def test_the_setting_as_people_type_it(monkeypatch, setting, usable):
    monkeypatch.setenv(MEMORY_SETTING, setting)
    assert usable_bytes(card(80)) == usable


@pytest.mark.parametrize("setting", ["0", "-1", "nan", "7,5", "6000 MB"])
def test_a_wrong_setting_is_named(monkeypatch, setting):
    monkeypatch.setenv(MEMORY_SETTING, setting)
    with pytest.raises(UsageError, match=f"{MEMORY_SETTING}: expected gigabytes"):
        usable_bytes(card(80))


def test_a_failure_takes_an_entry_off_the_boards_of_every_set_of_cases():
    small = {"left_out": ({"size": 9},)}
    runs = [make_run("a", 5), make_run("a", 1, 1, **small), make_run("b", 2, 2, **small)]
    assert [len(board.entries) for board in build_boards(runs, {})] == [1, 2]
    (board,) = build_boards([*runs, make_run("a", None, 3, verdict=Verdict.WRONG_ANSWER)], {})
    assert board.left_out == ("size=9",) and [entry.run.submission for entry in board.entries] == ["b"]


def test_with_less_memory_a_run_is_ranked_on_a_board_of_its_own_which_says_so(site):
    site.edit_task(cpu={"tests": [{"size": 6}], "benchmarks": [{"size": 64}, {"size": 512}]})
    site.add(mine=HONEST)
    site.evaluate()
    run = site.run("eval", "--device=cpu", prelude=f"import os; os.environ[{MEMORY_SETTING!r}] = '2.69'")
    assert "Left out, to fit the card's memory: size=512." in run.stdout and "unchanged" not in run.stdout

    boards = json.loads(site.run("board", "--json").stdout)["boards"]
    assert [board["cases"] for board in boards] == [[{"size": 64}, {"size": 512}], [{"size": 64}]]
    written = yaml.safe_load((site.root / "leaderboard.yaml").read_bytes())["boards"]
    assert [board.get("left_out") for board in written] == [None, ["size=512"]]
    site.run("report")
    assert len(list(site.root.glob("report/board-*.svg"))) == 2
    assert "memory: size=512" in next(site.root.glob("report/task-*.html")).read_text()
