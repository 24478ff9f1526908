"""The two ways in which work ends early."""

from harness.core.model import Verdict


class UsageError(Exception):
    """A wrong call, or a broken workspace, task file or machine. The message names the next step."""


class Failure(Exception):
    """Ends one submission's run with a verdict other than `accepted`."""

    def __init__(self, verdict: Verdict, message: str) -> None:
        super().__init__(verdict, message)  # both, so that it survives pickling
        self.verdict = verdict
        self.message = message

    def __str__(self) -> str:
        return self.message
