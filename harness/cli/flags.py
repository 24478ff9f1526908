"""Flags that several commands share."""

from typing import Annotated

import typer

from harness.core.model import Mode

TaskOption = Annotated[str | None, typer.Option(metavar="NAME|FOLDER", help="The task, by name or folder.")]
DeviceOption = Annotated[
    str, typer.Option(metavar="auto|cpu|cuda:N", help="Where to run. cuda:0,1 or all uses several cards.")
]
ModeOption = Annotated[Mode, typer.Option(help="`test` checks without timing.")]
TimeoutOption = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Limit on running, builds aside.")
]
BuildTimeoutOption = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Limit on the import, and on each shape's first call.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
