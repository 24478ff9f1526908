"""The two ways in which work ends early."""

from typing import Any

from harness.core.model import FailureDetails, Stage, Verdict

_STAGE_OF: dict[Verdict, Stage] = {Verdict.BUILD_ERROR: "build", Verdict.TASK_ERROR: "task"}


class UsageError(Exception):
    """A wrong call, or a broken workspace, task file or machine. The message names the next step."""


class Failure(Exception):
    """Ends one submission's run with a verdict other than `accepted`."""

    def __init__(self, verdict: Verdict, message: str, **facts: Any) -> None:
        """`facts` are fields of `FailureDetails`."""
        super().__init__(verdict, message)  # pass both, or unpickling fails
        self.verdict = verdict
        self.message = message
        self._facts = facts

    @property
    def details(self) -> FailureDetails:
        facts = dict(self._facts)
        stage = facts.pop("stage", "load")
        return FailureDetails(stage=_STAGE_OF.get(self.verdict, stage), **facts)

    def adding(self, more_message: str = "", **facts: Any) -> "Failure":
        """Return a copy with more text and facts. Existing facts win over new ones."""
        return Failure(self.verdict, self.message + more_message, **facts | self._facts)

    def with_verdict(self, verdict: Verdict) -> "Failure":
        return Failure(verdict, self.message, **self._facts)

    def __str__(self) -> str:
        return self.message
