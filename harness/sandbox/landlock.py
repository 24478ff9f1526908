"""Landlock: what a worker may write, connect to and signal.

The `landlock` package covers files only. Without the signal scope a worker could kill its judge.
"""

import os
import struct
from collections.abc import Iterable
from pathlib import Path

from harness.sandbox.linux import syscall

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1

_WRITE_FILE = 1 << 1
_REMOVE_AND_MAKE = 0b1_1111_1111 << 4
_MAKE_DEVICE = 1 << 6 | 1 << 11
_REFER, _TRUNCATE = 1 << 13, 1 << 14
_TCP_BIND_AND_CONNECT = _ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

# The Landlock version that brought each. Version 1 cannot allow a move between folders, which builds need.
_FILES_SINCE, _TRUNCATE_SINCE, _TCP_SINCE, _SCOPES_SINCE = 2, 3, 4, 6


def isolation_level() -> str:
    """What confines a worker on this kernel, as recorded with each run."""
    parts = {"files": _FILES_SINCE, "tcp": _TCP_SINCE, "signals": _SCOPES_SINCE}
    covered = [part for part, since in parts.items() if _version() >= since]
    return f"landlock:{'+'.join(covered)}" if covered else "process"


def confine(own_folders: Iterable[Path]) -> None:
    version = _version()
    if version < _FILES_SINCE:
        return
    writing = _WRITE_FILE | (_TRUNCATE if version >= _TRUNCATE_SINCE else 0)
    changing = writing | _REMOVE_AND_MAKE | _REFER
    network = _TCP_BIND_AND_CONNECT if version >= _TCP_SINCE else 0
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if version >= _SCOPES_SINCE else 0
    handled = struct.pack("=QQQ", changing, network, scopes)
    ruleset = syscall(_CREATE_RULESET, handled, len(handled), 0)
    for folder in (*own_folders, Path("/dev/shm")):  # Python's multiprocessing keeps its locks in /dev/shm
        _allow(ruleset, folder, changing & ~_MAKE_DEVICE)
    for file in _files_that_cuda_writes():
        _allow(ruleset, file, writing)
    syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _files_that_cuda_writes() -> list[Path]:
    devices = Path("/dev")
    # CUDA names its threads through /proc, in child processes too. But root could write settings there.
    processes = "/proc/self" if os.access("/proc/sys/kernel/core_pattern", os.W_OK) else "/proc"
    return [*devices.glob("nvidia*"), devices / "dxg", devices / "null", devices / "zero", Path(processes)]


def _allow(ruleset: int, path: Path, access: int) -> None:
    if path.exists():
        # Left open: a rule on /proc/self lasts only as long as its inode does.
        fd = os.open(path, os.O_PATH | os.O_CLOEXEC)
        syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", access, fd), 0)


def _version() -> int:
    try:
        return syscall(_CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0
