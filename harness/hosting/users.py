"""Who may use a server. Tokens and sessions are long and random, so a plain hash is safe to keep."""

import hashlib
import secrets
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from harness.core.errors import UsageError
from harness.hosting.database import Database, stamp
from harness.hosting.refusals import NotFound
from harness.workspace.entering import checked_author

SESSION_LIFE = timedelta(days=30)
MOST_SESSIONS = 20  # for each user. One more sign-in ends the oldest session


class Role(StrEnum):
    COMPETITOR = "competitor"
    ORGANISER = "organiser"


@dataclass(frozen=True)
class User:
    name: str  # also the author's name on their runs
    role: Role = Role.COMPETITOR
    is_revoked: bool = False

    @property
    def organises(self) -> bool:
        return self.role == Role.ORGANISER

    def may_read(self, author: str) -> bool:
        """Whether this user may see the author's sources, output and errors, even before they are public."""
        return self.organises or self.name == author


class Users:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[User]:
        found = map(_user, self._database.rows("SELECT * FROM users"))
        return sorted(found, key=lambda user: user.name.casefold())

    def organises(self, name: str) -> bool:
        return any(
            _user(row).organises for row in self._database.rows("SELECT * FROM users WHERE name = ?", name)
        )

    def add(self, name: str, role: Role) -> tuple[User, str]:
        """Returns the user and their token, of which only a hash is kept. A revoked user gets a new one."""
        user = User(checked_author(name), role)
        with self._database.transaction() as connection:
            if not (token := _give_token(connection, user)):
                raise UsageError(
                    f"{user.name} is a user already; for a new token, revoke them and add them again"
                )
        return user, token

    def add_roster(self, roster: Iterable[User]) -> dict[User, str]:
        """Add the users who are new, and return their tokens. A revoked user stays revoked."""
        with self._database.transaction() as connection:
            known = {user.name for user in self.all()}
            return {user: _give_token(connection, user) for user in roster if user.name not in known}

    def revoke(self, name: str) -> str:
        """End the user's token and sessions, but keep their entries. Returns the name as it is stored."""
        name = checked_author(name)
        with self._database.transaction() as connection:
            if not connection.execute("UPDATE users SET token_hash = NULL WHERE name = ?", [name]).rowcount:
                raise NotFound(f"there is no user `{name}`; see `harness user list`")
            connection.execute("DELETE FROM sessions WHERE user = ?", [name])
        return name

    def with_token(self, token: str) -> User | None:
        rows = self._database.rows("SELECT * FROM users WHERE token_hash = ?", _hashed(token.strip()))
        return _user(rows[0]) if rows else None

    def in_session(self, secret: str) -> User | None:
        rows = self._database.rows(
            "SELECT users.* FROM sessions JOIN users ON name = user "
            "WHERE secret_hash = ? AND began > ? AND token_hash IS NOT NULL",
            _hashed(secret),
            stamp(datetime.now(UTC) - SESSION_LIFE),
        )
        return _user(rows[0]) if rows else None

    def begin_session(self, user: User) -> str:
        secret = secrets.token_hex(32)
        with self._database.transaction() as connection:
            values = _hashed(secret), user.name, stamp(datetime.now(UTC))
            connection.execute("INSERT INTO sessions VALUES (?, ?, ?)", values)
            connection.execute(
                "DELETE FROM sessions WHERE secret_hash IN "
                "(SELECT secret_hash FROM sessions WHERE user = ? ORDER BY began DESC LIMIT -1 OFFSET ?)",
                (user.name, MOST_SESSIONS),
            )
        return secret

    def end_session(self, secret: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM sessions WHERE secret_hash = ?", [_hashed(secret)])


def _give_token(connection: sqlite3.Connection, user: User) -> str:
    """Store the user with a new token, and return it. Empty if the user already has a token."""
    token = f"kh_{secrets.token_hex(24)}"  # the letters keep YAML and spreadsheets from reading a number
    added = connection.execute(
        "INSERT INTO users VALUES (?, ?, ?, ?) ON CONFLICT (name) DO UPDATE "
        "SET role = excluded.role, token_hash = excluded.token_hash WHERE token_hash IS NULL",
        (user.name, user.role.value, stamp(datetime.now(UTC)), _hashed(token)),
    )
    return token if added.rowcount else ""


def _user(row: sqlite3.Row) -> User:
    return User(row["name"], Role(row["role"]), is_revoked=row["token_hash"] is None)


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
