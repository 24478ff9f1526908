"""Whether a competition's terms let an author send a file now."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from harness.core.errors import UsageError
from harness.core.text import count
from harness.core.times import shown_time
from harness.workspace.competition import COMPETITION_FILE, Terms

DAY = timedelta(days=1)


class NotOpen(UsageError):
    pass


class NoTriesLeft(UsageError):
    pass


def check_terms(
    terms: Terms, task: str, now: datetime, author: str = "", tries: Iterable[datetime] = ()
) -> None:
    """`tries` holds the times of the author's earlier attempts. It is empty for a practice run."""
    if terms.opens and not terms.is_open(now):
        raise NotOpen(f"{task} opens at {shown_time(terms.opens)}; submit it then")
    used = sorted(tries)
    if (limit := terms.submissions_in_all) and len(used) >= limit:
        raise NoTriesLeft(
            f"{author} has used the {count(limit, 'submission')} to {task} that {COMPETITION_FILE} "
            "allows; ask the organiser for more"
        )
    near = sorted([now, *(moment for moment in used if abs(moment - now) < DAY)])
    if (limit := terms.submissions_per_day) and any(
        b - a < DAY for a, b in zip(near, near[limit:], strict=False)
    ):
        again = (used[-limit] + DAY + timedelta(minutes=1)).replace(second=0, microsecond=0)
        raise NoTriesLeft(
            f"{author} has used the {count(limit, 'submission')} to {task} that {COMPETITION_FILE} "
            f"allows in 24 hours; submit again from {shown_time(again)}"
        )
