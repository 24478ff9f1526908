"""Which runs may stand on a board: those that were sent in time, and not withdrawn since."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from harness.core.model import Run
from harness.core.times import shown_time


@dataclass(frozen=True)
class Eligibility:
    """Each collection is keyed by (task, submission)."""

    deadline_of: Callable[[str], datetime | None] = lambda _task: None
    baselines: Collection[tuple[str, str | None]] = ()
    withdrawn: Mapping[tuple[str, str], datetime] = field(default_factory=dict)
    # Submitted again after a withdrawal. The datetime is the run's `sent_at`, which may be backdated.
    submitted_since: Collection[tuple[str, str, datetime]] = ()

    def why_out(self, run: Run) -> Literal["late", "withdrawn"] | None:
        entry, deadline = (run.task, run.submission), self.deadline_of(run.task)
        withdrawn = self.withdrawn.get(entry)
        if withdrawn and run.sent_at <= withdrawn and (*entry, run.sent_at) not in self.submitted_since:
            return "withdrawn"
        return "late" if deadline and run.sent_at > deadline and entry not in self.baselines else None

    def note(self, run: Run) -> str:
        """`why_out` as a sentence for the run's author. Empty if the run counts."""
        title = f"{run.task}/{run.submission}"
        why_out, deadline = self.why_out(run), self.deadline_of(run.task)
        if why_out == "late" and deadline:
            return f"{title} is late, so it does not count: the deadline was {shown_time(deadline)}"
        return f"{title} was withdrawn; submitting it again puts it back on the board" if why_out else ""
