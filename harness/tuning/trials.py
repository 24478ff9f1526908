"""What became of each setting, and the choice of finalists and of the best, as pure functions."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.model import CaseResult, Estimate, FailureDetails, Verdict, is_scorable
from harness.core.text import first_line
from harness.evaluator.comparison import MOST_SIDES
from harness.ranking.estimates import score_estimate
from harness.ranking.ratios import indistinguishable
from harness.task.schema import RankingRule
from harness.tuning.space import Setting, Space

CLEARLY_SLOWER = 1.10  # the first round's few samples are never wrong by this factor
SURE_SEATS = 3  # this many of the fastest always reach the final, in case the leader was lucky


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
    first: Measurement | None = None  # round one: a few samples, timed alone. None once the setting fails
    final: Measurement | None = None  # the final round: timed in turns with the other finalists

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
    present: Trial  # the file's current values. In `trials` too only if `--set` asked for them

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
        """Whether the file's current values beat the best trial, in the last round that timed them."""
        best, ours = self.best, self.present.measurement
        theirs = best and (best.final if self.present.final else best.first)
        return bool(ours and theirs and ours.score.median_us < theirs.score.median_us)

    @property
    def ties_with_present(self) -> bool:
        """Whether the final could not tell the best from the file as it is."""
        ours, theirs = self.present.final, self.best and self.best.final
        return bool(ours and theirs and indistinguishable(ours.score, theirs.score))

    def best_by_case(self) -> list[CaseBest]:
        """Each case's fastest setting: by the final's times if its first-round leader was a finalist,
        or else that leader. Times of different rounds are never compared."""
        finals = [(trial, trial.final) for trial in self.trials if trial.final]
        return [
            _fastest(finals, place) if leader.trial.final else leader
            for place, leader in enumerate(_case_leaders(self.trials))
        ]


def measured(cases: Sequence[CaseResult], rule: RankingRule) -> Measurement | None:
    ranked = [case.time for case in cases if case.ranked]
    return Measurement(score_estimate(ranked, rule), tuple(cases)) if ranked and is_scorable(cases) else None


def leaders(trials: Sequence[Trial], present: Trial) -> list[Trial]:
    """The finalists, in order of priority. The file's current values are included for comparison."""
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
        # Winners of single cases get at most half the places, which leaves some for the best scores.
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
