"""results/ on disk. A file appears whole or not at all, and a record is never rewritten."""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

import msgspec
from filelock import FileLock

from harness.core.errors import UsageError
from harness.core.model import RECORD_FORMAT, Run
from harness.core.sources import Sources, shown_path, stage
from harness.sandbox.builds import has_room

MAX_RECORD_BYTES = 16 * 2**20
LEAST_ROOM_BYTES = 2**15  # about one record


class _Versioned(msgspec.Struct):
    format: int


_VERSION_DECODER = msgspec.json.Decoder(_Versioned)
_RUN_DECODER = msgspec.json.Decoder(Run)


class Store:
    def __init__(self, root: Path, notify: Callable[[str], None]) -> None:
        self._results = root / "results"
        self._records = self._results / "runs"
        self._leaderboard = root / "leaderboard.yaml"
        self._notify = notify
        self._reading = threading.Lock()
        self._read: dict[str, Run | None] = {}

    def lock(self) -> FileLock:
        """Held around every write. The kernel releases it when its holder dies."""
        self._records.mkdir(parents=True, exist_ok=True)
        return FileLock(self._results / ".lock")

    def check_writable(self, way_round: str) -> None:
        """Fail before the GPU's time is spent. It leaves nothing behind."""
        for folder in filter(Path.is_dir, (self._results.parent, self._results, self._records)):
            try:
                tempfile.TemporaryFile(dir=folder).close()
                problem = None if has_room(folder, LEAST_ROOM_BYTES) else "it has no room. Free some space"
            except OSError as error:
                problem = f"{error.strerror}. Make it writable, copy it elsewhere"
            if problem:
                raise UsageError(f"cannot write results to {folder}: {problem}, or {way_round}")

    def source_folder(self, source_hash: str) -> Path:
        return self._results / "sources" / source_hash

    def add(self, run: Run, sources: Sources) -> None:
        kept = self.source_folder(run.source_hash)
        if sources and not kept.exists():
            partial = self._results / "source.partial"
            shutil.rmtree(partial, ignore_errors=True)
            stage(sources, partial)
            kept.parent.mkdir(exist_ok=True)
            partial.rename(kept)
        write_whole(self._records / f"{run.id}.json", msgspec.json.encode(run) + b"\n")

    def leaderboard(self) -> bytes:
        return self._leaderboard.read_bytes() if self._leaderboard.is_file() else b""

    def write_leaderboard(self, content: bytes) -> None:
        write_whole(self._leaderboard, content)

    def runs(self) -> list[Run]:
        """Every readable record, oldest first."""
        if not self._records.is_dir():
            return []
        with self._reading, os.scandir(self._records) as entries:
            for entry in entries:
                if entry.name.endswith(".json") and entry.name not in self._read:
                    self._read[entry.name] = self._read_record(entry.path)
            return sorted(filter(None, self._read.values()), key=lambda run: (run.finished, run.id))

    def _read_record(self, path: str) -> Run | None:
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (Path objects would double the time)
                if os.fstat(file.fileno()).st_size > MAX_RECORD_BYTES:
                    raise ValueError(f"over the limit of {MAX_RECORD_BYTES:,} bytes")
                content = file.readall()
            if (version := _VERSION_DECODER.decode(content).format) == RECORD_FORMAT:
                return _RUN_DECODER.decode(content)
            problem = f"has record format {version}; upgrade kernel-harness to read it"
        except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
            problem = f"is damaged ({error}); restore or delete it"
        self._notify(f"passing over {shown_path(Path(path))}, which {problem}")
        return None


def write_whole(path: Path, content: bytes) -> None:
    # One name for all writers: they hold the lock, and the next one replaces what a killed one left.
    partial = path.with_name(".writing.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
