import random

import pytest

from harness.core.model import Estimate
from harness.devices.cpu_clock import CpuClock
from harness.devices.cuda_monitor import throttle_reasons
from harness.judge.sampling import is_enough
from harness.judge.timing.summary import EmptyWindows, byte_floor_us, summarise
from harness.judge.timing.window import Observation
from harness.ranking.estimates import median_estimate, score_estimate, spread_ties
from harness.ranking.ratios import indistinguishable, paired_ratio
from harness.worker.protocol import Reading

EXCESS_US, MARGIN_US, EVENTS_US = 8.0, 1.5, 6.0


def seen(claim_us, window_us, waited=False, intruded=False):
    return Observation(window_us + EXCESS_US, 5000.0, Reading(claim_us, 1.0, False), waited, intruded)


def ranked(rng, true_us, scale=1.0, events_us=EVENTS_US, count=40, **how):
    """A worker on a noisy clock, which scales its claims and may leave its events out."""
    timed = [seen(scale * true_us, true_us + events_us + rng.gauss(0, 0.5), **how) for _ in range(count)]
    untimed = [seen(None, true_us + rng.gauss(0, 0.5), **how) for _ in range(10)]
    return summarise(timed, untimed, EXCESS_US, MARGIN_US)


@pytest.mark.parametrize(("count", "low", "high"), [(6, 1, 6), (10, 2, 9), (20, 6, 15), (100, 40, 61)])
def test_the_interval_takes_the_textbook_order_statistics(count, low, high):
    estimate = median_estimate(random.Random(count).sample(range(1, count + 1), count))
    assert estimate == Estimate((count + 1) / 2, low, high)


@pytest.mark.parametrize("count", [6, 20, 75])
def test_the_interval_covers_the_true_median_of_a_skewed_distribution(count):
    rng = random.Random(count)
    estimates = [median_estimate([rng.lognormvariate(0, 1) for _ in range(count)]) for _ in range(2000)]
    assert 0.935 < sum(e.low_us <= 1 <= e.high_us for e in estimates) / 2000 < 0.985


def test_ties_and_outliers_do_not_upset_it():
    assert median_estimate([5.0] * 18 + [900.0, 0.1]) == Estimate(5.0, 5.0, 5.0)


@pytest.mark.parametrize(("rule", "expected"), [("geom", 4), ("mean", 8.5)])
def test_the_score_follows_the_rule(rule, expected):
    score = score_estimate([Estimate(1, 0.5, 2), Estimate(16, 8, 32)], rule)
    assert (score.median_us, score.low_us, score.high_us) == pytest.approx(
        (expected, expected / 2, expected * 2)
    )


def test_sampling_stops_when_the_interval_is_tight_and_not_before():
    rng = random.Random(1)

    def timing(count, noise):
        return summarise(
            [seen(100 + rng.gauss(0, noise), 90) for _ in range(count)], [], EXCESS_US, MARGIN_US
        )

    assert not is_enough(timing(10, 0.01))
    assert is_enough(timing(20, 0.01))
    assert not is_enough(timing(20, 1))
    assert is_enough(timing(600, 1))


def test_an_honest_claim_stands_and_no_forged_one_gains_more_than_the_margin():
    rng = random.Random(3)
    for _ in range(500):
        true_us = round(10 ** rng.uniform(0.7, 5), 3)
        honest = ranked(rng, true_us)
        assert honest.time.median_us == pytest.approx(true_us, abs=0.001)
        assert honest.refined and not honest.outlasted_its_timer
        forged = ranked(rng, true_us, rng.choice([0.01, 0.5, 0.9, 0.97]), rng.choice([0, 3, EVENTS_US]))
        assert min(forged.samples_us) > true_us - MARGIN_US - 3
        assert forged.time.median_us > true_us - MARGIN_US - 1


def test_with_no_untimed_call_the_timer_is_allowed_a_small_share_and_at_most_14_us():
    for true_us, allowed_us in ((20, 0.06), (2000, 6), (10**6, 14)):
        timing = summarise([seen(1.0, true_us)] * 6, [], EXCESS_US, MARGIN_US)
        assert timing.time.median_us == pytest.approx(true_us - MARGIN_US - allowed_us)


def test_a_call_that_waits_or_is_intruded_on_is_charged_for_it():
    rng = random.Random(4)
    waited, intruded = ranked(rng, 85, 0.5, waited=True), ranked(rng, 85, intruded=True)
    assert waited.waited and waited.time.median_us == pytest.approx(85 + 30 - MARGIN_US, abs=1)
    assert intruded.intruded and intruded.time.median_us == 5000 - MARGIN_US
    assert not waited.outlasted_its_timer and not intruded.outlasted_its_timer
    assert ranked(rng, 85, 0.5).outlasted_its_timer


def test_a_kernel_that_the_judge_reads_a_little_longer_is_charged_but_not_marked():
    # As an H100 read a matrix product on one stream.
    timing = summarise([seen(50.4, 61.7)] * 20, [seen(None, 54.2)] * 10, EXCESS_US, MARGIN_US)
    assert timing.time.median_us == pytest.approx(52.7) and not timing.outlasted_its_timer


def test_a_busy_machine_does_not_make_the_empty_window_look_dearer():
    windows = EmptyWindows()
    for window_us in [3.0] * 12 + [900.0] * 20:
        windows.add(seen(None, window_us), seen(3.0, 9.0))
    windows.add(seen(None, -300, intruded=True), seen(3.0, 9.0))
    assert (windows.excess_us(CpuClock.typical_share), windows.wanted()) == (EXCESS_US, 2)


def test_the_board_and_compare_tie_the_same_kernels():
    rng = random.Random(5)
    outcomes = set()
    for _ in range(500):
        one_us = 10 ** rng.uniform(0.5, 3.5)
        other_us = one_us + rng.choice([-1, 1]) * rng.uniform(0, max(0.5, 0.01 * one_us))
        tie = paired_ratio({}, [one_us] * 20, [other_us] * 20).finding not in ("faster", "slower")
        assert indistinguishable(Estimate(*[one_us] * 3), Estimate(*[other_us] * 3)) == tie
        assert tie == (abs(one_us - other_us) <= max(0.25, 0.005 * min(one_us, other_us)))
        outcomes.add(tie)
    assert outcomes == {True, False}


def test_the_byte_floor_allows_for_the_cache():
    assert byte_floor_us(350_000_000, 50_000_000, 3e12) == pytest.approx(100)
    assert (
        byte_floor_us(1_000, 50_000_000, 3e12)
        == byte_floor_us(None, 0, 3e12)
        == byte_floor_us(9, 0, None)
        == 0
    )


def test_idling_is_not_throttling():
    assert throttle_reasons(0x01 | 0x02) == []
    assert throttle_reasons(0x01 | 0x04) == ["the GPU was throttled by its power cap"]


@pytest.mark.parametrize("tick_us", [0.032, 0.5, 1.024])
def test_on_a_coarse_timer_an_interval_has_width_and_holds_the_true_time(tick_us):
    rng, held = random.Random(9), 0
    for _ in range(200):
        true_us = rng.uniform(20, 100)
        readings = [round((true_us / tick_us + rng.random()) // 1 * tick_us, 3) for _ in range(20)]
        estimate = median_estimate(spread_ties(readings))
        assert estimate.high_us > estimate.low_us
        held += estimate.low_us <= true_us <= estimate.high_us
    assert held >= 180
