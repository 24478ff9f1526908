"""Writing a file so that a crash or a full disk leaves the old one, and noticing that one has changed."""

import errno
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

LEAST_ROOM_BYTES = 2**20
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def write_whole(path: Path, content: bytes, partial_name: str = ".writing.partial") -> None:
    """Write atomically. Lock the folder first: writers share one temporary name, so that the next write
    replaces what a killed writer left."""
    partial = path.with_name(partial_name)
    try:
        with partial.open("wb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole_unlocked(path: Path, content: bytes) -> None:
    write_whole(path, content, f".{os.getpid()}.partial")


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to disk so that they survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def has_room(folder: Path, nbytes: int = LEAST_ROOM_BYTES) -> bool:
    """Test by allocating a file, since a disk quota does not show in the free space."""
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            os.posix_fallocate(trial.fileno(), 0, nbytes)
    except OSError as error:
        return error.errno not in NO_ROOM
    return True


def file_state(path: str | Path) -> tuple[int, int] | None:
    """A value that changes whenever the file does. None if the file cannot be found."""
    with suppress(OSError):
        return (status := os.stat(path)).st_ctime_ns, status.st_size  # noqa: PTH116
    return None


def tree_state(path: str) -> object:
    """Like `file_state`, but covers a folder's contents too. Uses str, since Path objects are slow."""
    with suppress(OSError), os.scandir(path) as entries:
        return file_state(path), [
            tree_state(entry.path) if entry.is_dir(follow_symlinks=False) else file_state(entry.path)
            for entry in entries
        ]
    return file_state(path)
