"""Where words go: results to stdout, progress and notices to stderr."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from harness.views.tables import say

out = Console(highlight=False)
err = Console(highlight=False, stderr=True)


def notify(message: str) -> None:
    say(err, message, "yellow")


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keeps whatever a task's code prints, from Python or from C, out of a JSON document."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
