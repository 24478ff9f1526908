"""Dates and times as people write them. Each needs a time zone, since a deadline is read in many."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

EXAMPLE = "2027-01-31 23:59 Europe/Berlin"
_WITHOUT_SUMMER_TIME = ("EST", "MST")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[ T]+(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) *(\S*)", re.ASCII)
_OFFSET = re.compile(r"Z|[+-]\d\d(:?\d\d)?", re.ASCII)


def parse_time(text: str) -> datetime:
    """Raises ValueError with what was expected."""
    if not (parts := _MOMENT.fullmatch(text.strip())):
        raise ValueError(f"expected a date, a time and a time zone, such as {EXAMPLE}")
    day, clock, zone = parts.groups()
    offset = zone if _OFFSET.fullmatch(zone) else ""
    try:
        moment = datetime.fromisoformat(f"{day} {'0' * (clock[1] == ':')}{clock}{offset}")
    except ValueError as error:
        raise ValueError(f"expected a real date and time, but {error}") from None
    if not 1970 <= moment.year < 9999:
        raise ValueError("expected a year from 1970 to 9998")
    return moment if offset else _in_zone(moment, zone)


def _in_zone(moment: datetime, zone: str) -> datetime:
    if zone in _WITHOUT_SUMMER_TIME:
        raise ValueError(f"expected a place, such as America/New_York, since {zone} has no summer time")
    try:
        moment = moment.replace(tzinfo=ZoneInfo(zone))
    except (LookupError, ValueError, OSError):
        raise ValueError(
            "expected a time zone after the time, such as Europe/Berlin, UTC or +01:00"
        ) from None
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError(
            f"expected another time or an offset such as +01:00: the clocks change then in {zone}"
        )
    return moment


def shown_time(moment: datetime) -> str:
    """Format a time in its own zone, so that `parse_time` can read it back."""
    zone = moment.tzinfo.key if isinstance(moment.tzinfo, ZoneInfo) else moment.isoformat()[-6:]
    clock = moment.time().isoformat("seconds" if moment.second else "minutes")
    return f"{moment.date()} {clock} {'UTC' if moment.tzinfo == UTC else zone}"
