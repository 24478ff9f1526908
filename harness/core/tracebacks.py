"""Exceptions in users' code, told in terms of the users' own files."""

import re
import signal
import traceback
from collections.abc import Iterator, Mapping
from types import TracebackType
from typing import NamedTuple

_FRAME = re.compile(r'^  File "(.+)", line (\d+) in ', re.MULTILINE)
_OUR_MODULES = ("harness.", "importlib.", "_frozen_importlib")
_SIGNAL_CAUSES: dict[int, str] = {signal.SIGKILL: "; the machine may have run out of memory"}


class Place(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


def causes(error: BaseException) -> Iterator[BaseException]:
    seen: set[int] = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        yield link
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)


def with_origins(text: str, origins: Mapping[str, str]) -> str:
    for staged in sorted(origins, key=len, reverse=True):
        text = text.replace(staged, origins[staged])
    return text


def locate(error: BaseException, origins: Mapping[str, str]) -> Place | None:
    """The deepest place in the user's files that the error passed through."""
    for link in causes(error):
        if isinstance(link, SyntaxError) and link.filename and link.filename in origins:
            return Place(origins[link.filename], link.lineno or 1)
        for frame, line in reversed(list(traceback.walk_tb(link.__traceback__))):
            if frame.f_code.co_filename in origins:
                return Place(origins[frame.f_code.co_filename], line)
    return None


def without_our_frames(stack: TracebackType | None) -> TracebackType | None:
    """Drop the harness's and importlib's frames from the top, so that it starts in the user's code."""
    while stack and str(stack.tb_frame.f_globals.get("__name__")).startswith(_OUR_MODULES):
        stack = stack.tb_next
    return stack


def locate_in_dump(log: str, origins: Mapping[str, str]) -> Place | None:
    """Like `locate`, but for the last stack that faulthandler wrote to `log`."""
    frames = _FRAME.findall(last_stack(log))
    return next((Place(origins[file], int(line)) for file, line in frames if file in origins), None)


def last_stack(log: str) -> str:
    return log.rpartition("Current thread 0x")[2].partition("\n\n")[0]


def describe_exit(code: int) -> str:
    """The rest of a sentence that begins "the process"."""
    if code < 0:
        return f"ended on signal {-code} ({signal.strsignal(-code)}){_SIGNAL_CAUSES.get(-code, '')}"
    return f"exited with status {code} instead of returning"


def summarise(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        if not error.lineno or "\0" in (error.text or ""):  # Python could not even decode the file
            return f"SyntaxError: {error.msg}; save the file as UTF-8"
        return f"{type(error).__name__}: {error.msg}\n    {(error.text or '').strip()}".strip()
    return "".join(traceback.format_exception_only(error)).strip()
