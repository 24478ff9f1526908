"""From calls to a time, on a simulated card. benchmarks/ measures the same on a real one."""

import random
import statistics
from types import SimpleNamespace

import pytest

from harness.devices.cpu_clock import CpuClock
from harness.devices.cuda_monitor import throttle_reasons
from harness.devices.metering import Metering
from harness.judge import sampling
from harness.judge.sampling import rest, time_case
from harness.judge.timing.calibration import calibrate
from harness.judge.timing.summary import LEAST_MARGIN_US, MOST_MARGIN_US, WAITING_US, byte_floor_us
from harness.judge.timing.window import Observation
from harness.ranking.estimates import SAMPLES_TO_SEE_GROUPS, score_estimate
from harness.ranking.ratios import indistinguishable, ratio_in_turns
from harness.tuning.rounds import FIRST_EFFORT
from harness.worker.protocol import Reading
from tests.judge.simulated_card import (
    CALIBRATION,
    EVENTS_OVER_TRACE_US,
    STALL_US,
    WHOLE_SPAN_US,
    SimulatedRunner,
)

EVERY_CALL = range(10**6)


def timed(true_us, effort=None, **how):
    (result,) = time_case([SimulatedRunner(true_us, **how)], effort)
    return result


def test_an_honest_kernel_is_ranked_by_its_trace_and_seldom_raised():
    rng, errors_us = random.Random(1), []
    for seed in range(200):
        true_us = 1.5 * 1000 ** rng.random()
        result = timed(true_us, seed=seed, offset_us=rng.uniform(-0.6, 0.6))
        errors_us.append(abs(result.time.median_us - true_us))
        assert result.audit.confirmed and not (result.charged_all_streams or result.includes_host_time)
    assert max(errors_us) < 0.2 and statistics.median(errors_us) < 0.02


@pytest.mark.parametrize("tracing_us", [None, 40.0])
def test_events_are_used_where_there_is_no_trace_or_it_slows_the_launches(tracing_us):
    result = timed(600, tracing_us=tracing_us)
    assert result.timed_by == "events"
    assert result.time.median_us == pytest.approx(600 + EVENTS_OVER_TRACE_US, abs=0.1)


def test_a_long_kernel_gets_no_trace_and_no_lean_call_unless_it_only_looked_long_at_first():
    time_case([long := SimulatedRunner(5000)])
    assert set(long.calls) == {Metering.EVENTS} and not long.moves

    class SlowAtFirst(SimulatedRunner):
        def call(self, *args, **options):
            self.true_us = 5000 if len(self.calls) < sampling.WARM_UP_CALLS else 85
            return super().call(*args, **options)

    (result,) = time_case([short := SlowAtFirst(85)])
    assert Metering.LEAN in short.calls
    assert result.time.median_us == pytest.approx(85, abs=EVENTS_OVER_TRACE_US + 0.1)


def test_no_forged_claim_gains_much_more_than_the_margin():
    rng = random.Random(3)
    for seed in range(300):
        true_us, less_us = 1.5 * 10 ** rng.uniform(0, 5), rng.uniform(0.3, 2)
        forgeries = [lambda us: us / 100, lambda us: 0.9 * us, lambda us: max(us - less_us, 0.1)]  # noqa: B023
        time = timed(true_us, seed=seed, claim=rng.choice(forgeries)).time
        most_us = (LEAST_MARGIN_US if true_us < 20 else MOST_MARGIN_US) + 0.6
        most_us += min(0.003 * true_us, 14) * (true_us > 1500)
        assert true_us - time.median_us <= most_us


def test_no_forger_is_quicker_than_an_empty_kernel():
    forged = timed(1.5, claim=lambda us: us / 100, offset_us=-1)
    assert (min(forged.samples_us), forged.timed_by) == (CALIBRATION.trace_us, "judge")


def test_a_tasks_own_reference_needs_one_lean_call_and_a_submission_more():
    runners = [SimulatedRunner(30, offset_us=-1, is_the_reference=each) for each in (True, False)]
    assert [time_case([runner])[0].timed_by for runner in runners] == ["trace", "trace"]
    assert [runner.calls.count(Metering.LEAN) for runner in runners] == [1, sampling.FEWEST_LEAN_CALLS]


def test_a_forger_cannot_stretch_its_interval_into_a_tie_with_a_faster_kernel():
    every_other = iter(EVERY_CALL)
    stretched = timed(6, claim=lambda us: 0.001 if next(every_other) % 9 < 4 else us)
    assert not indistinguishable(timed(4).time, stretched.time)


