"""`harness eval`."""

from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer

from harness import api
from harness.cli import flags
from harness.cli.evaluating import run_evaluation
from harness.cli.output import notify
from harness.core.errors import UsageError
from harness.core.model import Mode
from harness.evaluator.arguments import save_folder
from harness.evaluator.evaluator import Evaluator, Keeping
from harness.judge.request import Options
from harness.task.task import Baseline
from harness.workspace.folder import find_workspace
from harness.workspace.selection import select

app = typer.Typer()


@app.command("eval")
def eval_command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Submissions by path or name, or folders of them. Default: all."),
    ] = None,
    task: flags.TaskOption = None,
    mode: flags.ModeOption = Mode.RANKED,
    device: flags.DeviceOption = "auto",
    timing: flags.TimingOption = None,
    case: Annotated[int | None, typer.Option(metavar="N", help="Run only this case, unranked.")] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="Start each case from this seed, unranked.")
    ] = None,
    from_case: Annotated[
        int | None, typer.Option(metavar="K", help="With --case: first run the cases from K on.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save a wrong answer's input, output and expected values."),
    ] = None,
    timeout: flags.TimeoutOption = None,
    build_timeout: flags.BuildTimeoutOption = None,
    no_record: Annotated[
        bool, typer.Option("--no-record", help="Leave results/ and the board alone.")
    ] = False,
    rerun: Annotated[bool, typer.Option("--rerun", help="Run what is unchanged, too.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Stay, and evaluate again on each save.")] = False,
    ray: flags.RayOption = None,
    baseline: flags.BaselineOption = Baseline.EAGER,
    show_hidden: flags.ShowHiddenOption = False,
    as_json: flags.JsonOption = False,
) -> None:
    """Check, time and rank submissions."""
    unfit = {"--ray": ray, "--json": as_json, "--baseline": baseline != Baseline.EAGER}
    if watch and (flag := next(filter(unfit.get, unfit), None)):
        raise UsageError(
            f"--watch stays on this machine, never ends and times no baseline; drop it or {flag}"
        )
    if watch:
        from harness.cli import watching

        options = Options(mode, case, seed, timeout, build_timeout, from_case, save_folder(save, ray), timing)
        workspace = find_workspace()
        keeping = Keeping(
            not no_record, pass_over_unchanged=not (paths or rerun or save), builds_on_last_version=True
        )
        selecting = partial(select, workspace, paths or [], task, cache(notify))
        evaluator = Evaluator(workspace, notify, device, stays_warm=True)
        return watching.watch(evaluator, selecting, device, options, keeping, show_hidden)
    judging = partial(
        api.evaluate,
        *(paths or []),
        task=task,
        mode=mode,
        device=device,
        case=case,
        seed=seed,
        timeout=timeout,
        build_timeout=build_timeout,
        record=not no_record,
        rerun=rerun,
        ray=ray,
        baseline=baseline,
        from_case=from_case,
        save=save,
        timing=timing,
    )
    status = run_evaluation(
        lambda terminal: judging(listener=terminal),
        as_json,
        device,
        not no_record,
        show_hidden,
        suggests_saving=not (save or ray),
    )
    raise typer.Exit(status)
