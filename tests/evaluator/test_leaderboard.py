"""When leaderboard.yaml is written: at the end of an evaluation, and not for each record."""

import pytest

from harness.evaluator import leaderboard
from harness.workspace.folder import Workspace
from harness.workspace.standings import Standings
from tests.support import make_run, wait_until


@pytest.fixture
def standings(site):
    return Standings(Workspace(site.root), print)


@pytest.fixture
def writer(standings):
    return leaderboard.LeaderboardWriter(standings, print)


def record(standings, name):
    with standings.store.lock():
        standings.store.add(make_run(name, 5.0), ())
    standings.entries.ledger.caught_up()


def written(standings):
    return standings.store.leaderboard().decode()


def test_it_is_written_when_the_last_evaluation_ends(standings, writer):
    with writer.evaluation():
        with writer.evaluation():
            record(standings, "first")
        assert not written(standings)
    assert "submission: first" in written(standings)


def test_it_is_written_when_an_evaluation_is_interrupted(standings, writer):
    with pytest.raises(KeyboardInterrupt), writer.evaluation():
        record(standings, "first")
        raise KeyboardInterrupt
    assert "submission: first" in written(standings)


def test_beside_many_records_it_waits_until_the_evaluator_is_idle_or_closed(standings, writer, monkeypatch):
    monkeypatch.setattr(leaderboard, "FEW_RUNS", 0)
    monkeypatch.setattr(leaderboard, "IDLE_S", 1000)
    with writer.evaluation():
        record(standings, "first")
    before_closing = written(standings)
    writer.write()
    assert not before_closing and "submission: first" in written(standings)

    monkeypatch.setattr(leaderboard, "IDLE_S", 0.01)
    with writer.evaluation():
        record(standings, "second")
    wait_until(lambda: "submission: second" in written(standings))
