"""Gathering the facts that `harness task show` prints."""

from harness.cli.evaluating import Terminal
from harness.cli.output import notify
from harness.core.errors import Failure
from harness.evaluator.evaluator import Evaluator
from harness.judge.request import Options
from harness.task.briefs import brief_of
from harness.task.task import Task
from harness.views.task_facts import TaskFacts
from harness.workspace.folder import Workspace
from harness.workspace.standings import Standings


def gather_facts(workspace: Workspace | None, task: Task, device_option: str, options: Options) -> TaskFacts:
    brief, task = brief_of(task), task.public()
    boards = Standings(workspace, notify).boards() if workspace and workspace.holds(task) else []
    boards = [board for board in boards if board.task == task.name and not board.stale]
    description = failure = None
    with (
        Terminal(device_option, as_json=True, introduce=False) as terminal,
        Evaluator(workspace, notify, device_option) as evaluator,
    ):
        machine = evaluator.machine()
        assert machine is not None
        try:
            description = evaluator.describe(task, options, terminal)
        except Failure as error:
            failure = error
    return TaskFacts(task, brief, machine.devices[0].info, boards, description, failure)
