"""How many of a kernel's blocks fit on one multiprocessor, and which resource limits that."""

import math
from typing import NamedTuple

from harness.probes.messages import Launch, Occupancy

WARP_THREADS = 32
REGISTER_FILES = 4  # a warp's registers all come from one register file
REGISTER_GRAIN = 256  # per warp
SHARED_GRAIN_BYTES = 128


class Multiprocessor(NamedTuple):
    threads: int
    blocks: int
    registers: int
    shared_bytes: int
    reserved_shared_bytes: int  # reserved by the driver in each block


def occupancy(launch: Launch, room: Multiprocessor) -> Occupancy:
    warps, most_warps = math.ceil(math.prod(launch.block) / WARP_THREADS), room.threads // WARP_THREADS
    warp_registers = _round_up(launch.registers * WARP_THREADS, REGISTER_GRAIN)
    shared_bytes = _round_up(launch.shared_bytes + room.reserved_shared_bytes, SHARED_GRAIN_BYTES)
    allowed = {
        "warps": most_warps // warps,
        "blocks": room.blocks,
        "registers": room.registers // REGISTER_FILES // warp_registers * REGISTER_FILES // warps,
        "shared memory": room.shared_bytes // shared_bytes,
    }
    limit = min(allowed, key=allowed.__getitem__)
    return Occupancy(allowed[limit], allowed[limit] * warps / most_warps, limit)


def _round_up(amount: int, grain: int) -> int:
    return max(amount + -amount % grain, grain)
