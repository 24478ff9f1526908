"""`harness task check` as the terminal shows it."""

from collections.abc import Sequence

import torch

from harness.cli.output import notify, out
from harness.devices.choice import use_device
from harness.judge.problem import open_problem
from harness.judge.task_check import check_case
from harness.options import Options
from harness.tasks import Task
from harness.text import count
from harness.views.tables import say


def run_checks(tasks: Sequence[Task], options: Options) -> int:
    faulty = set()
    with use_device(options.device, notify) as device:
        for task in tasks:
            say(out, f"{task.name} on {device.info.name}", "bold")
            with open_problem(task, device) as problem:
                for case in task.cases(device.info.kind):
                    device.free_bytes()
                    try:
                        report = check_case(problem, case)
                    except torch.OutOfMemoryError:
                        say(out, f"  skipped  {case}: it does not fit the free memory", "yellow")
                        continue
                    for fault in report.faults:
                        say(out, f"  FAULT    {case}: {fault}", "red")
                        faulty.add(task.name)
                    if report.share_used is not None:
                        report.note = f"the reference uses {100 * report.share_used:.3g}% of the tolerance"
                    if not report.faults:
                        say(out, f"  ok       {case}{': ' if report.note else ''}{report.note}")
    say(out, f"{count(len(tasks), 'task')} checked; {len(faulty)} faulty.", "bold")
    return 1 if faulty else 0
