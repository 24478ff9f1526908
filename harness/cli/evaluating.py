"""An evaluation as the terminal shows it."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Self

from rich.status import Status
from rich.text import Text

from harness.cli.output import err, notify, out, stdout_to_stderr
from harness.evaluation import evaluate, local_judge
from harness.model import DeviceInfo, Run, Verdict
from harness.options import Options
from harness.ranking.boards import build_boards
from harness.selection import Job
from harness.standings import Standings
from harness.text import count, one_line
from harness.toolchain import BUILD_TOOLS, CXX, NINJA
from harness.views.documents import eval_json
from harness.views.tables import print_board, print_result, say, summary
from harness.workspace import Workspace

SPINNER_FRAMES_PER_S = 2  # each frame takes the judge's interpreter away from its work
LOGGED_PROGRESS_S = 10.0

_CPU_NOTICE = (
    "PyTorch submissions are timed on small cases, Triton ones are only checked, and CUDA ones are skipped."
)


class Terminal:
    def __init__(self, total: int, options: Options, as_json: bool, introduce: bool = True) -> None:
        self.runs: list[Run] = []
        self.unchanged: set[str] = set()  # by id
        self._introduce = introduce
        self._status = Status("starting torch", console=err, refresh_per_second=SPINNER_FRAMES_PER_S)
        self._total = total
        self._options = options
        self._results = err if as_json or (err.is_terminal and out.is_terminal) else out
        self._last_word = time.monotonic()

    def __enter__(self) -> Self:
        if err.is_terminal:
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def notify(self, message: str) -> None:
        notify(message)

    def started(self, device: DeviceInfo) -> None:
        if not self._introduce:
            return
        self._say(f"Evaluating {count(self._total, 'submission')} on {device.name}.")
        if device.kind == "cpu":
            why = (
                "No GPU was found (see `harness doctor`)" if self._options.device == "auto" else "On the CPU"
            )
            self._say(f"{why}: {_CPU_NOTICE}")
        for tool in BUILD_TOOLS if device.kind == "cuda" else (NINJA, CXX):
            if tool.lack:
                notify(f"A submission will be skipped if it {tool.lack}")
        if device.method.startswith("stream-events"):
            notify(
                "This driver has no context-wide events, so side streams are not timed; upgrade to CUDA 12.5"
            )

    def progress(self, submission: str, step: str) -> None:
        line = one_line(f"[{len(self.runs) + 1}/{self._total}] {submission}: {step}")
        self._status.update(Text(line))
        if not err.is_terminal and time.monotonic() - self._last_word > LOGGED_PROGRESS_S:
            say(err, line)
            self._last_word = time.monotonic()

    def finished(self, run: Run, unchanged: bool) -> None:
        self.runs.append(run)
        if unchanged:
            self.unchanged.add(run.id)
        print_result(self._results, run, unchanged)
        self._last_word = time.monotonic()

    def _say(self, message: str) -> None:
        say(self._results, message)


def run_evaluation(workspace: Workspace | None, jobs: Sequence[Job], options: Options, as_json: bool) -> int:
    standings = Standings(workspace, notify) if workspace else None
    with (
        stdout_to_stderr() if as_json else nullcontext(),
        Terminal(len(jobs), options, as_json) as terminal,
        local_judge() as judge,
    ):
        evaluate(jobs, options, standings, judge, terminal)
    runs = terminal.runs
    recorded = options.record and not any(job.unrecorded for job in jobs)
    if as_json:
        print(eval_json(runs, terminal.unchanged))
    else:
        tasks = {job.task.name: job.task for job in jobs}
        for board in standings.boards() if standings and recorded else build_boards(runs, tasks):
            if any(run.score and board.is_for(run) for run in runs):
                print_board(out, board)
        out.print()
    if terminal.unchanged:
        passed_over = f"{len(terminal.unchanged)} unchanged on this device and toolchain, and not run again"
        say(err if as_json else out, f"{passed_over}; --rerun runs them.")
    say(err if as_json else out, summary(runs, recorded), "bold")
    return 0 if all(run.verdict in (Verdict.ACCEPTED, Verdict.SKIPPED) for run in runs) else 1
