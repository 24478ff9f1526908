"""Judging what a run folder holds and its records do not yet."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

from harness.core.errors import UsageError
from harness.core.model import DeviceInfo, Run, Verdict
from harness.core.text import count
from harness.evaluator.engine import Engine
from harness.evaluator.evaluation import Keeping, evaluate
from harness.evaluator.events import Listener
from harness.judge.request import Options
from harness.scoring.results import Result, result_of
from harness.scoring.run_folder import Problem
from harness.task.kernelbench import Baseline, Rules, load_problem
from harness.workspace.selection import Selection, select_baseline
from harness.workspace.store import Store

Key = tuple[str, str, str, str]


@dataclass
class _Sheet:
    """One problem's selections and their runs, by sample. The baseline's is None."""

    problem: Problem
    refusal: str | None = None
    selections: dict[int | None, Selection] = field(default_factory=dict)
    runs: dict[int | None, Run] = field(default_factory=dict)

    def result(self) -> Result:
        answers = {sample: run for sample, run in self.runs.items() if sample is not None}
        return result_of(self.problem, self.runs.get(None), answers, self.refusal)


@dataclass(frozen=True)
class Scoring:
    rules: Rules
    baseline: Baseline
    options: Options
    rerun: bool

    def judge(
        self, engine: Engine, problems: Sequence[Problem], store: Store, listener: Listener
    ) -> list[Result]:
        """Each run is stored before it is announced, so an interruption loses none."""
        sheets = list(map(self._sheet, problems))
        earlier = {} if self.rerun else _standing(store.runs(), engine.devices())
        due = []
        for sheet in sheets:
            for sample, selection in sheet.selections.items():
                if run := earlier.get(_key(selection)):
                    sheet.runs[sample] = run
                else:
                    due.append((sheet, sample))
        if kept := sum(len(sheet.runs) for sheet in sheets):
            listener.notify(f"{count(kept, 'run')} kept from before; --rerun judges them again.")
        listener.selected(selections := [sheet.selections[sample] for sheet, sample in due])

        def keep(run: Run) -> None:
            with store.lock():
                store.add(run, ())

        with closing(
            evaluate(engine, selections, self.options, Keeping(False, elsewhere=keep), None, listener)
        ) as runs:
            for place, run in runs:
                sheet, sample = due[place]
                sheet.runs[sample] = run
        return [sheet.result() for sheet in sheets]

    def _sheet(self, problem: Problem) -> _Sheet:
        try:
            task = load_problem(problem.path, self.rules)
        except UsageError as error:
            return _Sheet(problem, str(error))
        sheet = _Sheet(problem)
        if given := {sample: path for sample, path in problem.answers.items() if path}:
            sheet.selections[None] = select_baseline(task, self.baseline)
            sheet.selections |= {sample: Selection(task, path) for sample, path in given.items()}
        return sheet


def _key(selection: Selection) -> Key:
    submission = selection.load()
    return selection.task.name, selection.task.version, submission.name, submission.source_hash


def _standing(runs: Sequence[Run], devices: Sequence[DeviceInfo]) -> dict[Key, Run]:
    """A skip may go away, as may a timeout under a stricter limit. A cluster's cards are not known ahead."""
    here = {(device.name, device.method) for device in devices}
    return {
        (run.task, run.task_version, run.submission, run.source_hash): run
        for run in runs
        if (run.counts or run.verdict in (Verdict.ACCEPTED, Verdict.TASK_ERROR))
        and (not here or (run.device.name, run.device.method) in here)
    }
