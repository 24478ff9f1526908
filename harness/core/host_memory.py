"""The host's memory, as far as this process may use it. Docker and Slurm limit it with a control group."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For cgroup v2 and v1: the line in _OWN_GROUPS, the folder, and the files with the limit and the usage.
_VERSIONS = (
    (r"^0::/(.*)", "", "memory.max", "memory.current"),
    (r"^\d+:(?:\w+,)*memory(?:,\w+)*:/(.*)", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
)
_FILE_CACHE = re.compile(r"^(?:total_)?((?:in)?active_file) (\d+)", re.MULTILINE)


class HostMemory(NamedTuple):
    total_bytes: int
    available_bytes: int


def host_memory() -> HostMemory:
    machine = psutil.virtual_memory()
    limits = [HostMemory(machine.total, machine.available), *_group_limits()]
    return HostMemory(*map(min, zip(*limits, strict=True)))


def _group_limits() -> Iterator[HostMemory]:
    """The limits of this process's cgroup and its ancestors. Slurm limits the job, not the step."""
    own_groups = _OWN_GROUPS.read_text() if _OWN_GROUPS.exists() else ""
    for pattern, folder, limit_file, use_file in _VERSIONS:
        for own in map(Path, re.findall(pattern, own_groups, re.MULTILINE)):
            for group in (_GROUPS / folder / each for each in (own, *own.parents)):
                with suppress(OSError, ValueError):  # the cgroup is hidden by a container, or unlimited
                    limit, used = (int((group / name).read_text()) for name in (limit_file, use_file))
                    yield HostMemory(limit, max(limit - used + _reclaimable_bytes(group), 0))


def _reclaimable_bytes(group: Path) -> int:
    with suppress(OSError):  # gVisor has no such file
        return sum(map(int, dict(_FILE_CACHE.findall((group / "memory.stat").read_text())).values()))
    return 0
