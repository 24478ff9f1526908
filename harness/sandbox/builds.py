"""Each submission's own build folder, kept between runs only if its last run ended cleanly."""

import fcntl
import itertools
import os
import re
import secrets
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from harness.core.errors import Failure, UsageError
from harness.core.model import Verdict
from harness.core.sources import content_hash
from harness.sandbox.namespaces import SHARED_MEMORY

KEPT_BUILDS = 200
LOCKS_FILE = ".locks"
_LOCK_FOR_DESCRIPTOR = 37  # F_OFD_SETLK, missing in conda's Python. Unlike lockf, it also excludes threads
_SAFE_FOR_BUILDS = re.compile(r"[\w/.+@=-]+", re.ASCII)  # torch's builders do not quote their paths


@dataclass(frozen=True)
class BuildFolder:
    """The worker may write under `work` and `temp`, and nowhere else in `root`."""

    root: Path

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def task(self) -> Path:
        return self.work / "task"

    @property
    def submission(self) -> Path:
        return self.work / "submission"

    @property
    def temp(self) -> Path:
        return self.root / "tmp"

    @property
    def log(self) -> Path:
        return self.root / "log.txt"

    def open(self) -> None:
        """Start empty unless marked reusable: an interrupted build may leave locks or partial files."""
        try:
            (self.root / "reusable").unlink()
        except FileNotFoundError:
            _discard(self.root)
        self.work.mkdir(parents=True, exist_ok=True)
        self.temp.mkdir(exist_ok=True)

    def close(self, reusable: bool) -> None:
        _discard(self.temp)
        if reusable:
            (self.root / "reusable").touch()
        else:
            _discard(self.work)

    @contextmanager
    def forgetting(self) -> Iterator[None]:
        """Use instead of `open` and `close`. Restores the folder on exit, dropping all the worker wrote."""
        self.open()
        before = BuildFolder(self.root / "before")
        before.root.mkdir()
        with suppress(FileNotFoundError):
            self.log.rename(before.log)
        try:
            shutil.copytree(self.work, before.work, symlinks=True)  # a build works only at its own path
        except OSError:
            _discard(before.work)
        try:
            yield
        finally:
            self.close(reusable=False)
            self.log.unlink(missing_ok=True)
            for kept in before.root.glob("*"):
                kept.rename(self.root / kept.name)
            _discard(before.root)
            self.close(reusable=self.work.exists())

    def take_over(self, spare: "BuildFolder") -> None:
        """Adopt a worker that was started in `spare`. Its sandbox lets it write only to those directories, so
        move this folder's files into them, then rename them to this folder's paths."""
        for entry in self.work.iterdir():
            shutil.rmtree(spare.work / entry.name, ignore_errors=True)
            entry.rename(spare.work / entry.name)
        for theirs, ours in ((spare.work, self.work), (spare.temp, self.temp), (spare.log, self.log)):
            theirs.replace(ours)
        spare.root.rmdir()

    def read_log(self) -> str:
        try:
            return self.log.read_text(errors="replace")
        except FileNotFoundError:
            return ""

    def keep_only(self, *caches: str) -> None:
        for name in caches:
            with suppress(OSError):  # the worker may have built nothing
                (self.work / name).rename(self.root / name)
        _discard(self.work)
        self.work.mkdir(parents=True)
        for name in caches:
            with suppress(FileNotFoundError):
                (self.root / name).rename(self.work / name)


@contextmanager
def claim_folder(cache: Path, key: str) -> Iterator[BuildFolder]:
    """Lock a build folder for `key`. Concurrent runs of the same source each get their own."""
    for copy in itertools.count():
        root = cache / f"{key}-{copy}"
        if lock := _try_lock(root):
            with lock:
                yield BuildFolder(root)
            return


def _try_lock(folder: Path) -> BinaryIO | None:
    """Lock `folder` until the returned file is closed. None if it is already locked.

    The lock is a byte of a file in the cache, so it also holds between machines that share a home folder.
    """
    byte = int(content_hash({"folder": os.fsencode(folder.name)}), 16) % 2**48
    locks = (folder.parent / LOCKS_FILE).open("ab")
    try:
        fcntl.fcntl(
            locks, _LOCK_FOR_DESCRIPTOR, struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, byte, 1, 0)
        )
    except OSError as error:
        locks.close()
        if isinstance(error, BlockingIOError):
            return None
        raise
    return locks


def spare_folder(parent: Path) -> BuildFolder:
    folder = BuildFolder(parent / secrets.token_hex(8))
    folder.open()
    return folder


def full_cache(cache: Path) -> Failure:
    remedy = "Free some space or set XDG_CACHE_HOME to another folder, and run again"
    return Failure(Verdict.SKIPPED, f"the build cache {cache} has no room. {remedy}", stage="machine")


def is_built(cache: Path, key: str) -> bool:
    return (cache / f"{key}-0" / "reusable").exists()


def open_cache() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "kernel-harness"
    suits_builds = _SAFE_FOR_BUILDS.fullmatch(str(usual)) and not usual.is_relative_to(SHARED_MEMORY)
    if suits_builds and _has_locks(_made(usual)):
        return usual
    return _made(Path("/tmp", f"kernel-harness-{os.getuid()}"))


def _made(cache: Path) -> Path:
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        if cache.lstat().st_uid != os.getuid():  # its owner could plant code in a build
            raise PermissionError(0, "another user owns it")
        (cache / LOCKS_FILE).touch()
        tempfile.TemporaryFile(dir=cache).close()
    except OSError as error:
        raise UsageError(
            f"cannot write to the build cache {cache}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a folder that you can write to"
        ) from None
    return cache


def _has_locks(cache: Path) -> bool:
    """Lustre and NFS can be mounted without file locks."""
    try:
        if lock := _try_lock(cache / "trial"):
            lock.close()
    except OSError:
        return False
    return True


def prune_cache(cache: Path) -> None:
    with os.scandir(cache) as entries:
        newest_first = sorted(
            (each for each in entries if each.name != LOCKS_FILE), key=_last_used, reverse=True
        )
    for entry in newest_first[KEPT_BUILDS:]:
        if lock := _try_lock(Path(entry.path)):
            with lock:
                _delete(entry.path)


def _last_used(entry: os.DirEntry[str]) -> float:
    try:
        return entry.stat().st_mtime
    except FileNotFoundError:  # an evaluation on another device pruned it
        return 0.0


def _discard(folder: Path) -> None:
    """Rename the folder before deleting it, since a worker that is being killed may still write there."""
    if os.path.lexists(folder):
        aside = Path(tempfile.mkdtemp(prefix="discarded-", dir=folder.parent))
        folder.replace(aside)
        _delete(aside)


def _delete(folder: str | Path) -> None:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):  # a worker can leave unreadable folders, or ones too deep for rmtree
        for command in (("chmod", "-R", "u+rwx"), ("rm", "-rf")):
            subprocess.run([*command, folder], stderr=subprocess.DEVNULL)
