"""GPU MODE's competition files, and the board names that submissions give as hints."""

import codecs
import re
from pathlib import Path

import msgspec

from harness.core.errors import UsageError
from harness.core.sources import shown_path
from harness.core.yaml_file import read_yaml
from harness.submission.files import Submission

_HINT = re.compile(rb"^[ \t]*#!POPCORN[ \t]+leaderboard[ \t]+([\w.-]+)", re.IGNORECASE | re.MULTILINE)


class _Listed(msgspec.Struct):
    directory: str
    name: str


class _Competition(msgspec.Struct):
    problems: list[_Listed]


def read_competition(path: Path) -> list[tuple[str, Path]]:
    """Each problem's board name and folder."""
    try:
        listed = msgspec.convert(read_yaml(path), _Competition).problems
    except msgspec.ValidationError as error:
        raise UsageError(
            f"{shown_path(path)}: {error}; a competition's file lists `problems`, "
            "each with a `directory` and a `name`"
        ) from None
    return [(problem.name, path.parent / problem.directory) for problem in listed]


def hinted_board(submission: Submission) -> str | None:
    if submission.refusal:
        return None
    hint = _HINT.search(submission.entry.content.removeprefix(codecs.BOM_UTF8))
    return hint[1].decode() if hint else None
