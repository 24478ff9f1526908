import random

import pytest

from harness.devices.base import AuditMargins
from harness.devices.cuda_monitor import throttle_reasons
from harness.judge.batches import Window
from harness.judge.findings import byte_floor_us, weigh
from harness.judge.sampling import is_enough, summarise
from harness.model import Estimate
from harness.protocol import Reading
from harness.ranking.estimates import median_estimate, score_estimate

H100 = AuditMargins(relative=0.02, per_call_us=11.0, per_batch_us=25.0, ungated_relative=0.0)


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
        return summarise([Reading(100 + rng.gauss(0, noise), 1.0) for _ in range(count)])

    assert not is_enough(timing(10, 0.01))
    assert is_enough(timing(20, 0.01))
    assert not is_enough(timing(20, 1))
    assert is_enough(timing(600, 1))


@pytest.mark.parametrize(
    ("lag", "hidden", "charged"), [(1.6, 0, 85), (1.6, 3, 89.6), (6, 0, 85), (6, 40, 131)]
)
def test_the_wide_reading_is_charged_only_where_it_is_clearly_longer(lag, hidden, charged):
    rng = random.Random(2)
    readings = [
        Reading(85, 1, False, 85 + hidden + lag * rng.uniform(0.8, 1.2), lag * rng.uniform(0.8, 1.2))
        for _ in range(40)
    ]
    assert summarise(readings).time.median_us == pytest.approx(charged, abs=0.5)


def test_an_honest_claim_is_never_contradicted_and_a_scaled_one_always_is():
    rng = random.Random(3)
    for _ in range(1000):
        true_us, calls = 10 ** rng.uniform(1.93, 5), rng.randint(8, 16)
        window = Window(290 + 10 + calls * (true_us + rng.uniform(3, 6)), calls, gated=True, copy_us=0)
        assert weigh(true_us, window, 290, H100).audit.confirmed
        assert weigh(0.8 * true_us, window, 290, H100).contradicts


@pytest.mark.parametrize(
    "window", [Window(290 + 900, 1, gated=False, copy_us=0), Window(290 + 150, 1, gated=True, copy_us=50)]
)
def test_an_excuse_spares_a_claim_without_confirming_it(window):
    finding = weigh(100, window, 290, H100)
    assert not finding.contradicts and not finding.audit.confirmed
    assert weigh(100, Window(50_000, 1, window.gated, window.copy_us), 290, H100).contradicts


@pytest.mark.parametrize(("bound", "confirmed"), [(9, True), (12, False)])
def test_a_short_kernel_is_confirmed_only_by_a_close_bound(bound, confirmed):
    finding = weigh(8, Window(290 + 16 * bound, 16, gated=True, copy_us=0), 290, H100)
    assert (finding.audit.confirmed, finding.contradicts) == (confirmed, False)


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
