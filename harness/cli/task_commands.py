"""`harness task`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.flags import DeviceOption
from harness.cli.output import out
from harness.options import Options
from harness.sources import shown_path
from harness.text import count
from harness.views.tables import print_table, say
from harness.workspace import Workspace, find_workspace, require_workspace, resolve_task

app = typer.Typer(help="Work with tasks.", no_args_is_help=True, rich_markup_mode=None)


@app.command("list")
def list_tasks() -> None:
    """List the workspace's tasks."""
    workspace = require_workspace()
    rows = []
    for task in map(workspace.task, workspace.task_names()):
        cases = f"{count(len(task.spec.tests), 'test')}, {count(len(task.spec.benchmarks), 'benchmark')}"
        rows.append((task.name, task.version, cases, task.spec.description.strip().partition("\n")[0]))
    headers = ("task", "version", "cases", "description")
    print_table(out, headers, rows, left=headers)


@app.command("new")
def new_task(name: Annotated[str, typer.Argument(help="Letters, digits, _ and -.")]) -> None:
    """Write a small working task and a starter submission."""
    workspace = find_workspace() or Workspace(Path.cwd())
    for path in workspace.add_task(name):
        say(out, f"Wrote {shown_path(path)}")
    say(out, f"Edit them, then run `harness task check {name}` and `harness eval --task {name}`.")


@app.command("check")
def check_tasks(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME|FOLDER]...", help="Default: all.")
    ] = None,
    device: DeviceOption = "auto",
) -> None:
    """Find out whether a task can tell right answers from wrong ones."""
    options, workspace = Options(device=device), find_workspace()
    tasks = [resolve_task(workspace, name) for name in names or require_workspace().task_names()]
    from harness.cli.checking import run_checks

    raise typer.Exit(run_checks(tasks, options))
