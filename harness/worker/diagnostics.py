"""A compiler's errors and warnings as data, at the lines that the user wrote."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.core.model import Diagnostic
from harness.core.sources import Sources
from harness.core.text import one_line
from harness.worker.protocol import MAX_DIAGNOSTICS
from harness.worker.source_lines import find_block, find_line

MAX_CHARACTERS = 500
# g++ writes `file:line:column: error: `, and nvcc `file(line): error: ` or `file(line): warning #177-D: `.
_COMPILER_LINE = re.compile(
    r"^([^\s:()]+)(?::(\d+)(?::\d+)?|\((\d+)\)): (?:fatal |catastrophic )?(error|warning)(?: #[\w-]+)?: (.+)",
    re.MULTILINE,
)


def read_diagnostics(chain: Sequence[BaseException], sources: Sources, work: Path) -> tuple[Diagnostic, ...]:
    found = itertools.islice(_each(chain, sources, work), 4 * MAX_DIAGNOSTICS)
    errors_first = sorted(dict.fromkeys(found), key=lambda each: each.severity != "error")
    return tuple(errors_first[:MAX_DIAGNOSTICS])


def _each(chain: Sequence[BaseException], sources: Sources, work: Path) -> Iterator[Diagnostic]:
    def at(path: str, number: int, is_error: bool, message: str) -> Diagnostic:
        line = find_line(sources, work, str(work / path), number)
        file, number = (line.origin, line.number) if line else (path, number)
        return Diagnostic(
            one_line(file), number, "error" if is_error else "warning", one_line(message[:MAX_CHARACTERS])
        )

    for error in reversed(chain):
        if isinstance(error, SyntaxError) and error.filename:
            yield at(error.filename, error.lineno or 1, True, error.msg)
        elif type(error).__module__ == "triton.compiler.errors":
            yield from _from_triton(error, sources)
        else:
            said = [str(error), getattr(error, "output", None), getattr(error, "stderr", None)]
            text = "\n".join(
                part.decode(errors="replace") if isinstance(part, bytes) else str(part) for part in said
            )
            for path, line, nvcc_line, severity, message in _COMPILER_LINE.findall(text):
                yield at(path, int(line or nvcc_line), severity == "error", message)


def _from_triton(error: BaseException, sources: Sources) -> Iterator[Diagnostic]:
    """Triton counts lines from the start of the kernel's function."""
    function, number = getattr(error, "src", None), getattr(getattr(error, "node", None), "lineno", None)
    if function and number and (start := find_block(sources, function)):
        message = getattr(error, "error_message", None) or str(error.__cause__ or "").rpartition("\n")[2]
        yield Diagnostic(
            start.origin, start.number + number - 1, "error", one_line(str(message)[:MAX_CHARACTERS])
        )
