"""The commands that run submissions."""

from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.evaluating import run_evaluation
from harness.cli.flags import (
    BaselineOption,
    BuildTimeoutOption,
    DeviceOption,
    JsonOption,
    ModeOption,
    RayOption,
    TaskOption,
    TimeoutOption,
)
from harness.cli.output import err, notify
from harness.core.errors import UsageError
from harness.core.machine import check_device_option
from harness.core.model import Mode
from harness.core.sources import shown_path
from harness.evaluator.evaluation import Keeping, login_name
from harness.judge.request import Options
from harness.submission.files import submission_name
from harness.task.kernelbench import Baseline
from harness.views.tables import say
from harness.workspace.folder import find_workspace, require_workspace
from harness.workspace.selection import select, submission_at
from harness.workspace.standings import Standings

app = typer.Typer()


@app.command("eval")
def eval_command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Submissions by path or name, or folders of them. Default: all."),
    ] = None,
    task: TaskOption = None,
    mode: ModeOption = Mode.RANKED,
    device: DeviceOption = "auto",
    case: Annotated[int | None, typer.Option(metavar="N", help="Run only this case, unranked.")] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="Start each case from this seed, unranked.")
    ] = None,
    timeout: TimeoutOption = None,
    build_timeout: BuildTimeoutOption = None,
    no_record: Annotated[
        bool, typer.Option("--no-record", help="Leave results/ and the board alone.")
    ] = False,
    rerun: Annotated[bool, typer.Option("--rerun", help="Run what is unchanged, too.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Stay, and evaluate again on each save.")] = False,
    ray: RayOption = None,
    baseline: BaselineOption = Baseline.EAGER,
    as_json: JsonOption = False,
) -> None:
    """Check, time and rank submissions."""
    if watch and (as_json or ray):
        raise UsageError(
            f"--watch stays on this machine and never ends; drop it or {'--ray' if ray else '--json'}"
        )
    if watch:
        from harness.cli import watching

        options, workspace = Options(mode, case, seed, timeout, build_timeout), find_workspace()
        keeping = Keeping(
            not no_record, pass_over_unchanged=not (paths or rerun), builds_on_last_version=True
        )
        selecting = partial(select, workspace, paths or [], task, cache(notify))
        return watching.watch(
            selecting, device, options, keeping, Standings(workspace, notify) if workspace else None
        )
    status = run_evaluation(
        paths or [],
        as_json,
        device,
        not no_record,
        task=task,
        mode=mode,
        case=case,
        seed=seed,
        timeout=timeout,
        build_timeout=build_timeout,
        rerun=rerun,
        ray=ray,
        baseline=baseline,
    )
    raise typer.Exit(status)


@app.command()
def submit(
    file: Annotated[Path, typer.Argument(help="A .py file, or a folder with a submission.py.")],
    task: Annotated[str | None, typer.Option(metavar="NAME", help="Needed when there are several.")] = None,
    name: Annotated[str | None, typer.Option(help="Its name on the board. Default: the file's.")] = None,
    author: Annotated[str | None, typer.Option(help="Default: your login name.")] = None,
    mode: ModeOption = Mode.RANKED,
    device: DeviceOption = "auto",
    timeout: TimeoutOption = None,
    build_timeout: BuildTimeoutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a file into submissions/, then evaluate it."""
    check_device_option(device)  # a wrong flag stops it before the copy
    Options(mode, None, None, timeout, build_timeout)
    workspace = require_workspace()
    chosen = workspace.task(task) if task else select(workspace, [submission_at(file)], None, notify)[0].task
    name = submission_name(file) if name is None else name.removesuffix(".py")
    copy = workspace.add_submission(submission_at(file), chosen, name, notify)
    say(err, f"Saved as {shown_path(copy)}.")
    flags = {
        "mode": mode,
        "timeout": timeout,
        "build_timeout": build_timeout,
        "author": author or login_name(),
    }
    raise typer.Exit(run_evaluation([copy], as_json, device, True, task=chosen.name, **flags))
