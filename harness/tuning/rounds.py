"""A sweep's two rounds: each setting is checked and timed briefly, then the leaders are timed in turns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.core.errors import Failure
from harness.core.model import Run
from harness.core.text import first_line
from harness.evaluator.evaluator import Evaluator
from harness.evaluator.events import Listener
from harness.judge.request import Effort, Options
from harness.task.task import Task
from harness.tuning.space import Setting, Space
from harness.tuning.trials import Sweep, Trial, leaders, measured
from harness.workspace.selection import Selection

# Five samples outvote two stray ones. A case that is slow to stage is long too, so its noise matters less.
FIRST_EFFORT = Effort(warm_up_calls=1, fewest_samples=3, most_samples=5, cap_s=0.08)
MOST_FIRST_TRIES = 2
FINAL_EFFORT = Effort(warm_up_calls=2, fewest_samples=6, most_samples=200, cap_s=2.5)


class SweepListener(Listener):
    def tried(self, trial: Trial) -> None:
        """A setting has been through the first round."""

    def final_begins(self, sides: int) -> None:
        """This many are about to be timed in turns."""


@dataclass(frozen=True)
class Rounds:
    evaluator: Evaluator
    task: Task
    space: Space
    options: Options
    listener: SweepListener

    def sweep(self, settings: Sequence[Setting]) -> Sweep:
        """Nothing is recorded."""
        trials, device = self._first_round(list(dict.fromkeys([*settings, self.space.present])))
        while sides := leaders([trials[each] for each in settings], trials[self.space.present]):
            changed = self._final_with_room(sides)
            trials |= {trial.setting: trial for trial in changed}
            if not changed[0].failure:
                break
        asked = tuple(trials[each] for each in settings)
        return Sweep(self.space, self.task.name, device, asked, trials[self.space.present])

    def _first_round(self, settings: Sequence[Setting]) -> tuple[dict[Setting, Trial], str]:
        """Each one's trial, and the device's name. One whose reading was disturbed goes again."""
        trials, device = dict[Setting, Trial](), ""
        for tries_left in reversed(range(MOST_FIRST_TRIES)):
            due = [setting for setting in settings if setting not in trials]
            options = replace(self.options, effort=FIRST_EFFORT)
            for place, run in self.evaluator.try_out(map(self._variant, due), options, self.listener):
                trial, device = self._trial(due[place], run), run.device.name
                if not (tries_left and trial.first and trial.first.is_disturbed):
                    trials[trial.setting] = trial
                    self.listener.tried(trial)
        return trials, device

    def _final_with_room(self, sides: Sequence[Trial]) -> list[Trial]:
        """A failure that is no one side's is most likely for want of memory, so the better half try again."""
        try:
            return self._final(sides)
        except Failure as failure:
            if len(sides) == 1:
                return [_failed(sides[0], failure)]
            cause = first_line(failure.message)
        self.listener.notify(f"{len(sides)} settings could not be timed together: {cause}")
        return self._final_with_room(sides[: math.ceil(len(sides) / 2)])

    def _final(self, sides: Sequence[Trial]) -> list[Trial]:
        """All of them with their times, or only the one that failed."""
        self.listener.final_begins(len(sides))
        variants = [self._variant(side.setting) for side in sides]
        turns = self.evaluator.race(variants, replace(self.options, effort=FINAL_EFFORT), self.listener)
        if turns.failure and turns.failed_side is not None:
            failed = _failed(sides[turns.failed_side], turns.failure)
            self.listener.notify(f"{self.space.label(failed.setting)} failed in the final: {failed.verdict}")
            return [failed]
        return [
            replace(side, final=measured([case[place] for case in turns.cases], self.task.spec.ranking_by))
            for place, side in enumerate(sides)
        ]

    def _variant(self, setting: Setting) -> Selection:
        return Selection(self.task, None, given=self.space.variant(setting))

    def _trial(self, setting: Setting, run: Run) -> Trial:
        first = None if run.failure else measured(run.cases, self.task.spec.ranking_by)
        return Trial(setting, run.verdict, _of_a_variant(run.message), run.failure, first)


def _failed(trial: Trial, failure: Failure) -> Trial:
    return Trial(trial.setting, failure.verdict, _of_a_variant(failure.message), failure.details)


def _of_a_variant(message: str) -> str:
    """The command in a failure's message runs the file, which holds other values."""
    return message.replace("To reproduce: ", "To reproduce, put these values in the file and run: ")
