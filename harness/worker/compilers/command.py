"""Runs one of torch's compile commands on trimmed headers. In any doubt, it runs the command as given."""

import sys
import tempfile
from contextlib import suppress

from harness.worker.compilers import failures
from harness.worker.compilers.eligibility import eligible_job


def main(command: list[str]) -> None:
    failures.repeat_if_noted(command)
    # Whatever goes wrong here, the compiler's own run decides the outcome and words the error.
    with suppress(Exception):
        if job := eligible_job(command):
            from harness.worker.compilers.steps import (
                compile_trimmed,  # late: most jobs without torch need none
            )

            with tempfile.TemporaryDirectory() as scratch:
                sys.stdout.write(compile_trimmed(job, scratch))
            return
    failures.run(command)


if __name__ == "__main__":
    main(sys.argv[1:])
