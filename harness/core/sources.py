"""A set of files, read once, so that what is hashed, run and stored is the same."""

import codecs
import hashlib
import importlib.util
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.core.text import one_line

HASH_DIGITS = 24  # 96 bits: forging a file with another's hash is out of reach


@dataclass(frozen=True)
class SourceFile:
    name: str  # where it is staged, relative to its set's folder
    origin: str  # the user's own path, for messages
    content: bytes


Sources = tuple[SourceFile, ...]


def decoded_lines(content: bytes) -> list[str]:
    """A source's lines as Python reads them, for showing. A file that Python cannot read is still shown."""
    try:
        content = importlib.util.decode_source(content).encode()
    except (SyntaxError, ValueError, LookupError):
        content = content.removeprefix(codecs.BOM_UTF8)
    return [line.decode(errors="replace") for line in content.splitlines()]


def shown_path(path: Path) -> str:
    """The path as the user would type it from the current folder."""
    here, path = Path.cwd(), path.absolute()
    return one_line(str(path.relative_to(here) if path.is_relative_to(here) else path))


def folder_name(path: Path) -> str:
    """The folder's name, even when given as `.` or `..`. A symlink keeps its own name."""
    return one_line(Path(os.path.normpath(path.absolute())).name)


def content_hash(contents: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name, content in sorted(contents.items()):
        digest.update(f"{name!a} {len(content)}\n".encode() + content)
    return digest.hexdigest()[:HASH_DIGITS]


def stage(sources: Sources, folder: Path) -> dict[str, str]:
    """Write the files under `folder`, and return each staged path's origin."""
    for source in sources:
        target = folder / source.name
        # Unchanged files keep their dates, or ninja would build them again.
        if not target.is_file() or target.read_bytes() != source.content:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(source.content)
    return origins_in(folder, sources)


def origins_in(folder: Path, sources: Sources) -> dict[str, str]:
    return {str(folder / source.name): source.origin for source in sources}
