"""The consoles: results go to stdout, progress and notices to stderr."""

from rich.console import Console

from harness.evaluator.events import Listener
from harness.views.tables import say

out = Console(highlight=False)
err = Console(highlight=False, stderr=True)


def notify(message: str) -> None:
    say(err, message, "yellow")


class Notices(Listener):
    def notify(self, message: str) -> None:
        notify(message)
