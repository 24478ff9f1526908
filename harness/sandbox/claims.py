"""Locks that are abstract socket names: shared by all users, with no file, and freed by any death."""

import errno
import socket


def try_claim(name: str) -> socket.socket | None:
    """The name is held until the socket is closed. None if it is taken."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0kernel-harness/{name}")
    except OSError as error:
        claim.close()
        if error.errno == errno.EADDRINUSE:
            return None
        raise
    return claim
