"""Runs one of torch's compile commands on trimmed headers. In any doubt, it runs the command as given."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from harness.worker.compilers import failures
from harness.worker.compilers.eligibility import CHECK_ONLY, eligible_job


def main(command: list[str]) -> None:
    failures.repeat_if_noted(command)
    if CHECK_ONLY in command:  # it writes no object, and without one ninja would run it again at each import
        Path(command[command.index("-o") + 1]).write_bytes(b"")
    # If anything fails here, run the original command, so the result and any error are the compiler's own.
    with suppress(Exception):
        if job := eligible_job(command):
            from harness.worker.compilers.steps import compile_trimmed  # late, since few jobs need it

            with tempfile.TemporaryDirectory() as scratch:
                sys.stdout.write(compile_trimmed(job, scratch))
            return
    failures.run(command)


if __name__ == "__main__":
    main(sys.argv[1:])
