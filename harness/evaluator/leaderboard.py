"""Keeping leaderboard.yaml current, without building every board for each record."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.core.errors import UsageError
from harness.workspace.standings import Standings

FEW_RUNS = 200  # up to this many, building the boards is quicker than one verdict
IDLE_S = 1.0


class LeaderboardWriter:
    """Writes when the last evaluation under way ends. With over FEW_RUNS records it first waits IDLE_S,
    since a program may ask for one verdict after another."""

    has_new_runs = False

    def __init__(self, standings: Standings, notify: Callable[[str], None]) -> None:
        self._standings, self._notify = standings, notify
        self._counting, self._writing = threading.Lock(), threading.Lock()
        self._under_way = 0
        self._is_due = False
        self._timer = threading.Timer(IDLE_S, self.write)

    @contextmanager
    def evaluation(self) -> Iterator[None]:
        with self._counting:
            self._under_way += 1
            self._timer.cancel()
        try:
            yield
        finally:
            with self._counting:
                self._under_way -= 1
                self._is_due, is_idle = True, not self._under_way
                if waits := is_idle and self._standings.entries.ledger.run_count > FEW_RUNS:
                    self._timer = threading.Timer(IDLE_S, self.write)
                    self._timer.start()
            if is_idle and not waits:
                self.write()

    def write(self) -> None:
        """Check the file even with no new run: an earlier command may have been killed before writing it."""
        self._timer.cancel()
        with self._writing:
            is_due, has_new_runs = self._is_due or self.has_new_runs, self.has_new_runs
            self._is_due = self.has_new_runs = False
            try:
                if has_new_runs:
                    self._standings.write_leaderboard()
                elif is_due:
                    self._standings.refresh()
            except UsageError as error:  # the rules may be in the middle of an edit
                self._notify(f"leaderboard.yaml is out of date: {error}")
