"""A submission's versions: its distinct sources, numbered from 1 in the order of their first runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.core.model import Run


@dataclass(frozen=True)
class Version:
    number: int
    source_hash: str
    runs: tuple[Run, ...]  # oldest first, on any device


def versions_of(runs: Iterable[Run], task: str, submission: str) -> list[Version]:
    """`runs` is oldest first. Going back to an earlier source makes no new version."""
    by_source: dict[str, list[Run]] = {}
    for run in runs:
        if (run.task, run.submission) == (task, submission):
            by_source.setdefault(run.source_hash, []).append(run)
    return [Version(number, key, tuple(own)) for number, (key, own) in enumerate(by_source.items(), 1)]


def deciding_run(runs: Sequence[Run]) -> Run:
    """The last run that affected a board, or else the last of any kind. `runs` is oldest first."""
    return next((run for run in reversed(runs) if run.counts), runs[-1])
