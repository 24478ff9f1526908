"""Landlock: what a worker may read, write and signal. It binds the calling thread, and those it then starts.

The `landlock` package covers files only. Without the signal scope a worker could kill its judge.
"""

import os
import stat
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from harness.sandbox.linux import syscall

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1

_WRITE_FILE, _READ_FILE, _LIST = 1 << 1, 1 << 2, 1 << 3
_REMOVE_AND_MAKE = 0b1_1111_1111 << 4
_MAKE_DEVICE = 1 << 6 | 1 << 11
_REFER, _TRUNCATE = 1 << 13, 1 << 14
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

# The Landlock version that added each feature. Version 1 forbids moves between folders, which builds need.
FILES_SINCE, TRUNCATE_SINCE, SCOPES_SINCE = 2, 3, 6


def version() -> int:
    try:
        return syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def confine(own_folders: Iterable[Path], readable: Iterable[Path], listable: Iterable[Path]) -> None:
    reading, writing = _READ_FILE | _LIST, _WRITE_FILE | (_TRUNCATE if version() >= TRUNCATE_SINCE else 0)
    everything = reading | writing | _REMOVE_AND_MAKE | _REFER
    handled = struct.pack(
        "=QQQ", everything, 0, _ABSTRACT_SOCKETS_AND_SIGNALS if version() >= SCOPES_SINCE else 0
    )
    ruleset = syscall(_CREATE_RULESET, handled, len(handled), 0)
    to_hold = _mounts_that_drop_inodes()
    for paths, access in (
        (own_folders, everything & ~_MAKE_DEVICE),
        (_files_that_cuda_writes(), reading | writing),
        (readable, reading),
        (listable, _LIST),
    ):
        for path in paths:
            _allow(ruleset, path, access, holds_open=any(map(path.is_relative_to, to_hold)))
    syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _mounts_that_drop_inodes() -> list[str]:
    """Mounts that drop an inode, and its Landlock rule with it, once nothing holds the file open. WSL2 mounts
    Windows' drives as 9p (https://github.com/landlock-lsm/linux/issues/45)."""
    return ["/proc", *(each.mountpoint for each in psutil.disk_partitions(all=True) if each.fstype == "9p")]


def _files_that_cuda_writes() -> list[Path]:
    devices = Path("/dev")
    # CUDA names threads via /proc, in subprocesses too. Root gets only /proc/self, or it could set sysctls.
    processes = "/proc/self" if os.access("/proc/sys/kernel/core_pattern", os.W_OK) else "/proc"
    return [*devices.glob("nvidia*"), devices / "dxg", devices / "null", devices / "zero", Path(processes)]


def _allow(ruleset: int, path: Path, access: int, holds_open: bool) -> None:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        fd = os.open(path, os.O_PATH | os.O_CLOEXEC)
        if not stat.S_ISDIR(os.fstat(fd).st_mode):
            access &= _READ_FILE | _WRITE_FILE | _TRUNCATE
        if access:
            syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", access, fd), 0)
        if holds_open:
            os.set_inheritable(fd, True)  # a command that the worker execs needs the rule too
        else:
            os.close(fd)
