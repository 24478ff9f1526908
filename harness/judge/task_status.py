"""Which of the task's functions a judge is in, kept in a file that can be read after it has hung or died."""

import os
import time

import msgspec

NOTE_BYTES = 512  # after the note, faulthandler writes the judge's last stack
MAX_DUMP_BYTES = 2**20


class TaskCall(msgspec.Struct):
    function: str
    since: float  # on the monotonic clock
    case: int | None
    seed: int | None


class TaskStatus:
    """The judge writes the file through this. The engine reads it with `read_call`."""

    case: int | None = None
    seed: int | None = None

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self.leave()
        os.lseek(fd, NOTE_BYTES, os.SEEK_SET)

    def enter(self, function: str) -> None:
        self._write(TaskCall(function, time.monotonic(), self.case, self.seed))

    def leave(self) -> None:
        self._write(None)

    def _write(self, call: TaskCall | None) -> None:
        os.pwrite(self._fd, msgspec.json.encode(call).ljust(NOTE_BYTES), 0)


def read_call(fd: int) -> TaskCall | None:
    try:
        call: TaskCall | None = msgspec.json.decode(os.pread(fd, NOTE_BYTES, 0), type=TaskCall | None)
    except msgspec.DecodeError:  # not written yet, or being written
        return None
    return call


def read_dump(fd: int) -> str:
    return os.pread(fd, MAX_DUMP_BYTES, NOTE_BYTES).decode(errors="replace")
