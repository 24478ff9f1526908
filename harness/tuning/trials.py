"""What became of each setting, and the choices that are made from it, as pure functions."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.model import CaseResult, Estimate, FailureDetails, Verdict, is_scorable
from harness.core.text import first_line
from harness.evaluator.comparison import MOST_SIDES
from harness.ranking.estimates import score_estimate
from harness.ranking.ratios import indistinguishable
from harness.task.schema import RankingRule
from harness.tuning.space import Setting, Space

CLEARLY_SLOWER = 1.10  # a few samples are not out by this much
SURE_SEATS = 3  # these go on however far behind they are, in case the first was lucky


@dataclass(frozen=True)
class Measurement:
    score: Estimate
    cases: tuple[CaseResult, ...]

    @property
    def is_disturbed(self) -> bool:
        return any(
            case.conditions.disturbances or (case.audit and not case.audit.confirmed) for case in self.cases
        )


@dataclass(frozen=True)
class Trial:
    setting: Setting
    verdict: Verdict
    message: str = ""
    failure: FailureDetails | None = None
    first: Measurement | None = None  # a few samples, alone. A setting that has failed keeps no times
    final: Measurement | None = None  # in turns with the other leaders

    @property
    def measurement(self) -> Measurement | None:
        return self.final or self.first


@dataclass(frozen=True)
class CaseBest:
    trial: Trial
    result: CaseResult


@dataclass(frozen=True)
class Sweep:
    space: Space
    task: str
    device: str
    trials: tuple[Trial, ...]  # those asked for, in the order in which they were chosen
    present: Trial  # the file as it is. It is one of the trials only if it was asked for

    @property
    def best(self) -> Trial | None:
        finalists = [(trial.final.score.median_us, trial) for trial in self.trials if trial.final]
        return min(finalists, key=lambda pair: pair[0])[1] if finalists else None

    @property
    def why_no_best(self) -> str | None:
        if self.best:
            return None
        for verdict in (Verdict.ACCEPTED, Verdict.SKIPPED):
            if example := next((trial for trial in self.trials if trial.verdict == verdict), None):
                return f"no setting could be timed: {first_line(example.message)}"
        return "every setting failed"

    @property
    def present_is_better(self) -> bool:
        """Than the best of those that were asked for, in the last round that it was in."""
        best, ours = self.best, self.present.measurement
        theirs = best and (best.final if self.present.final else best.first)
        return bool(ours and theirs and ours.score.median_us < theirs.score.median_us)

    @property
    def ties_with_present(self) -> bool:
        """Whether the final could not tell the best from the file as it is."""
        ours, theirs = self.present.final, self.best and self.best.final
        return bool(ours and theirs and indistinguishable(ours.score, theirs.score))

    def best_by_case(self) -> list[CaseBest]:
        """By the final where the case's leader was in it. Times of different rounds are never compared."""
        finals = [(trial, trial.final) for trial in self.trials if trial.final]
        return [
            _fastest(finals, place) if leader.trial.final else leader
            for place, leader in enumerate(_case_leaders(self.trials))
        ]


def measured(cases: Sequence[CaseResult], rule: RankingRule) -> Measurement | None:
    ranked = [case.time for case in cases if case.ranked]
    return Measurement(score_estimate(ranked, rule), tuple(cases)) if ranked and is_scorable(cases) else None


def leaders(trials: Sequence[Trial], present: Trial) -> list[Trial]:
    """Those to measure again, the most deserving first. The file as it is goes along as the yardstick."""
    timed = [(trial, trial.first.score) for trial in trials if trial.first]
    if not timed:
        return []
    timed.sort(key=lambda pair: pair[1].median_us)
    bar_us = CLEARLY_SLOWER * timed[0][1].high_us
    ordered = [trial for trial, _ in timed]
    deserving = [
        *ordered[:2],
        *([present] if present.first else []),
        *ordered[:SURE_SEATS],
        # Half of the seats, so that a task with many cases leaves some to the score.
        *[leader.trial for leader in _case_leaders(trials) if leader.result.ranked][: MOST_SIDES // 2],
        *(trial for trial in ordered if trial.first and trial.first.is_disturbed),
        *(trial for trial, score in timed if score.low_us <= bar_us),
    ]
    return list({trial.setting: trial for trial in deserving}.values())[:MOST_SIDES]


def _case_leaders(trials: Sequence[Trial]) -> list[CaseBest]:
    firsts = [(trial, trial.first) for trial in trials if trial.first]
    return [
        _fastest(firsts, place) for place in range(min((len(each.cases) for _, each in firsts), default=0))
    ]


def _fastest(among: Sequence[tuple[Trial, Measurement]], place: int) -> CaseBest:
    results = (CaseBest(trial, measurement.cases[place]) for trial, measurement in among)
    return min(results, key=lambda each: each.result.time.median_us)
