"""Limits on what a worker and its descendants use together.

Usage is polled, not limited by Linux: CUDA needs an unlimited address space, and few users may create a
control group or a disk quota.
"""

import os
import re
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from harness.core.confinement import SandboxRules
from harness.core.host_memory import host_memory
from harness.sandbox.builds import BuildFolder
from harness.sandbox.process_tree import ProcessTree

COUNT_EVERY_S = 0.05
MOST_FILES = 100_000
DEEPEST_FOLDER = 64
_MEMORY = re.compile(rb"^(RssAnon|RssShmem|VmSwap|Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+) kB", re.MULTILINE)
_RESIDENT = re.compile(rb"^(VmRSS|Rss):\s+(\d+) kB", re.MULTILINE)  # with mapped files; all that gVisor has


class Quota:
    def __init__(self, rules: SandboxRules, tree: ProcessTree, folder: BuildFolder) -> None:
        self._tree, self._folder, self._processes = tree, folder, rules.processes
        self._memory_gb = rules.memory_gb or round(host_memory().total_bytes / 2e9, 1)
        self._disk_gb = rules.disk_gb
        self._counted, self._disk_was, self._stored_bytes = 0.0, (-1, -1), 0.0

    def exceeded(self) -> str | None:
        """A message if a limit is exceeded, else None. Checks at most once every COUNT_EVERY_S."""
        if time.monotonic() - self._counted < COUNT_EVERY_S:
            return None
        try:
            return self._count()
        finally:
            self._counted = time.monotonic()

    def _count(self) -> str | None:
        if len(pids := self._tree.members()) > self._processes:
            return f"it started over {self._processes} processes, which is the limit; start fewer"
        free = os.statvfs(self._folder.root)
        if self._disk_was != (free.f_bfree, free.f_ffree):  # else nothing has been written
            self._disk_was = free.f_bfree, free.f_ffree
            self._stored_bytes = _bytes_under([self._folder.work, self._folder.temp])
        unnamed, disk = dict(_unnamed_files(pids)), self._folder.root.stat().st_dev
        on_disk = sum(size for (device, _), size in unnamed.items() if device == disk)
        if self._stored_bytes + on_disk > 1e9 * self._disk_gb:
            limits = (
                f"{self._disk_gb:g} GB, in {MOST_FILES:,} files and {DEEPEST_FOLDER} levels of open folders"
            )
            return f"its files are over the limit of {limits}; write less"
        in_memory = sum(unnamed.values()) - on_disk
        if all(
            _memory_bytes(pids, file, in_memory) > 1e9 * self._memory_gb
            for file in ("status", "smaps_rollup")
        ):
            return f"it used over {self._memory_gb:g} GB of the host's memory, which is the limit; use less"
        return None


def _memory_bytes(pids: Sequence[int], file: str, unnamed_bytes: int) -> int:
    """`status` is quick to read, and `smaps_rollup` counts a page that forks share only once."""
    private = shared = 0
    for pid in pids:
        counts = _first_readable(f"/proc/{pid}/{file}", f"/proc/{pid}/status")
        for name, kib in (_MEMORY if b"Anon:" in counts else _RESIDENT).findall(counts):
            shared += 1024 * int(kib) * name.endswith(b"Shmem")
            private += 1024 * int(kib) * (not name.endswith(b"Shmem"))
    return private + max(shared, unnamed_bytes)


def _first_readable(*paths: str) -> bytes:
    """A process can make its smaps unreadable even to its own user, but not its status."""
    for path in paths:
        with suppress(OSError):
            return Path(path).read_bytes()
    return b""


def _unnamed_files(pids: Sequence[int]) -> Iterator[tuple[tuple[int, int], int]]:
    """The (device, inode) and size of each open file with no name, such as a deleted file or a memfd."""
    for pid in pids:
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    if stat.S_ISREG((file := descriptor.stat()).st_mode) and not file.st_nlink:
                        yield (file.st_dev, file.st_ino), 512 * file.st_blocks


def _bytes_under(folders: Sequence[Path]) -> float:
    """Total size, or infinity if any part cannot be counted. Sparse files count in full, as a copy would."""
    total, files, unread = 0, 0, [(os.fspath(folder), 0) for folder in folders]
    while unread:
        folder, depth = unread.pop()
        try:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
                for entry in entries:
                    if (files := files + 1) > MOST_FILES or depth > DEEPEST_FOLDER:
                        return float("inf")
                    with suppress(FileNotFoundError):
                        total += entry.stat(follow_symlinks=False).st_size
                        unread += [(entry.path, depth + 1)] * entry.is_dir(follow_symlinks=False)
        except OSError:
            return float("inf")
    return total
