"""The commands that write a start: `harness init` and `harness new`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.flags import TaskOption
from harness.cli.output import out
from harness.core.errors import UsageError
from harness.core.sources import shown_path
from harness.submission.files import check_name
from harness.task.starters import STYLES, starter_source
from harness.task.task import Task
from harness.views.tables import say
from harness.workspace.folder import NO_WORKSPACE, Workspace, create_workspace, find_workspace, resolve_task

LONGEST_NAME = 200  # in bytes; most file systems take 255

app = typer.Typer()


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Make a workspace with the bundled tasks and submissions."""
    create_workspace(folder)
    say(out, f"Made a workspace in {shown_path(folder)}. Go there and run `harness eval`.")


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="Its name on the board, and its file's.")],
    task: TaskOption = None,
    style: Annotated[str, typer.Option(metavar="|".join(STYLES), help="What it is written in.")] = STYLES[0],
) -> None:
    """Write a starter submission that says what to fill in."""
    name, workspace = name.removesuffix(".py"), find_workspace()
    if workspace and not task and (parts := name.partition("/"))[0] in workspace.task_names() and parts[2]:
        task, _, name = parts
    check_name(name, "give a plain file name that does not start with . or _")
    if len(os.fsencode(name)) > LONGEST_NAME:
        raise UsageError(f"the name is over the limit of {LONGEST_NAME} bytes; shorten it")
    chosen = resolve_task(workspace, task) if task else _only_task(workspace)
    source = starter_source(chosen, style)

    # A task from elsewhere has no folder in submissions/.
    home = workspace if workspace and workspace.holds(chosen) else None
    places = home.submission_paths(chosen.name, name) if home else (Path(f"{name}.py"),)
    if taken := next(filter(os.path.lexists, places), None):
        raise UsageError(f"{shown_path(taken)} already exists; choose another name")
    (path := places[-1]).parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(source)
    command = shlex.join(["harness", "eval", shown_path(path), *([] if home else ["--task", chosen.origin])])
    say(out, f"Wrote {shown_path(path)}. Do what each FILL IN says, then run `{command}`.")


def _only_task(workspace: Workspace | None) -> Task:
    if workspace is None:
        raise UsageError(f"which task is it for? Give --task FOLDER: there is {NO_WORKSPACE}")
    if len(names := workspace.task_names()) != 1:
        raise UsageError(f"which task is it for? Give --task with one of: {', '.join(names) or 'none yet'}")
    return workspace.task(names[0])
