"""The commands that show what is recorded."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.flags import JsonOption
from harness.cli.output import notify, out
from harness.core.sources import shown_path
from harness.core.text import count
from harness.views.documents import board_json
from harness.views.tables import print_board, say
from harness.workspace.folder import require_workspace
from harness.workspace.standings import Standings

app = typer.Typer()


@app.command()
def board(
    task: Annotated[str | None, typer.Option(metavar="NAME", help="Show only this task.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the boards, and bring leaderboard.yaml up to date."""
    standings = Standings(require_workspace(), notify)
    boards = standings.of_task(standings.refresh(), task)
    if as_json:
        print(board_json(boards))
    elif not boards:
        say(out, "Nothing is ranked yet. Run `harness eval`.")
    for shown in [] if as_json else boards:
        print_board(out, shown)
    if standings.broken_tasks and not task:
        raise standings.broken_tasks[0]


@app.command()
def report(
    folder: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="Where to write it. Default: report/ in the workspace."),
    ] = None,
) -> None:
    """Write the boards, plots and sources as a static site."""
    from harness.report.folder import check_folder, write_folder
    from harness.report.site import build_site

    workspace = require_workspace()
    folder = folder or workspace.root / "report"
    check_folder(folder, workspace.root)
    standings = Standings(workspace, notify)
    write_folder(folder, build_site(workspace, standings))
    runs = standings.store.runs()
    if not runs:
        notify("Nothing is recorded yet. Run `harness eval`.")
    say(out, f"Wrote a report of {count(len(runs), 'run')}. Open {shown_path(folder / 'index.html')}.")
    if standings.broken_tasks:
        raise standings.broken_tasks[0]
