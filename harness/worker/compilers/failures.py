"""A compile that fails ahead of its turn leaves its errors, so that the turn need not wait for them again."""

import hashlib
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

AHEAD_SETTING = "HARNESS_BUILDS_AHEAD"
_IN_THE_SOURCE = re.compile(rb"[:)] error( #\S+)?: ")
_MAY_BE_THE_MACHINES = re.compile(
    rb"(?i)fatal|catastrophic|internal|killed|died|memory ex|of memory|no space"
)


def repeat_if_noted(command: list[str]) -> None:
    """Ends the process if so. A note is used once, since a header may change before any later build."""
    with suppress(OSError, ValueError):
        printed = (note := _note(command)).read_bytes()
        note.unlink()
        sys.stdout.buffer.write(printed)
        sys.exit(1)


def run(command: list[str]) -> None:
    if not os.environ.get(AHEAD_SETTING):
        os.execvp(command[0], command)
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    sys.stdout.buffer.write(done.stdout)
    if (
        done.returncode > 0
        and _IN_THE_SOURCE.search(done.stdout)
        and not _MAY_BE_THE_MACHINES.search(done.stdout)
    ):
        with suppress(OSError, ValueError):
            _note(command).write_bytes(done.stdout)
    sys.exit(done.returncode)


def _note(command: list[str]) -> Path:
    source = Path(command[command.index("-c") + 1]).read_bytes()
    return Path(hashlib.sha256(ascii(command).encode() + source).hexdigest() + ".failed")
