"""A workspace being served: its parts, and what users and organisers can do to it."""

import itertools
import logging
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

from filelock import FileLock, Timeout
from jinja2 import BaseLoader

from harness.core.confinement import Level
from harness.core.errors import UsageError
from harness.core.model import OLDER_METHODS, Run
from harness.core.text import count
from harness.evaluator.evaluator import Evaluator
from harness.hosting.database import Database
from harness.hosting.dispatcher import Dispatcher
from harness.hosting.edition import Edition
from harness.hosting.intake import Intake, Sent, checked_submission, task_named
from harness.hosting.outcomes import Outcomes, Status
from harness.hosting.publisher import Publisher
from harness.hosting.queue import Queue
from harness.hosting.refusals import NotFound
from harness.hosting.rules import ServedWorkspace, SettledRules
from harness.hosting.uploads import Uploads
from harness.hosting.users import User, Users
from harness.ranking.authors import Grade
from harness.workspace.folder import Workspace
from harness.workspace.ledger import uses_a_try
from harness.workspace.rejudging import stored_versions

log = logging.getLogger(__name__)


class Contest:
    def __init__(
        self, workspace: Workspace, device: str, ray: str | None, least_level: Level, templates: BaseLoader
    ) -> None:
        """Returns when the devices are known. Raises UsageError for a wrong device or broken rules."""
        with ExitStack() as opened:
            self._rules = SettledRules(workspace)
            evaluator = Evaluator(
                ServedWorkspace(workspace.root, self._rules), log.warning, device, ray, stays_warm=True
            )
            assert evaluator.standings
            self.standings = standings = evaluator.standings
            database = Database(workspace.root)
            try:
                opened.enter_context(FileLock(database.folder / "server.lock", timeout=0))
            except Timeout:
                raise UsageError("another `harness serve` is using this workspace; stop it first") from None
            self._evaluator = opened.enter_context(evaluator)
            evaluator.start(for_many=True)
            self.users, self.uploads, self.queue = Users(database), Uploads(database), Queue(database)
            self._intake = Intake(database, self.uploads, self.queue, standings.entries.ledger)
            self.dispatcher = Dispatcher(
                evaluator,
                standings,
                database,
                self.users,
                self.uploads,
                self.queue,
                least_level,
                lambda: self.publisher.look(),
            )
            self.publisher: Publisher = Publisher(standings, templates, on_edit=self.dispatcher.release_all)
            self.outcomes = Outcomes(standings, self.uploads, self.queue, self.dispatcher, self.publisher)
            self.devices()
            self.publisher.start()
            opened.callback(self.publisher.close)
            self.dispatcher.start()
            opened.callback(self.dispatcher.stop)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def devices(self) -> list[str]:
        return self._evaluator.device_names()

    def edition_at_once(self) -> Edition | None:
        """The cached pages. None if the rules have changed, so that `publisher.edition()` would block."""
        return self.publisher.edition_under(self._rules.if_unchanged())

    def submit(self, user: User, sent: Sent) -> Status:
        workspace, given = self.standings.workspace, checked_submission(sent.name, sent.files)
        task = task_named(sent.task, workspace.task_names(), given)
        terms = workspace.competition().terms(task)
        upload = self._intake.take(user.name, task, terms, given, sent.mode, sent.arrived)
        self.dispatcher.look()
        return self.outcomes.status_of(user, upload)

    def starter(self, task: str, style: str) -> str:
        edition = self.publisher.edition()
        return edition.starter(edition.open_task(task), style)

    def cancel(self, user: User, number: int) -> Status:
        self.dispatcher.cancel(self.outcomes.status(user, number).upload)
        return self.outcomes.status(user, number)

    def grades(self) -> list[Grade]:
        """Every competitor's grades. A grade is `waiting` while an upload of theirs to the task is queued."""
        waiting, tasks = self.uploads.waiting_entries(), self.publisher.edition().site.tasks.values()
        competitors = (user.name for user in self.users.all() if not (user.organises or user.is_revoked))
        roster = itertools.product(competitors, [task.name for task in tasks if task.variants])
        return [
            replace(grade, status="waiting") if (grade.author, grade.task) in waiting else grade
            for grade in self.standings.grades([*roster, *waiting])
        ]

    def problems(self) -> list[str]:
        """What an organiser has to mend."""
        edition = self.publisher.edition()
        found = [self._rules.problem, self.publisher.problem, *edition.broken_tasks]
        for task in edition.site.tasks.values():
            versions = (version for variant in task.variants.values() for version in variant.versions)
            if unjudged := sum(not any(map(uses_a_try, version.runs)) for version in versions):
                found.append(
                    f"{task.name}: {count(unjudged, 'version')} met a fault of the task or the machine. "
                    "The task's page lists them; mend it, and rejudge."
                )
        return list(filter(None, found))

    def rejudge(self, task: str, everything: bool) -> int:
        """Queue the stale and unjudged versions, or all with `everything`. Returns how many were queued."""
        task = task_named(task, self.standings.workspace.task_names())
        version = self.standings.workspace.task(task).version

        def is_due(run: Run) -> bool:
            is_stale = run.task_version != version or run.device.method in OLDER_METHODS
            return everything or is_stale or not run.counts

        queued = self.queue.add_rejudgings(
            run.id for run in stored_versions(self.standings, task) if is_due(run)
        )
        self.dispatcher.look()
        return queued

    def withdraw(self, task: str, name: str) -> Run:
        """Returns the entry's last run."""
        if not (runs := self.standings.entries.ledger.caught_up().runs_of_entry(task, name)):
            raise NotFound("there is no such entry; give a task and a name from its board")
        self.standings.withdraw(task, name)
        self.publisher.refresh(anyway=True)
        return runs[-1]
