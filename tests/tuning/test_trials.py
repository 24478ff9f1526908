"""Who goes on to the final, who wins, and how that is shown."""

import io
import random
from dataclasses import replace

from msgspec import structs
from rich.console import Console

from harness.cli.tune_command import _apply
from harness.core.model import CaseResult, Conditions, Estimate, Verdict
from harness.evaluator.comparison import MOST_SIDES
from harness.submission.files import submission_from_text
from harness.tuning.space import space_of
from harness.tuning.trials import Sweep, Trial, leaders, measured
from harness.views.sweeps import print_sweep

SPACE = space_of(submission_from_text("k", "N = 0"), [f"N={','.join(map(str, range(48)))}"])
SETTINGS = SPACE.chosen(48)


def times(*medians_us):
    cases = (
        CaseResult(args={"n": place}, ranked=True, time=Estimate(us, us, us), host_us=1, samples_us=(us,))
        for place, us in enumerate(medians_us)
    )
    return measured(list(cases), "geom")


def trial(number, *first_us, final=()):
    return Trial(SETTINGS[number], Verdict.ACCEPTED, first=times(*first_us), final=times(*final))


def sweep(*trials, present=None):
    return Sweep(SPACE, "task", "card", trials, present or trials[0])


def test_clear_losers_are_dropped_but_not_the_file_or_a_cases_leader():
    firsts = [(900, 900), (100, 100), (101, 101), (102, 102), (108, 108), (120, 120), (50, 800)]
    trials = [trial(number, *first) for number, first in enumerate(firsts)]
    trials.append(Trial(SETTINGS[7], Verdict.WRONG_ANSWER))
    assert [trials.index(each) for each in leaders(trials, trials[0])] == [1, 2, 0, 3, 6, 4]
    assert leaders(trials[-1:], trials[0]) == []


def test_a_setting_is_not_dropped_on_a_disturbed_reading():
    (case,) = times(953).cases
    disturbed = measured([structs.replace(case, conditions=Conditions(disturbances=("other work",)))], "geom")
    trials = [*(trial(number, 64 + number) for number in range(20)), replace(trial(20, 953), first=disturbed)]
    assert trials[-1] in leaders(trials, trials[0])


def test_a_noisy_first_round_nearly_always_keeps_a_setting_within_half_a_percent_of_the_best():
    source, misses = random.Random(3), 0
    for _ in range(200):
        true_us = [100 * (1 + source.expovariate(1 / 0.05)) for _ in SETTINGS]
        trials = [trial(number, us * source.gauss(1, 0.005)) for number, us in enumerate(true_us)]
        kept = [true_us[trials.index(each)] for each in leaders(trials, trials[0])]
        assert len(kept) <= MOST_SIDES
        misses += min(kept) > 1.005 * min(true_us)
    assert misses <= 2


def test_the_final_decides_and_rounds_are_not_mixed():
    lucky, steady = trial(0, 90, 90, final=(130, 110)), trial(1, 100, 100, final=(115, 120))
    dropped = trial(2, 200, 60)
    found = sweep(lucky, steady, dropped)
    assert found.best is steady and not found.present_is_better
    assert [each.trial for each in found.best_by_case()] == [steady, dropped]


def test_the_files_own_values_are_no_winner_unless_they_were_asked_for():
    asked = trial(1, 100, final=(100,))
    found = sweep(asked, present=trial(0, 50, final=(50,)))
    assert found.best is asked and found.present_is_better
    assert sweep(asked, present=trial(0, 50)).present_is_better


def test_the_table_has_a_bar_for_each_time_and_keeps_text_as_text():
    trials = trial(0, 100, final=(200,)), trial(1, 300, final=(100,)), trial(2, 400)
    for encoding, cell in (("utf-8", "█"), ("latin-1", "#")):
        file = io.TextIOWrapper(io.BytesIO(), encoding)
        print_sweep(Console(file=file), replace(sweep(*trials), task="[red]\x1b[2J"))
        file.seek(0)
        lines = file.read().splitlines()
        assert [line.count(cell) for line in lines if "accepted" in line] == [24, 12, 6]
        assert "[red]\\x1b[2J" in lines[1]
        assert lines[-1] == "Best: N=1, at 100.00 µs (50.0% less time than the file as it was)."


def test_a_best_that_cannot_be_told_from_the_file_is_not_written(tmp_path):
    (file := tmp_path / "k.py").write_text("N = 0")
    present = trial(0, 100, final=(100,))
    assert not _apply(file, sweep(present, trial(1, 99, final=(99.8,))), as_json=True)
    assert file.read_text() == "N = 0"
    assert _apply(file, sweep(present, trial(1, 99, final=(98,))), as_json=True)
    assert file.read_text() == "N = 1"
