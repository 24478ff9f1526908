"""The order in which jobs get their turns, on stand-in devices."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from harness.core.errors import UsageError
from harness.engine import engine
from harness.engine.tickets import JudgeLost
from harness.evaluator.events import Listener
from tests.support import wait_until


def work(name, task="t", act=lambda: None, build=None):
    of_task = SimpleNamespace(public_version=task, may_share_a_judge_with=lambda _: False)
    return SimpleNamespace(name=name, task=of_task, requests=[name], act=act, build=build)


@pytest.fixture
def make_engine(monkeypatch):
    def run(work, batch, more_to_come):
        work.act()
        return work.name

    def make(devices):
        slots = [SimpleNamespace(run=run, wait_until_ready=bool, close=bool) for _ in range(devices)]
        builder = SimpleNamespace(
            needs_building=lambda work, backlog: vars(work).update(backlog=backlog) or work.build,
            build=lambda due, batch: due[0].build(),
        )
        first = SimpleNamespace(builder=builder, will_run=lambda work: [work] * (work.name != "unchanged"))
        backend = SimpleNamespace(
            builds_at_once=2,
            introduce=bool,
            close=bool,
            new_slots=lambda wanted: [slots.pop() for _ in list(slots)],
            local_slots=lambda: [first],
        )
        monkeypatch.setattr(engine, "LocalBackend", lambda *_, **__: backend)
        return engine.Engine()

    return make


def names(started, jobs):
    return [name for _, name in started.run(jobs, Listener())]


def test_every_device_is_used(make_engine):
    together = threading.Barrier(3, timeout=30)
    with closing(make_engine(3)) as started:
        assert sorted(names(started, [work(n, act=together.wait) for n in range(9)])) == list(range(9))


def test_the_backlog_counts_only_what_needs_a_device_and_is_not_finished(make_engine):
    go = threading.Event()
    first, second, later = work("a", act=go.wait), work("b"), work("c", build=bool)

    def jobs():
        yield from (first, work("unchanged"), work("unchanged"), second)
        go.set()

    with closing(make_engine(1)) as started:
        names(started, jobs())
        names(started, [later, work("unchanged")])
    assert (first.backlog, second.backlog, later.backlog) == (1, 2, 1)


def test_builds_overlap_each_other_and_the_judging(make_engine):
    together = threading.Barrier(3, timeout=30)
    jobs = [work("a", build=together.wait), work("b", build=together.wait), work("c", act=together.wait)]
    with closing(make_engine(1)) as started:
        assert sorted(names(started, jobs)) == ["a", "b", "c"]


def test_callers_go_in_order_of_arrival_and_each_ones_works_by_task(make_engine):
    order, go = [], threading.Event()

    def noted(name, task):
        return work(name, task, act=lambda: (go.wait(30), order.append(name)))

    with closing(make_engine(1)) as started, ThreadPoolExecutor(2) as pool:
        pool.submit(names, started, [noted("a1", "a"), noted("b1", "b"), noted("a2", "a")])
        wait_until(lambda: len(started._queue) == 2 and started._unanswered == 3)
        pool.submit(names, started, [noted("a3", "a")])
        wait_until(lambda: len(started._queue) == 3)
        go.set()
    assert order == ["a1", "a2", "b1", "a3"]


def test_work_whose_judge_is_lost_is_tried_three_more_times(make_engine):
    def losing(times):
        left = list(range(times))

        def act():
            if left:
                raise JudgeLost(f"lost {left.pop()}")

        return [work("done", act=act)]

    with closing(make_engine(1)) as started:
        assert names(started, losing(3)) == ["done"]
        with pytest.raises(UsageError, match="lost 0"):
            names(started, losing(4))


def test_a_bug_in_a_devices_thread_reaches_every_caller(make_engine, monkeypatch):
    monkeypatch.setattr(engine, "_next_ticket", lambda *_: 1 / 0)
    with closing(make_engine(1)) as started:
        for _ in range(2):
            with pytest.raises(ZeroDivisionError):
                names(started, [work("a")])
