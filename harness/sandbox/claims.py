"""Device locks, as abstract socket names: all users share them, and they are freed if the holder dies."""

import errno
import socket
from collections.abc import Callable

from harness.core.machine import DeviceChoice

POLL_S = 0.05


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


def take_turn(
    device: DeviceChoice, notify: Callable[[str], None], pause: Callable[[float], None]
) -> socket.socket:
    """The device is ours until the socket is closed. `pause` sleeps, or raises to give up."""
    label, told = "the CPU" if device.label == "cpu" else device.label, False

    def wait_for(name: str) -> socket.socket:
        nonlocal told
        while not (claim := try_claim(name)):
            if not told:
                notify(f"waiting for {label}: another evaluation is using it")
            told = True
            pause(POLL_S)
        return claim

    # The next in line holds this lock, so a long list of submissions cannot starve other evaluations.
    with wait_for(f"{device.identity}/next"):
        return wait_for(device.identity)
