"""The commands that show what is recorded."""

from typing import Annotated

import typer

from harness.cli.flags import JsonOption
from harness.cli.output import notify, out
from harness.standings import Standings
from harness.views.documents import board_json
from harness.views.tables import print_board, say
from harness.workspace import require_workspace

app = typer.Typer()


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
