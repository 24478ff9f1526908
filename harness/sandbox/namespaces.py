"""Namespaces: a worker's own processes, network, shared memory and mounts.

Landlock decides what may be read and written. It does not cover modes, dates or attributes, so every mount
but the worker's own folders is also made read-only.
"""

import fcntl
import os
import re
import resource
import shutil
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.sandbox.linux import mount, syscall, unshare

MOST_THREADS = 8192  # enforced by Linux, for a worker that forks faster than the quota is polled
SHARED_MEMORY = Path("/dev/shm")
SHARED_MEMORY_LIMITS = "size=256m,nr_inodes=4096"
_NEW_MOUNTS, _NEW_IPC, _NEW_USERS, _NEW_PIDS, _NEW_NETWORK = (1 << bit for bit in (17, 27, 28, 29, 30))
_READ_ONLY, _NO_PROGRAMS, _SLAVE = 1, 0b1110, 1 << 19
_BIND = 1 << 12 | 1 << 14  # recursive, since only root may bind a folder without its submounts
_MOUNT_SETATTR, _HERE, _RECURSIVE = 442, -100, 0x8000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_OWN_PID_LIMIT_SINCE = (6, 14)  # before that, pid_max is the whole machine's


def set_children_apart() -> subprocess.Popen[bytes]:
    """Call in a keeper, to put its future children in a new PID namespace. Returns that namespace's init,
    which reaps orphans and exits when the keeper's pipe to it closes. Linux then kills all the others."""
    user, group = os.getuid(), os.getgid()
    try:
        unshare(_NEW_PIDS)  # root skips the user namespace, where it could not read other users' Pythons
    except PermissionError:
        unshare(_NEW_USERS | _NEW_PIDS)
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", f"{user} {user} 1"),
            ("gid_map", f"{group} {group} 1"),
        ):
            Path("/proc/self", name).write_text(text)
        _lower_limit_on_threads()  # RLIMIT_NPROC now counts only this user namespace's threads
    usual = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    cat = shutil.which("cat", path=os.defpath) or "cat"  # the user's PATH may lack cat
    first = subprocess.Popen([cat], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd="/")
    signal.signal(signal.SIGCHLD, usual)
    return first


def enter(own_folders: Sequence[Path], hidden: Iterable[Path], with_loopback: bool) -> None:
    """Isolate mounts, IPC and the network. Call in a child forked after `set_children_apart`."""
    if os.getppid():
        raise ProcessLookupError("this process has no PID namespace of its own")
    unshare(_NEW_MOUNTS | _NEW_IPC | _NEW_NETWORK)
    _change_mount(Path("/"), _RECURSIVE, adding=_READ_ONLY, propagation=_SLAVE)
    for folder in own_folders:
        mount(folder, folder, "", _BIND)
        _change_mount(folder, 0, removing=_READ_ONLY)
    for folder in filter(Path.is_dir, hidden):
        mount("hidden", folder, "tmpfs", _READ_ONLY, "mode=0")
    mount("proc", Path("/proc"), "proc", _NO_PROGRAMS)
    if SHARED_MEMORY.is_dir():
        mount("shm", SHARED_MEMORY, "tmpfs", 0, SHARED_MEMORY_LIMITS)
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= _OWN_PID_LIMIT_SINCE:
        Path("/proc/sys/kernel/pid_max").write_text(str(MOST_THREADS))  # root is exempt from RLIMIT_NPROC
    # root could change the machine's settings
    for entry in Path("/proc").iterdir() if os.getuid() == 0 else ():
        if not (entry.name.isdigit() or entry.is_symlink()):
            mount(entry, entry, "", _BIND)
            _change_mount(entry, 0, adding=_READ_ONLY)
    if with_loopback:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _lower_limit_on_threads() -> None:
    held, _ = resource.getrlimit(resource.RLIMIT_NPROC)
    if not 0 <= held <= MOST_THREADS:
        resource.setrlimit(resource.RLIMIT_NPROC, (MOST_THREADS, MOST_THREADS))


def _change_mount(path: Path, flags: int, adding: int = 0, removing: int = 0, propagation: int = 0) -> None:
    change = struct.pack("=QQQQ", adding, removing, propagation, 0)
    syscall(_MOUNT_SETATTR, _HERE, os.fsencode(path), flags, change, len(change))


def _trial(writable: Path) -> None:
    """The exit status says whether all of this works here. A container may forbid any step."""
    first = set_children_apart()
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        first.communicate()
        os._exit(bool(status))
    enter([writable], [], with_loopback=True)


if __name__ == "__main__":
    _trial(Path(sys.argv[1]))
