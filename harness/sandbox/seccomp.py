"""A seccomp filter for what our Landlock rules miss: sockets, extended attributes and resource limits."""

import errno
import os
import platform
import socket
import struct
from collections.abc import Iterator

from harness.sandbox.linux import filter_system_calls

# Each machine's column in the pairs of system call numbers below (None: no such call), and its AUDIT_ARCH.
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_NUMBERS = {
    "socket": (41, 198),
    "socketpair": (53, 199),
    "connect": (42, 203),
    "prlimit": (302, 261),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "truncate": (76, 45),
    "fallocate": (285, 47),
}
# These fail as on a file system that has no attributes, which `cp -p` and `install` put up with.
_ATTRIBUTES = (
    *((188, 5), (189, 6), (190, 7), (463, 463)),  # setxattr and its kin
    *((197, 14), (198, 15), (199, 16), (466, 466)),  # removexattr
)
_FORBIDDEN = (
    *((248, 217), (249, 218), (250, 219)),  # the user's keyring outlives a worker
    (425, 425),  # io_uring would bypass this filter
    *((272, 97), (428, 428), (430, 430), (442, 442), (467, 467)),  # unshare, and mounts by descriptor
    *((304, 265), (321, 280), (323, 282)),  # open_by_handle_at, bpf and userfaultfd
)
_OTHER_NUMBERING = 0x40000000  # system call numbers from here up belong to the x32 ABI
_SOCKET_KIND = 0xF

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER_AT, _MACHINE_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000

Step = tuple[int, int, int, int]  # a BPF instruction: opcode, jump if true, jump if false, operand


def knows_this_machine() -> bool:
    return platform.machine() in _MACHINES


def confine(guards_truncation: bool, for_tool: bool, has_own_network: bool) -> None:
    """Install the filter. `for_tool` allows the sockets that NVIDIA's tools use to reach their target."""
    column, machine = _MACHINES[platform.machine()]
    steps = [(_LOAD, 0, 0, _MACHINE_AT), (_IF_EQUAL, 1, 0, machine), *_fail(errno.ENOSYS)]
    steps += [(_LOAD, 0, 0, _NUMBER_AT), (_IF_AT_LEAST, 0, 1, _OTHER_NUMBERING), *_fail(errno.ENOSYS)]
    rules: list[tuple[tuple[int | None, ...], list[Step]]] = [
        (numbers, _fail(errno.EPERM)) for numbers in _FORBIDDEN
    ]
    rules += [(numbers, _fail(errno.EOPNOTSUPP)) for numbers in _ATTRIBUTES]
    rules += [(_NUMBERS[name], rule) for name, rule in _rules(guards_truncation, for_tool, has_own_network)]
    for numbers, rule in rules:
        if (number := numbers[column]) is not None:
            steps += [(_IF_EQUAL, 0, len(rule), number), *rule]
    steps.append((_RETURN, 0, 0, _ALLOW))
    filter_system_calls([struct.pack("=HBBI", *step) for step in steps])


def _rules(
    guards_truncation: bool, for_tool: bool, has_own_network: bool
) -> Iterator[tuple[str, list[Step]]]:
    """Yield system call names with their BPF rules. Every rule ends in a return."""
    allow, refuse = [(_RETURN, 0, 0, _ALLOW)], _fail(errno.EACCES)
    if for_tool and has_own_network:
        yield "socket", _if_argument(0, [socket.AF_VSOCK], refuse, allow)  # vsock escapes namespaces
    else:
        # CUDA listens on a Unix socket. Refuse datagram sockets, which can send without `connect`.
        connected_kinds = _if_argument(
            1, [socket.SOCK_STREAM, socket.SOCK_SEQPACKET], allow, refuse, _SOCKET_KIND
        )
        for name in ("socket", "socketpair"):
            yield name, _if_argument(0, [socket.AF_UNIX], connected_kinds, refuse)
    if not for_tool:
        yield "connect", _fail(errno.ENOENT)  # what CUDA expects when it looks for NVIDIA's services
    yield "prlimit", _if_argument(0, [0], allow, _fail(errno.EPERM))
    yield "fallocate", _fail(errno.EOPNOTSUPP)  # could fill the disk at once; libc falls back to writes
    if guards_truncation:
        yield "truncate", refuse
        yield "openat2", _fail(errno.ENOSYS)  # its flags are in a struct, which seccomp cannot read
        for name, flags in (("open", 1), ("openat", 2)):  # Landlock misses O_TRUNC without write access
            unseen = [os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE]
            yield name, _if_argument(flags, unseen, refuse, allow, os.O_TRUNC | os.O_ACCMODE)


def _if_argument(
    place: int, values: list[int], then: list[Step], otherwise: list[Step], mask: int = 0xFFFFFFFF
) -> list[Step]:
    """Branch on an argument's low 32 bits, which is all that Linux reads of the arguments tested here."""
    tests = [
        (_IF_EQUAL, len(values) - 1 - order + len(otherwise), 0, value) for order, value in enumerate(values)
    ]
    return [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * place), (_AND, 0, 0, mask), *tests, *otherwise, *then]


def _fail(error: int) -> list[Step]:
    return [(_RETURN, 0, 0, _FAIL | error)]
