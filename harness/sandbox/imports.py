"""What a submission imports from outside its own folder, and whether any of that has changed since.

The worker logs each package before importing it, so the list survives a crash or a failed import. A worker
that lies can only keep a cached run of its own source in use for longer.
"""

import importlib.util
import itertools
import json
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

import msgspec

from harness.core.model import Imports
from harness.core.sources import content_hash
from harness.sandbox.builds import BuildFolder
from harness.sandbox.readable import named_folders

NOTES_FILE = "imports.jsonl"  # in the worker's temp folder
LAST_IMPORTS_FILE = "imports.json"  # beside its builds
MAX_NOTES_BYTES = 2**18
MOST_FILES = 50_000  # past this, a submission is always run again
_NOT_CODE = ("__pycache__", ".git")
_NOTE = msgspec.json.Decoder(tuple[str, list[str]])


class ImportNotes:
    """Logs the worker's imports. As a finder in `sys.meta_path` it sees each import, and resolves none."""

    def __init__(self, folder: BuildFolder) -> None:
        self._own = folder.root
        self._fd = os.open(folder.temp / NOTES_FILE, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._noted: set[bytes] = set()

    def install(self) -> None:
        stock = importlib.util.spec_from_file_location

        def by_path(*args: Any, **kwargs: Any) -> ModuleSpec | None:
            self._note("", _places_of(spec := stock(*args, **kwargs)))
            return spec

        importlib.util.spec_from_file_location = by_path
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> None:
        if path is None and name not in sys.stdlib_module_names:
            self._note(name, _places_of(PathFinder.find_spec(name)))

    def _note(self, package: str, places: list[str]) -> None:
        is_own = any(Path(place).absolute().is_relative_to(self._own) for place in places)
        if not is_own and (note := json.dumps((package, places)).encode()) not in self._noted:
            self._noted.add(note)
            with suppress(OSError):  # the submission may have closed the descriptor
                os.write(self._fd, note + b"\n")


def read_imports(folder: BuildFolder, started_ns: int) -> Imports:
    """Call after the worker exits. A file changed since `started_ns` may differ from what it imported."""
    try:  # the worker may have left a pipe or a link there
        with os.fdopen(os.open(folder.temp / NOTES_FILE, os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            content = file.read(MAX_NOTES_BYTES) or b""
        notes = _NOTE.decode_lines(content)
    except (OSError, ValueError, msgspec.DecodeError):
        return Imports(files="")
    packages = tuple(sorted({name for name, _ in notes if name.isidentifier()}))
    usual = {place for name in packages for place in usual_places(name)}
    places = tuple(sorted({place for _, found in notes for place in found} - usual))
    return Imports(packages, places, _files_of(packages, places, started_ns))


def are_unchanged(imports: Imports) -> bool:
    if imports.files is None:
        return True
    return bool(imports.files) and imports.files == _files_of(imports.packages, imports.places)


def keep_with_builds(folder: BuildFolder, imports: Imports) -> None:
    with suppress(OSError):  # a full disk is reported elsewhere
        (folder.root / LAST_IMPORTS_FILE).write_bytes(msgspec.json.encode(imports))


def built_with_other_imports(folder: BuildFolder) -> bool:
    try:
        return not are_unchanged(
            msgspec.json.decode((folder.root / LAST_IMPORTS_FILE).read_bytes(), type=Imports)
        )
    except (OSError, msgspec.DecodeError):
        return False


def usual_places(package: str) -> list[str]:
    """The paths that this process would import `package` from. Nothing is imported."""
    with suppress(ImportError, ValueError):
        return _places_of(importlib.util.find_spec(package))
    return []


def files_hash(places: Iterable[str], started_ns: int | None = None) -> str:
    """Hash the files' names, sizes and mtimes. Empty if too many, or if any changed since `started_ns`."""
    files = list(itertools.islice((file for place in places for file in _files_at(place)), MOST_FILES))
    during_the_run = range(started_ns, time.time_ns()) if started_ns else range(0)
    if len(files) == MOST_FILES or any(changed_ns in during_the_run for *_, changed_ns in files):
        return ""
    return content_hash({"files": ascii(sorted(files)).encode()})


def _files_of(packages: Sequence[str], places: Sequence[str], started_ns: int | None = None) -> str:
    """Hash whole packages, since they may build from their own headers, and folders that users name."""
    found = itertools.chain(*map(usual_places, packages), places, map(str, named_folders()))
    return files_hash(dict.fromkeys(found), started_ns)


def _places_of(spec: ModuleSpec | None) -> list[str]:
    if spec is None:
        return []
    return list(
        spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else [])
    )


def _files_at(place: str) -> Iterator[tuple[str, int, int]]:
    """Yield the path, size and mtime of each file under `place`. Uses str, since Path objects are slow."""
    unread, seen = [place], set()
    while unread:
        with suppress(OSError, ValueError):
            status = os.stat(path := unread.pop())  # noqa: PTH116
            if not stat.S_ISDIR(status.st_mode):
                yield path, status.st_size, status.st_mtime_ns
            elif (identity := (status.st_dev, status.st_ino)) not in seen:  # links may form a circle
                seen.add(identity)
                unread += [f"{path}/{name}" for name in os.listdir(path) if name not in _NOT_CODE]  # noqa: PTH208