def test_work_that_the_events_miss_is_charged_and_marked():
    result = timed(85, tracing_us=None, claim=lambda us: 3.0)
    assert result.charged_all_streams and result.timed_by == "judge"
    assert not timed(50, tracing_us=None, claim=lambda us: us - 3).charged_all_streams
    assert not timed(650, offset_us=20).charged_all_streams  # as a model of many launches reads


@pytest.mark.parametrize("host_us", [200, 5_000, 80_000, 3e6])
def test_slow_python_is_never_charged_to_device_time(host_us):
    result = timed(50, host_us=host_us)
    assert result.time.median_us == pytest.approx(50, abs=0.1)
    assert result.limited_by == "launching" and not result.includes_host_time


@pytest.mark.parametrize("waits_from", [0, 10, 24])
def test_a_kernel_that_waits_is_charged_whole_calls_and_never_a_mixture(waits_from):
    result = timed(20, waits_from=waits_from)
    assert result.includes_host_time and result.limited_by is None
    assert min(result.samples_us) > 20 + WAITING_US


def test_call_time_counts_the_python_and_says_what_the_device_took():
    bound_by_python = timed(600, host_us=3000, ranks_device_time=False)
    assert bound_by_python.time.median_us == pytest.approx(3000, rel=0.01)
    assert (round(bound_by_python.device_us, -1), bound_by_python.limited_by) == (600, "launching")
    assert not bound_by_python.includes_host_time
    assert indistinguishable(bound_by_python.time, timed(600, host_us=3300, ranks_device_time=False).time)

    bound_by_the_gpu = timed(3000, host_us=200, ranks_device_time=False)
    assert (bound_by_the_gpu.device_us, bound_by_the_gpu.limited_by) == (None, "device")
    assert not indistinguishable(bound_by_the_gpu.time, timed(3060, ranks_device_time=False).time)


@pytest.mark.parametrize(
    ("true_us", "keeps_its_inputs", "host_us", "limit"),
    [
        (2, True, 20, "launching"),
        (60, True, 20, "device"),
        (60, False, 120, None),
        (150, False, 120, "device"),
    ],
)
def test_launching_is_judged_by_a_loop_and_not_by_a_process_just_woken(
    true_us, keeps_its_inputs, host_us, limit
):
    result = timed(true_us, keeps_its_inputs=keeps_its_inputs)
    assert (result.host_us, result.limited_by) == (host_us, limit)


def test_sampling_stops_when_the_interval_is_tight_and_not_before():
    steady, noisy = timed(100, noise_us=0.01), timed(100, noise_us=0.7)
    assert (
        len(steady.samples_us) == sampling.USUAL_SAMPLES < 40 < len(noisy.samples_us) < sampling.MOST_SAMPLES
    )
    assert noisy.time.high_us - noisy.time.low_us <= 0.003 * 101


def test_sampling_does_not_chase_a_median_that_lies_between_two_equal_groups():
    results = [timed(60, seed=seed, stalled_share=0.5) for seed in range(40)]
    stopped = [each for each in results if len(each.samples_us) == SAMPLES_TO_SEE_GROUPS]
    assert len(stopped) > 30
    assert statistics.median(each.time.high_us - each.time.low_us for each in stopped) > 0.9 * STALL_US
    seldom = [timed(60, seed=seed, stalled_share=0.2).time for seed in range(40)]
    assert all(time.high_us - time.low_us <= 0.003 * 61 for time in seldom)


@pytest.mark.parametrize(("launches", "apart_us", "more_us"), [(1, 0.03, 0.1), (3, 0.38, 0.55)])
def test_compare_tells_a_slower_kernel_from_what_two_processes_make_of_one(launches, apart_us, more_us):
    """`apart_us` is how far apart an H200 usually read copies of a kernel."""

    def findings(extra_us):
        sides = ([(3, seed), (3 + extra_us, 1000 + seed)] for seed in range(1, 201))
        pairs = ([SimulatedRunner(*side, launches=launches) for side in pair] for pair in sides)
        return [ratio_in_turns(*time_case(pair)).finding for pair in pairs]

    assert findings(more_us).count("slower") >= 190
    assert sum(finding in ("faster", "slower") for finding in findings(apart_us)) <= 10


def test_compare_samples_a_noisy_short_kernel_until_it_can_see_three_percent():
    sides = ([(3, seed), (3.09, 1000 + seed)] for seed in range(1, 41))
    pairs = ([SimulatedRunner(*side, noise_us=0.1) for side in pair] for pair in sides)
    assert [ratio_in_turns(*time_case(pair)).finding for pair in pairs].count("slower") >= 38


