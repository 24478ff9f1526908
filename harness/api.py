"""The Python interface, which the command line uses too. docs/api.md lists what is promised."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from harness.core.errors import Failure, UsageError
from harness.core.model import Mode, Run, Verdict
from harness.evaluator import comparison, evaluation
from harness.evaluator.orders import Judge, Listener
from harness.judge.options import Options
from harness.ranking.boards import Board
from harness.ranking.ratios import Comparison
from harness.workspace.folder import find_workspace, require_workspace
from harness.workspace.names import resolve_names
from harness.workspace.selection import select_jobs
from harness.workspace.standings import Standings

__all__ = [
    "Board",
    "Comparison",
    "Failure",
    "Listener",
    "Run",
    "UsageError",
    "Verdict",
    "boards",
    "compare",
    "evaluate",
]


def evaluate(
    *paths: str | Path,
    task: str | Path | None = None,
    workspace: str | Path | None = None,
    mode: Literal["ranked", "test"] | Mode = "ranked",
    device: str = "auto",
    case: int | None = None,
    seed: int | None = None,
    timeout: float | None = None,
    build_timeout: float | None = None,
    author: str | None = None,
    record: bool = True,
    rerun: bool = False,
    ray: str | None = None,
    listener: Listener | None = None,
) -> list[Run]:
    """`harness eval`: a run for each submission, in the order of the paths."""
    listener, home = listener or Listener(), find_workspace(workspace)
    if mode not in tuple(Mode):
        raise UsageError(f"mode: expected ranked or test, got {mode!r}")
    pass_over = not rerun and (ray is not None or not paths)
    options = Options(
        Mode(mode), device, case, seed, timeout, build_timeout, record, author, pass_over, ray is not None
    )
    jobs = select_jobs(home, list(map(Path, paths)), None if task is None else str(task), listener.notify)
    with _judge(ray) as judge:
        return evaluation.evaluate(
            jobs, options, Standings(home, listener.notify) if home else None, judge, listener
        )


def compare(
    *submissions: str | Path,
    task: str | Path | None = None,
    workspace: str | Path | None = None,
    device: str = "auto",
    case: int | None = None,
    listener: Listener | None = None,
) -> list[Comparison]:
    """`harness compare`: each submission after the first, against the first. Raises Failure if one fails."""
    listener, options = listener or Listener(), Options(device=device, case=case)
    texts, task_option = list(map(str, submissions)), None if task is None else str(task)
    references = resolve_names(find_workspace(workspace), texts, task_option, listener.notify)
    return comparison.compare(references, options, listener)


def boards(
    task: str | None = None, *, workspace: str | Path | None = None, listener: Listener | None = None
) -> list[Board]:
    """`harness board`, without writing anything."""
    standings = Standings(require_workspace(workspace), (listener or Listener()).notify)
    return standings.of_task(standings.boards(), task)


@contextmanager
def _judge(ray_address: str | None) -> Iterator[Judge]:
    if ray_address is None:
        with evaluation.local_bench() as bench:
            yield bench.judge
    else:
        from harness.evaluator.cluster import cluster_judge

        with cluster_judge(ray_address) as judge:
            yield judge
