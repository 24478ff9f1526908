"""The `harness` command."""

import errno
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.evaluating import run_evaluation
from harness.cli.output import err, notify, out
from harness.errors import UsageError
from harness.model import Mode
from harness.options import Options, login_name
from harness.selection import Job, select_jobs, submission_at
from harness.sources import shown_path
from harness.standings import Standings
from harness.submissions import submission_name
from harness.text import count
from harness.views.documents import board_json
from harness.views.tables import print_board, print_table, say
from harness.workspace import Workspace, create_workspace, find_workspace, require_workspace, resolve_task

app = typer.Typer(
    help="A GPU kernel competition on your own machine.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
task_app = typer.Typer(help="Work with tasks.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(task_app, name="task")

TaskOption = Annotated[str | None, typer.Option(metavar="NAME|FOLDER", help="The task, by name or folder.")]
DeviceOption = Annotated[str, typer.Option(metavar="auto|cpu|cuda:N", help="Where to run.")]
ModeOption = Annotated[Mode, typer.Option(help="`test` checks without timing.")]
TimeoutOption = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Limit on running, builds aside.")
]
BuildTimeoutOption = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Limit on the import, and on each shape's first call.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]


@app.command("eval")
def eval_command(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Submissions, or folders of them. Default: all.")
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
    as_json: JsonOption = False,
) -> None:
    """Check, time and rank submissions."""
    options = Options(mode, device, case, seed, timeout, build_timeout, record=not no_record)
    workspace = find_workspace()
    raise typer.Exit(
        run_evaluation(workspace, select_jobs(workspace, paths or [], task, notify), options, as_json)
    )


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
    options = Options(mode, device, None, None, timeout, build_timeout, author=author or login_name())
    workspace = require_workspace()
    chosen = (
        workspace.task(task) if task else select_jobs(workspace, [submission_at(file)], None, notify)[0].task
    )
    name = submission_name(file) if name is None else name.removesuffix(".py")
    copy = workspace.add_submission(submission_at(file), chosen, name, notify)
    say(err, f"Saved as {shown_path(copy)}.")
    raise typer.Exit(run_evaluation(workspace, [Job(chosen, copy)], options, as_json))


@app.command()
def board(
    task: Annotated[str | None, typer.Option(metavar="NAME", help="Show only this task.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the boards, and bring leaderboard.yaml up to date."""
    workspace = require_workspace()
    standings = Standings(workspace, notify)
    boards = [board for board in standings.refresh() if task in (None, board.task)]
    if task and not boards:
        workspace.task(task)  # a misspelt name is an error, not an empty board
    if as_json:
        print(board_json(boards))
    elif not boards:
        say(out, "Nothing is ranked yet. Run `harness eval`.")
    for shown in [] if as_json else boards:
        print_board(out, shown)
    if standings.broken_tasks and not task:
        raise standings.broken_tasks[0]


@task_app.command("list")
def list_tasks() -> None:
    """List the workspace's tasks."""
    workspace = require_workspace()
    rows = []
    for task in map(workspace.task, workspace.task_names()):
        cases = f"{count(len(task.spec.tests), 'test')}, {count(len(task.spec.benchmarks), 'benchmark')}"
        rows.append((task.name, task.version, cases, task.spec.description.strip().partition("\n")[0]))
    headers = ("task", "version", "cases", "description")
    print_table(out, headers, rows, left=headers)


@task_app.command("new")
def new_task(name: Annotated[str, typer.Argument(help="Letters, digits, _ and -.")]) -> None:
    """Write a small working task and a starter submission."""
    workspace = find_workspace() or Workspace(Path.cwd())
    for path in workspace.add_task(name):
        say(out, f"Wrote {shown_path(path)}")
    say(out, f"Edit them, then run `harness task check {name}` and `harness eval --task {name}`.")


@task_app.command("check")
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


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")]) -> None:
    """Make a workspace with the bundled tasks and submissions."""
    create_workspace(folder)
    say(out, f"Made a workspace in {shown_path(folder)}. Go there and run `harness eval`.")


@app.command()
def doctor() -> None:
    """Show what this machine can run, and how to add what it lacks."""
    from harness.cli.doctor import BROKEN, examine

    checks = list(examine())
    for check in checks:
        say(out, f"{check.state:<9}{check.subject:<13}{check.finding}")
    raise typer.Exit(2 if any(check.state == BROKEN for check in checks) else 0)


_REMEDIES = {
    errno.ENOSPC: "Free some space and run again; finished results are kept",
    errno.EDQUOT: "Free some space and run again; finished results are kept",
}


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="harness")
    except UsageError as error:
        say(err, f"error: {error}", "red")
        sys.exit(2)
    except OSError as error:
        where = f"{shown_path(Path(error.filename))}: " if isinstance(error.filename, str) else ""
        remedy = _REMEDIES.get(error.errno or 0, "Check the path and its permissions")
        say(err, f"error: {where}{error.strerror or error}. {remedy}", "red")
        sys.exit(2)
