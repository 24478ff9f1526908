"""Runs one of torch's compile commands on trimmed headers. In any doubt, it runs the command as given."""

import sys
import tempfile
from contextlib import suppress

from harness.worker.compilers import failures
from harness.worker.compilers.eligibility import eligible_job


def main(command: list[str]) -> None:
    failures.repeat_if_noted(command)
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
