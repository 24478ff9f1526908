"""Judging what a run folder holds and its records do not yet."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from harness.core.errors import UsageError
from harness.core.machine import Machine
from harness.core.model import OLDER_METHODS, Run, Timing, Verdict
from harness.core.text import count
from harness.evaluator.engine import Engine
from harness.evaluator.evaluation import Keeping, evaluate
from harness.evaluator.events import Listener
from harness.evaluator.unchanged import imports_stand, software_hash
from harness.judge.request import Options
from harness.scoring.results import Result, result_of
from harness.scoring.run_folder import Problem
from harness.task.kernelbench import BASELINE_NAME, TIMING, Baseline, Rules, load_problem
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
        machine = engine.machine()
        earlier = {} if self.rerun else self._settled(store.runs(), machine)
        software = software_hash() if machine and earlier else ""  # it walks all of torch's files
        due = []
        for sheet in sheets:
            for sample, selection in sheet.selections.items():
                run = earlier.get(_key(selection))
                if run and machine and imports_stand(run, software):
                    sheet.runs[sample] = run
                    continue
                if run and not machine:  # only a cluster's node can tell whether its imports have changed
                    sheet.selections[sample] = replace(selection, earlier=(run,))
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

    def _settled(self, runs: Sequence[Run], machine: Machine | None) -> dict[Key, Run]:
        """Any card of the same model will do, since an interrupted job may resume on another."""
        has_own_limits = self.options.timeout_s or self.options.build_timeout_s
        timing = self.options.timing or TIMING

        def stands(run: Run) -> bool:
            if run.verdict == Verdict.TIMEOUT and has_own_limits:
                return False
            is_settled = run.verdict == Verdict.ACCEPTED or (run.counts and run.submission != BASELINE_NAME)
            is_timed_alike = run.board.is_timed_as(timing) and run.device.method not in OLDER_METHODS
            return is_settled and is_timed_alike and (machine is None or _ran_on(run, machine, timing))

        return {
            (run.task, run.task_version, run.submission, run.source_hash): run for run in filter(stands, runs)
        }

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


def _ran_on(run: Run, machine: Machine, timing: Timing) -> bool:
    cards = {(device.info.name, device.info.timed_as(timing).method) for device in machine.devices}
    return (run.device.name, run.device.method) in cards and run.libraries == machine.libraries
