"""`harness task check` as the terminal shows it."""

from collections.abc import Sequence

from harness.cli.output import notify, out
from harness.core.text import count
from harness.devices.choice import use_device
from harness.judge.checking.task_check import check_case
from harness.judge.options import Options
from harness.judge.task_code import open_task_code
from harness.task.loading import Task
from harness.task.seeds import SEED_BITS
from harness.views.tables import say


def run_checks(tasks: Sequence[Task], options: Options) -> int:
    checked, faulty = set(), set()
    with use_device(options.device, notify) as device:
        for task in tasks:
            say(out, f"{task.name} on {device.info.name}", "bold")
            if task.spec.for_gpu_mode:
                _describe_habits(task)
            with open_task_code(task, device) as code:
                for case in task.cases(device.info.kind):
                    device.free_bytes()
                    report = check_case(code, case)
                    if report.skipped:
                        say(out, f"  skipped  {case}: {report.skipped}", "yellow")
                        continue
                    checked.add(task.name)
                    for fault in report.faults:
                        say(out, f"  FAULT    {case}: {fault}", "red")
                        faulty.add(task.name)
                    if not report.faults:
                        say(out, f"  ok       {case}{': ' if report.notes else ''}{'; '.join(report.notes)}")
    skipped = len({task.name for task in tasks} - checked)
    tally = f"{count(len(checked), 'task')} checked; {len(faulty)} faulty"
    say(out, f"{tally}{f'; {skipped} skipped' if skipped else ''}.", "bold")
    return 1 if faulty else 0


def _describe_habits(task: Task) -> None:
    cases = task.spec.tests + task.spec.benchmarks
    for name in sorted({name for case in cases for name in case if isinstance(case[name], bool)}):
        say(
            out,
            f'  note     as on GPU MODE, `{name}` arrives as "True" or "False", and both are true',
            "yellow",
        )
    if task.seed_bits < SEED_BITS:
        say(out, f"  note     seeds stay under 2^{task.seed_bits}; --large-seeds checks up to 2^{SEED_BITS}")
