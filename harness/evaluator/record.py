"""A trial's outcome as the record that everything else is derived from."""

import secrets
from datetime import UTC, datetime

from harness.core.model import RECORD_FORMAT, Run, Verdict
from harness.core.text import one_line, printable
from harness.core.toolchain import library_versions
from harness.judge.trial import Outcome, Trial
from harness.ranking.estimates import score_estimate
from harness.sandbox.landlock import isolation_level


def make_record(trial: Trial, outcome: Outcome, author: str, setup: str) -> Run:
    task, finished = trial.code.task, datetime.now(UTC)
    times = [case.time for case in outcome.cases if case.ranked]
    ranks = outcome.verdict == Verdict.ACCEPTED and trial.options.ranks and times
    return Run(
        format=RECORD_FORMAT,
        id=f"{finished:%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}",
        finished=finished,
        task=task.name,
        task_version=task.version,
        submission=trial.submission.name,
        source_hash=trial.submission.source_hash,
        author=one_line(author),
        mode=trial.options.mode,
        verdict=outcome.verdict,
        message=printable(outcome.message),
        device=trial.device.info,
        isolation=isolation_level(),
        libraries=library_versions(),
        score=score_estimate(times, task.spec.ranking_by) if ranks else None,
        cases=tuple(outcome.cases),
        # These two verdicts turn on more than a set-up, such as free memory, and cost little to find again.
        setup="" if outcome.verdict in (Verdict.SKIPPED, Verdict.TASK_ERROR) else setup,
    )