def test_sides_stay_on_the_same_inputs_when_one_misses_the_gate():
    quick, slow = SimulatedRunner(5), SimulatedRunner(5, host_us=50_000)
    time_case([quick, slow])
    assert len(quick.calls) == len(slow.calls) and quick.moves == slow.moves > 0


def test_a_brief_run_outlasts_a_disturbance():
    result = timed(61, FIRST_EFFORT, intruded=range(12))
    assert result.time.median_us == pytest.approx(61, abs=0.1)
    assert result.audit.confirmed and not result.conditions.disturbances


def test_calls_that_are_always_intruded_on_are_charged_their_whole_span(monkeypatch):
    monkeypatch.setitem(sampling.TIME_CAP_S, "cuda", 0.01)
    result = timed(85, intruded=EVERY_CALL)
    assert result.time.median_us == pytest.approx(WHOLE_SPAN_US, abs=16)
    assert result.conditions.disturbances and not (result.audit.confirmed or result.charged_all_streams)


@pytest.fixture
def rests_s(monkeypatch):
    """Every call counts as heavy."""
    monkeypatch.setattr(rest, "HEAVY_CALL_S", 0)
    monkeypatch.setattr(rest, "time", SimpleNamespace(sleep=(taken := []).append))
    monkeypatch.setattr(sampling, "MOST_SAMPLES", 20)
    return taken


def test_the_power_cap_marks_a_run_only_if_it_stays_noisy(rests_s):
    assert not timed(18_000, noise_us=2000).conditions.disturbances and not rests_s
    assert not timed(18_000, noise_us=50, is_power_capped=True).conditions.disturbances
    assert "power cap" in timed(18_000, noise_us=2000, is_power_capped=True).conditions.disturbances[0]


def test_once_the_card_meets_its_power_cap_it_rests_after_each_call_and_earlier_samples_go(rests_s):
    class Throttled(SimulatedRunner):
        def call(self, *args, **options):
            self.true_us, self.is_power_capped = 18_000 if rests_s else 20_000, len(self.calls) == 6
            return super().call(*args, **options)

    (result,) = time_case([runner := Throttled(0)])
    assert max(result.samples_us) < 18_010 and len(rests_s) == len(runner.calls) - 6


def test_the_cases_of_a_score_share_its_precision():
    (alone,), (among_many,) = (
        time_case([SimulatedRunner(100, noise_us=0.7)], None, count) for count in (1, 16)
    )
    assert len(alone.samples_us) > 4 * len(among_many.samples_us)
    score = score_estimate([among_many.time] * 16, "geom")
    assert score.high_us - score.low_us <= 0.003 * 101


def test_idling_and_the_power_cap_are_not_throttling():
    assert throttle_reasons(0x01 | 0x02 | 0x04) == []
    assert throttle_reasons(0x01 | 0x20) == ["the GPU was throttled by its temperature"]


def test_a_busy_machine_does_not_make_the_empty_window_look_dearer():
    windows_us = iter([-300.0] + [900.0] * 7 + [3.0] * 4)

    def empty_call(metering):
        open_us = next(windows_us)
        return Observation(open_us, 0.0, Reading(None, 1.0, False), queued=False, intruded=open_us < 0)

    assert calibrate(empty_call, CpuClock(), for_device_time=False).window_us == 3.0


def test_a_worker_is_calibrated_against_its_own_trace_and_events():
    clock = SimpleNamespace(can_queue=True, typical_share=0.5)
    runner = SimulatedRunner(0.6, noise_us=0)
    found = calibrate(lambda metering: runner.call(metering, 0.01), clock, for_device_time=True)
    assert (found.trace_us, found.events_us) == pytest.approx((0.6, 3.0))
    assert found.window_us == pytest.approx(runner.calibration.window_us, abs=0.3)


def test_the_byte_floor_allows_for_the_cache():
    assert byte_floor_us(350_000_000, 50_000_000, 3e12) == pytest.approx(100)
    assert byte_floor_us(1_000, 50_000_000, 3e12) == byte_floor_us(None, 0, 3e12) == 0
    assert byte_floor_us(9, 0, None) == 0


@pytest.mark.parametrize(("cases", "samples"), [(1, 20), (4, 20), (7, 12), (16, 8)])
def test_a_short_kernels_places_are_shared_among_a_scores_cases(cases, samples):
    (result,) = time_case([SimulatedRunner(5, noise_us=0.01)], cases_in_score=cases)
    assert len(result.samples_us) == samples


def test_each_gap_between_launches_widens_a_traces_resolution():
    resolutions_us = [timed(5, launches=count).time.resolution_us for count in (1, 2, 3, 9)]
    assert resolutions_us == pytest.approx([0.05, 0.25, 0.45, 0.5])
