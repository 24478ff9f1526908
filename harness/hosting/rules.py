"""The rules of a workspace that is being served. An editor saves in several steps, and a request may come
between them. A half-written competition.yaml could lack its deadline, and so make every source public."""

import logging
import threading
import time
from dataclasses import dataclass

from harness.core.errors import UsageError
from harness.core.files import file_state
from harness.workspace.competition import COMPETITION_FILE, Competition
from harness.workspace.folder import Workspace

SETTLE_S = 0.3

log = logging.getLogger(__name__)


class SettledRules:
    """The last rules that were read from a completely written, valid file."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._path = workspace, workspace.root / COMPETITION_FILE
        self._tasks = workspace.root / "tasks"
        self._reading = threading.Lock()
        self._seen = self._state()
        self._rules = workspace.competition()
        self.problem = ""  # why the file was rejected, leaving the earlier rules in force

    def if_unchanged(self) -> Competition | None:
        """The cached rules, or None if their file or tasks/ has changed. Never blocks."""
        return self._rules if self._state() == self._seen else None

    def current(self) -> Competition:
        with self._reading:
            if (state := self._state()) != self._seen:
                time.sleep(SETTLE_S)
                rules, problem = self._read()
                if self._state() == state:
                    self._rules, self.problem, self._seen = rules, problem, state
                    if problem:
                        log.warning("%s", problem)
            return self._rules

    def _read(self) -> tuple[Competition, str]:
        try:
            if (rules := self._workspace.competition()) != self._rules and not self._has_text():
                raise UsageError(f"{COMPETITION_FILE} is empty or gone; for no rules, write {{}} in it")
        except (UsageError, OSError) as error:
            return self._rules, f"{error}. Until then the earlier rules stand"
        return rules, ""

    def _has_text(self) -> bool:
        return self._path.exists() and bool(self._path.read_bytes().strip())

    def _state(self) -> object:
        return file_state(self._path), file_state(self._tasks)  # tasks/ too, since the rules name tasks


@dataclass(frozen=True)
class ServedWorkspace(Workspace):
    rules: SettledRules

    def competition(self) -> Competition:
        return self.rules.current()
