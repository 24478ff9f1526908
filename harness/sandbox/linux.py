"""The few Linux calls that Python's standard library lacks."""

import ctypes
import os
import signal
import time
from collections.abc import Sequence

_PR_SET_PDEATHSIG = 1
_PR_SET_SECCOMP, _SECCOMP_FILTER = 22, 2
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_OVERRIDE = 1 << 1

_libc = ctypes.CDLL(None, use_errno=True)


def syscall(number: int, *arguments: int | bytes | None) -> int:
    wide = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    return _checked(_libc.syscall(ctypes.c_long(number), *wide))


def unshare(kinds: int) -> None:
    _checked(_libc.unshare(kinds))


def mount(
    source: str | os.PathLike[str], target: os.PathLike[str], kind: str, flags: int, options: str = ""
) -> None:
    names = map(os.fsencode, (source, target, kind))
    _checked(_libc.mount(*names, ctypes.c_ulong(flags), options.encode()))


def filter_system_calls(steps: Sequence[bytes]) -> None:
    code = ctypes.create_string_buffer(b"".join(steps))
    program = (ctypes.c_uint64 * 2)(len(steps), ctypes.addressof(code))
    _prctl(_PR_SET_SECCOMP, _SECCOMP_FILTER, ctypes.addressof(program))


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def adopt_orphans() -> None:
    """Descendants that outlive their parent become this process's children."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def forbid_new_privileges() -> None:
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)


def drop_capabilities() -> None:
    """Root keeps only what it needs to read a Python that another user owns."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    held = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable: low words, then high words
    _checked(_libc.capget(header, held))
    _checked(_libc.capset(header, (ctypes.c_uint32 * 6)(*(word & _CAP_DAC_OVERRIDE for word in held[:2]))))


def cpu_time_ns(pid: int) -> int | None:
    """CPU time of all the process's threads, as of when each last left a core. None if it has exited."""
    clock = ctypes.c_int()
    if _libc.clock_getcpuclockid(pid, ctypes.byref(clock)):
        return None
    try:
        return time.clock_gettime_ns(clock.value)
    except OSError:
        return None


def _prctl(option: int, value: int, second: int = 0) -> None:
    _checked(_libc.prctl(option, *map(ctypes.c_ulong, (value, second, 0, 0))))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
