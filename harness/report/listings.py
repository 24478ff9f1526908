"""A version's stored files as text, and how they differ from another version's."""

import difflib
import hashlib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from harness.core.text import count, printable
from harness.submission.files import ENTRY_FILE, load_submission

# Past these, nobody reads the page, and highlighting or comparing it takes seconds.
MAX_FILE_BYTES = 128 * 2**10
MAX_FILE_LINES = 4000
MAX_VERSION_BYTES = 512 * 2**10


@dataclass(frozen=True)
class Listing:
    name: str
    digest: bytes
    text: str
    omitted: str = ""  # why there is no text


@dataclass(frozen=True)
class Change:
    name: str
    state: str
    lines: list[str]  # of a unified diff
    omitted: str = ""  # why there are no lines

    def tally(self, sign: str) -> int:
        return sum(line.startswith(sign) for line in self.lines)


def read_listings(folder: Path) -> list[Listing]:
    """Empty if the folder is missing, or is not as an evaluation leaves it: a link could publish any file."""
    if folder.is_symlink() or not folder.is_dir():
        return []
    listings = []
    room = MAX_VERSION_BYTES
    for source in sorted(load_submission(folder).sources, key=lambda s: (s.name != ENTRY_FILE, s.name)):
        content = source.content
        omitted = _obstacle(content, room)
        room -= 0 if omitted else len(content)
        text = "" if omitted else _as_text(content)
        listings.append(Listing(source.name, hashlib.sha256(content).digest(), text, omitted))
    return listings


def changes(before: list[Listing], after: list[Listing]) -> list[Change]:
    old, new = ({listing.name: listing for listing in side} for side in (before, after))
    absent = Listing("", b"", "")
    found = []
    for name in new | old:
        was, now = old.get(name, absent), new.get(name, absent)
        if was.digest == now.digest:
            continue
        state = "added" if was is absent else "removed" if now is absent else "changed"
        omitted = now.omitted or was.omitted
        diff = difflib.unified_diff(was.text.splitlines(), now.text.splitlines(), lineterm="")
        lines = [] if omitted else list(islice(diff, 2, None))  # the first two name the files
        found.append(Change(name, state, lines, omitted or ("" if lines else "no line reads differently")))
    return found


def _obstacle(content: bytes, room: int) -> str:
    if b"\0" in content:
        return f"a binary file of {count(len(content), 'byte')}"
    if len(content) > MAX_FILE_BYTES or len(content.splitlines()) > MAX_FILE_LINES:
        return f"over the limit of {MAX_FILE_BYTES // 2**10} KiB or {MAX_FILE_LINES:,} lines for a file"
    if len(content) > room:
        return f"over the limit of {MAX_VERSION_BYTES // 2**10} KiB for a version"
    return ""


def _as_text(content: bytes) -> str:
    return printable(b"\n".join(content.splitlines()).decode("utf-8-sig", "replace"))
