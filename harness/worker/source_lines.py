"""From a line that a compiler saw to the line that the user wrote, which may be inside a Python string."""

import difflib
from pathlib import Path
from typing import NamedTuple

from harness.core.sources import Sources, decoded_lines
from harness.submission.files import MAX_BYTES

CONTEXT_LINES = 20  # compared on each side, to tell identical lines apart
LEAST_LIKENESS = 0.6  # to match a line that string formatting has changed


class SourceLine(NamedTuple):
    origin: str
    number: int
    text: str


def find_line(sources: Sources, work: Path, path: str, number: int) -> SourceLine | None:
    """`work` is the build folder. None if the line is in a library's file."""
    file = Path(path)
    if not (file.is_relative_to(work) and file.is_file() and file.stat().st_size <= MAX_BYTES):
        return None
    compiled = _lines(file.read_bytes())
    if not 1 <= number <= len(compiled):
        return None
    for source in sources:
        if file == work / "submission" / source.name:
            return SourceLine(source.origin, number, compiled[number - 1])

    around = dict(enumerate(compiled, 1 - number))
    best: tuple[float, SourceLine] | None = None
    for source in sources:
        written = _lines(source.content)
        plain = dict(enumerate(line.replace("{{", "{").replace("}}", "}") for line in written))
        for index, line in plain.items():
            if likeness := _likeness(around[0], line):
                offsets = range(-CONTEXT_LINES, CONTEXT_LINES + 1)
                score = likeness + sum(
                    around[at] == plain.get(index + at) for at in offsets if around.get(at)
                )
                if not best or score > best[0]:
                    best = score, SourceLine(source.origin, index + 1, written[index])
    return best[1] if best else SourceLine(path, number, around[0])


def find_block(sources: Sources, block: str) -> SourceLine | None:
    """Where `block` starts in the sources, ignoring indentation."""
    wanted = _lines(block.encode())
    for source in sources:
        written = _lines(source.content)
        for index, line in enumerate(written):
            if line == wanted[0] and written[index : index + len(wanted)] == wanted:
                return SourceLine(source.origin, index + 1, line)
    return None


def _likeness(compiled: str, written: str) -> float:
    if compiled and compiled in written:
        return 1.0
    matcher = difflib.SequenceMatcher(None, compiled, written)
    alike = matcher.real_quick_ratio() >= LEAST_LIKENESS and matcher.ratio() >= LEAST_LIKENESS
    return matcher.ratio() if alike else 0.0


def _lines(content: bytes) -> list[str]:
    return [line.strip() for line in decoded_lines(content)]
