"""What `harness rejudge` runs: each stored version, as its author sent it."""

from collections.abc import Callable

from harness.core.model import Mode, Run, Verdict
from harness.core.sources import shown_path
from harness.ranking.boards import in_sent_order
from harness.submission.files import Submission
from harness.task.task import Task
from harness.workspace.selection import Selection
from harness.workspace.standings import Standings
from harness.workspace.store import Store


def stored_versions(standings: Standings, task: str | None) -> list[Run]:
    """One run for each distinct version. Late versions are included, since a deadline can be moved."""
    tasks, eligibility = [task] if task else standings.workspace.task_names(), standings.eligibility()
    versions = {
        (run.task, run.submission, run.person, run.source_hash, why_out): run
        for run in in_sent_order(standings.store.runs())
        if run.task in tasks and _was_entered(run) and (why_out := eligibility.why_out(run)) != "withdrawn"
    }
    return list(versions.values())


def select_again(store: Store, run: Run, task: Task, notify: Callable[[str], None]) -> Selection | None:
    folder = store.source_folder(run.source_hash)
    if sources := store.stored_sources(run.source_hash):
        stored = Submission(run.submission, shown_path(folder), sources)
        return Selection(task, folder, "", stored, run.author, run.sent_at)
    if not (run.failure and run.failure.stage == "load" and run.verdict.blames_submission):
        notify(f"passing over {run.task}/{run.submission}: {shown_path(folder)} is missing or changed")
    return None


def stored_selections(
    standings: Standings, task: str | None, notify: Callable[[str], None]
) -> list[Selection]:
    workspace = standings.workspace
    tasks = {name: workspace.task(name) for name in ([task] if task else workspace.task_names())}
    runs = stored_versions(standings, task)
    return list(filter(None, (select_again(standings.store, run, tasks[run.task], notify) for run in runs)))


def _was_entered(run: Run) -> bool:
    """Not a trial with --timing, nor one with --mode test, --case or --seed that passed."""
    return (
        run.mode == Mode.RANKED
        and not run.other_timing
        and (run.counts or run.verdict in (Verdict.SKIPPED, Verdict.TASK_ERROR))
    )
