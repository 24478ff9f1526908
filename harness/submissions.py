"""Reading a submission's files, without running them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.sources import SourceFile, Sources, content_hash, shown_path
from harness.text import one_line

ENTRY_FILE = "submission.py"
MAX_BYTES = 8 * 2**20
MAX_FILES = 256


@dataclass(frozen=True)
class Submission:
    name: str
    origin: str
    sources: Sources
    refusal: str = ""  # which limit it is past; it then has no sources

    @cached_property
    def source_hash(self) -> str:
        return content_hash({source.name: source.content for source in self.sources})

    @property
    def entry(self) -> SourceFile:
        return next(source for source in self.sources if source.name == ENTRY_FILE)


def is_submission(path: Path) -> bool:
    return (path.suffix == ".py" and path.is_file()) or (path / ENTRY_FILE).is_file()


def submission_name(path: Path) -> str:
    return one_line(path.resolve().name if path.is_dir() else path.stem)


def load_submission(path: Path) -> Submission:
    name, origin = submission_name(path), shown_path(path)
    sources: list[SourceFile] = []
    room = MAX_BYTES
    for staged_name, file in _files(path):
        refusal = ""
        if file != path and (file.is_symlink() or not file.is_file()):
            # A link could copy any file of the user's into results/.
            refusal = f"{shown_path(file)} is not a plain file; replace it with one"
        elif len(sources) == MAX_FILES:
            refusal = f"{origin} is over the limit of {MAX_FILES} files; remove what it does not need"
        elif (room := room - file.stat().st_size) < 0:
            refusal = f"{origin} is over the limit of {MAX_BYTES // 2**20} MiB of source; shrink it"
        if refusal:
            return Submission(name, origin, (), refusal)
        sources.append(SourceFile(staged_name, shown_path(file), file.read_bytes()))
    return Submission(name, origin, tuple(sources))


def _files(path: Path) -> Iterator[tuple[str, Path]]:
    if not path.is_dir():
        yield ENTRY_FILE, path
        return
    for folder, folders, files in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__pycache__")
        links = [name for name in folders if Path(folder, name).is_symlink()]
        for name in sorted(files + links):
            if not name.startswith("."):
                yield str(Path(folder, name).relative_to(path)), Path(folder, name)
