"""What a worker may read: the system, and the folders that Python and the compilers are told to search."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness.core.toolchain import CC, CXX, NCU, NVCC, SANITIZER
from harness.sandbox.environment import library_settings, nursery_environment

MORE_SETTING = "HARNESS_READABLE"
READ_REMEDY = f"To let it read a folder, name that in {MORE_SETTING}"
_SYSTEM = (
    *("usr", "bin", "sbin", "lib*", "sys", "proc", "dev/random", "dev/urandom", "dev/full"),
    *("nix/store", "gnu/store", "opt/nvidia", "run/nvidia", "run/opengl-driver"),
    # Not all of /etc, where root could read keys.
    *("etc/ld.so.*", "etc/localtime", "etc/passwd", "etc/group", "etc/nsswitch.conf", "etc/*release"),
    *("etc/python3*", "etc/nvidia*", "etc/nvcc.profile", "etc/ccache.conf", "etc/mime.types"),
    *("etc/ssl/openssl.cnf", "etc/pki/tls/openssl.cnf", "etc/crypto-policies"),
)
_FOR_HEADERS = (MORE_SETTING, "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_PATH_IN_FLAGS = re.compile(r"(?:^|[\s=,]|-[IL])(/[^\s,]+)")
_SEARCHED_FOR = (".py", ".so", ".a", ".h", ".hpp", ".cuh")
_MARKS_OF_USERS_FOLDERS = ("tasks", "task.yml")


@dataclass(frozen=True)
class Readable:
    """The folders that decide what a worker may read. All paths are resolved."""

    searched: tuple[Path, ...]
    guarded: tuple[Path, ...]  # homes and workspaces: only packages, modules, headers and libraries
    private: tuple[Path, ...]  # never readable, even if the user names them

    def paths(self) -> Iterator[Path]:
        for pattern in _SYSTEM:
            for path in Path("/").glob(pattern):
                yield from self._less_the_users(path.resolve())
        for folder in self.searched:
            if self._holds_the_users(folder):
                yield from filter(self._is_searched_for, _children(folder))
            elif not self._is_private(folder):
                yield folder

    def listable(self) -> Iterator[Path]:
        """Python lists a folder to import from it."""
        return (folder for folder in self.searched if not self._is_private(folder))

    def _less_the_users(self, folder: Path) -> Iterator[Path]:
        """Yield `folder` minus guarded and private folders: a container's workspace is often in /usr/src."""
        if not self._holds_the_users(folder):
            yield folder
        elif folder not in self.guarded + self.private:
            for child in _children(folder):
                if not child.is_symlink():
                    yield from self._less_the_users(child)

    def _holds_the_users(self, folder: Path) -> bool:
        return any(path.is_relative_to(folder) for path in self.guarded + self.private)

    def _is_private(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.private))

    def _is_searched_for(self, path: Path) -> bool:
        wanted = path.suffix in (*_SEARCHED_FOR, ".dist-info") or os.path.isfile(path / "__init__.py")  # noqa: PTH113
        return wanted and not (self._holds_the_users(path.resolve()) or self._is_private(path.resolve()))


def find_readable(workspaces: Iterable[Path], private: Iterable[Path]) -> Readable:
    homes = [home for home in [Path(os.path.expanduser("~"))] if home.is_absolute()]  # noqa: PTH111
    guarded = _resolved([*workspaces, *homes, *(home / ".local" for home in homes)])
    # A compiler's headers and libraries lie beside its bin/.
    tools = _resolved(Path(found) for tool in (NVCC, CXX, CC, NCU, SANITIZER) if (found := tool.find()))
    prefixes = [tool.parent.parent if tool.parent.name == "bin" else tool.parent for tool in tools]
    prefixes = [prefix for prefix in prefixes if not any(path.is_relative_to(prefix) for path in guarded)]
    searched = _resolved([*prefixes, *_python_folders(), *_named_in_settings()])
    marked = [
        folder
        for folder in searched
        if any(os.path.lexists(folder / mark) for mark in _MARKS_OF_USERS_FOLDERS)
    ]
    # `python -m` searches the current folder, which may be where competitors' files arrive.
    here, installed = Path.cwd(), [*prefixes, *_resolved(map(Path, (sys.prefix, sys.base_prefix)))]
    if any(map(here.is_relative_to, guarded)) and not any(map(here.is_relative_to, installed)):
        marked.append(here)
    return Readable(searched, _resolved([*guarded, *marked]), _resolved(private))


def named_folders() -> list[Path]:
    """The folders that the user's environment names for submissions' libraries and headers."""
    values = [*library_settings().values(), *(os.environ.get(name, "") for name in _FOR_HEADERS)]
    return [path for value in values for path in map(Path, value.split(os.pathsep)) if path.is_absolute()]


def _python_folders() -> Iterator[Path]:
    yield from map(Path, (sys.prefix, sys.base_prefix, sys.executable))
    yield Path(__file__).parents[1]
    for entry in sys.path:
        for note in Path(entry).glob("*.dist-info/direct_url.json"):  # an editable package may lie anywhere
            with suppress(OSError, ValueError, LookupError):
                if (origin := json.loads(note.read_bytes()))["dir_info"]["editable"]:
                    yield Path(unquote(urlsplit(origin["url"]).path))


def _named_in_settings() -> Iterator[Path]:
    for name, value in [*nursery_environment().items(), (MORE_SETTING, os.environ.get(MORE_SETTING, ""))]:
        named = _PATH_IN_FLAGS.findall(value) if name.endswith("_FLAGS") else value.split(os.pathsep)
        yield from filter(Path.is_absolute, map(Path, named))


def _resolved(paths: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []
