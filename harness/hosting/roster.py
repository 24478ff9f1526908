"""A list of users, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from harness.core.errors import UsageError
from harness.core.text import person, quoted
from harness.hosting.refusals import TooLarge
from harness.hosting.users import Role, User
from harness.views.sheets import csv_sheet
from harness.workspace.entering import checked_author

MAX_ROSTER_BYTES = 2**20
MOST_USERS = 10_000
MOST_TITLE_ROWS = 20
_DELIMITERS = ",;\t|"
_HEADINGS = {  # in small letters, without spaces or signs
    "name": ("name", "fullname", "student", "studentname", "author"),
    "first": ("firstname", "givenname", "forename"),
    "last": ("lastname", "surname", "familyname"),
    "role": ("role",),
}
_ROLES = {
    **dict.fromkeys(("", "competitor", "student"), Role.COMPETITOR),
    **dict.fromkeys(("organiser", "organizer"), Role.ORGANISER),
}

Rows = list[tuple[int, list[str]]]  # each row's line number and cells


def read_roster(content: bytes, where: str) -> list[User]:
    """Columns other than the name's and `role` are passed over."""
    if len(content) > MAX_ROSTER_BYTES:
        raise TooLarge(f"{where} is over the limit of {MAX_ROSTER_BYTES // 2**20} MiB; split it")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f'{where} is not UTF-8; in the spreadsheet, save it as "CSV UTF-8"') from None
    headings, rows = _table(text, where)
    if not rows:
        raise UsageError(f"{where} has no names under its headings; add a row for each user")
    if len(rows) > MOST_USERS:
        raise TooLarge(f"{where} is over the limit of {MOST_USERS:,} users; split it")
    columns = _columns(headings)
    lines: dict[str, int] = {}
    users = []
    for line, cells in rows:
        try:
            if any(cells[len(headings) :]):
                raise UsageError("it has more cells than the headings; put a name with a comma in quotes")
            users.append(user := _user({key: "".join(cells[at : at + 1]) for key, at in columns.items()}))
            if (first := lines.setdefault(user.name, line)) != line:
                raise UsageError(f"{user.name} is on line {first} too; give two people two names")
        except UsageError as error:
            raise UsageError(f"{where}:{line}: {error}") from None
    return users


def token_sheet(tokens: Mapping[User, str]) -> bytes:
    rows = ({"name": user.name, "role": user.role, "token": token} for user, token in tokens.items())
    return csv_sheet(("name", "role", "token"), rows, "\n")  # `cut` would leave a CR on each token


def _table(text: str, where: str) -> tuple[list[str], Rows]:
    """Try each delimiter, and keep the one that finds the most headings. Rows above them are skipped."""
    tables, torn = [], None
    for delimiter in _DELIMITERS:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            rows = [(reader.line_num, cells) for row in reader if any(cells := list(map(person, row)))]
        except csv.Error as error:
            torn = torn or f"{where}:{reader.line_num}: {error}; check the quotes, or save it as CSV again"
            continue
        for at, (_, cells) in enumerate(rows[:MOST_TITLE_ROWS]):
            if "name" in (found := _columns(cells)) or {"first", "last"} <= found.keys():
                tables.append((cells, [row for row in rows[at + 1 :] if row[1] != cells]))
                break
    if not tables:
        raise UsageError(
            torn
            or f"{where}: expected a row of headings with `name`, or `first name` and `last name`; add one"
        )
    return max(tables, key=lambda table: len(table[0]))


def _columns(headings: Sequence[str]) -> dict[str, int]:
    words = [re.sub(r"[\W_]", "", heading.casefold()) for heading in headings]
    found = ((key, word) for key, known in _HEADINGS.items() for word in reversed(known) if word in words)
    return {key: words.index(word) for key, word in found}


def _user(cells: Mapping[str, str]) -> User:
    if (role := cells.get("role", "").casefold()) not in _ROLES:
        raise UsageError(f"`role`: expected competitor or organiser, got `{quoted(role)}`")
    name = cells["name"] if "name" in cells else f"{cells['first']} {cells['last']}"
    if not any(map(str.isalnum, name)):
        raise UsageError(f"expected a name, got `{quoted(name.strip())}`; fill it in, or delete the row")
    return User(checked_author(name), _ROLES[role])
