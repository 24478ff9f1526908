"""`sanitize`: compute-sanitizer's findings, deduplicated and mapped to the user's own lines."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from harness.core.errors import Failure
from harness.core.nvcc import tool_output
from harness.core.text import first_line
from harness.core.toolchain import SANITIZER
from harness.probes.session import Session, ToolError
from harness.task.task import Case
from harness.worker.source_lines import SourceLine, find_line

_PREFIX = "========= "
_PLACE = re.compile(r" in (/.+?):(\d+)")
_NOT_A_FINDING = re.compile(
    r"COMPUTE-SANITIZER|\w+ SUMMARY: |Target application returned|Error: process didn't"
)
_CLEAN = re.compile(r"SUMMARY: 0 (?:errors|hazards)")
_NOISE = re.compile(r"\+0x[0-9a-f]+(?= in /)| \[\d+ hazards\]")
_VARYING = re.compile(r"(?:Read|Write) access")  # one race is reported from each of its sides


@dataclass
class SanitizerError:
    text: str  # of its first occurrence
    lines: tuple[SourceLine, ...]
    occurrences: int = 1


def sanitize(
    session: Session, cases: Sequence[Case], tool: str
) -> tuple[list[SanitizerError], Failure | None]:
    """Return the findings, and the submission's failure if any. With neither, the submission is clean."""
    log = session.folder.root / f"{tool}.txt"
    log.unlink(missing_ok=True)
    failure = None
    try:
        session.run("sanitize", cases, sanitizer_command(tool, session.folder.temp / log.name), log.name)
    except (Failure, ToolError) as error:
        failure = error
    text = log.read_text(errors="replace") if log.exists() else ""
    if isinstance(failure, ToolError):
        said = re.search(r"Error: (.*)", text)
        raise ToolError(f"compute-sanitizer cannot run here: {said[1]} (see {log})") if said else failure
    locate = cache(partial(find_line, session.request.submission.sources, session.folder.work))
    findings = read_findings(text, locate)
    if not (findings or failure or _CLEAN.search(text)):
        raise session.tool_error("compute-sanitizer gave no summary")
    return findings, failure


def sanitizer_command(tool: str, log: Path) -> list[str]:
    program = str(SANITIZER.find())
    command = [program, f"--tool={tool}", f"--log-file={log}", "--target-processes=application-only"]
    command += ["--show-backtrace=device", "--report-api-errors=no"]
    command += ["--kernel-name-exclude=kns=_ZN2at"]  # torch's own kernels, which also make the inputs
    if "--strip-paths" in tool_output(program, "--help"):  # up to CUDA 12.6 it has no such flag
        command += ["--strip-paths=no"]
    return command


def read_findings(log: str, locate: Callable[[str, int], SourceLine | None]) -> list[SanitizerError]:
    records: list[list[str]] = []
    for line in (line.removeprefix(_PREFIX) for line in log.splitlines() if line.startswith(_PREFIX)):
        if line.startswith(" ") and records:
            records[-1].append(f"  {line.strip()}")
        elif line.strip():
            records.append([line])

    def as_the_user_knows_it(place: re.Match[str]) -> str:
        line = locate(place[1], int(place[2]))
        return f" in {line.origin}:{line.number}" if line else f" in {place[1]}:{place[2]}"

    findings: dict[object, SanitizerError] = {}
    for record in records:
        if not _NOT_A_FINDING.match(record[0]):
            text = "\n".join(dict.fromkeys(_NOISE.sub("", line) for line in record))
            places = [(path, int(number)) for path, number in _PLACE.findall(text)]
            kind = _VARYING.sub("", _PLACE.sub("", first_line(text)))
            key = kind, frozenset(places or record[1:2])  # without line info, use function and offset
            if key in findings:
                findings[key].occurrences += 1
            else:
                lines = dict.fromkeys(filter(None, (locate(*place) for place in places)))
                findings[key] = SanitizerError(_PLACE.sub(as_the_user_knows_it, text), tuple(lines))
    return list(findings.values())
