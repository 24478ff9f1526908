"""An evaluation as the terminal shows it."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Self

from rich.status import Status
from rich.text import Text

from harness import api
from harness.cli.output import Notices, err, notify, out
from harness.core.driver import why_no_gpu
from harness.core.model import DeviceInfo, Run, Verdict
from harness.core.nvcc import why_nvcc_is_unfit
from harness.core.text import count, one_line
from harness.core.toolchain import BUILD_TOOLS, CXX, NINJA
from harness.evaluator.events import Listener
from harness.ranking.boards import build_boards
from harness.views.documents import eval_json
from harness.views.tables import print_board, print_hidden, print_result, say, summary
from harness.workspace.selection import Selection

SPINNER_FRAMES_PER_S = 2  # on the CPU, each frame takes a core from what is timed
LOGGED_PROGRESS_S = 10.0

_CPU_NOTICE = (
    "PyTorch submissions are timed, Triton ones are only checked, and CUDA ones are only "
    "compiled, if there is an nvcc."
)


class Terminal(Notices):
    def __init__(self, device_option: str, as_json: bool, introduce: bool = True) -> None:
        self.selections: Sequence[Selection] = ()
        self._finished = 0
        self.unchanged: set[str] = set()  # by id
        self._introduce = introduce
        self._status = Status("starting torch", console=err, refresh_per_second=SPINNER_FRAMES_PER_S)
        self._device_option = device_option
        self._results = err if as_json or (err.is_terminal and out.is_terminal) else out
        self._last_word = time.monotonic()

    def __enter__(self) -> Self:
        if err.is_terminal:
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def selected(self, selections: Sequence[Selection]) -> None:
        self.selections = selections

    def started(self, devices: Sequence[DeviceInfo]) -> None:
        if not self._introduce:
            return
        device, cards = devices[0], f"{len(devices)} cards: " * (len(devices) > 1)
        names = ", ".join(dict.fromkeys(each.name for each in devices))
        self._say(f"Evaluating {count(len(self.selections), 'submission')} on {cards}{names}.")
        if device.kind == "cpu":
            why = "No GPU was found (see `harness doctor`)" if self._device_option == "auto" else "On the CPU"
            self._say(f"{why}: {_CPU_NOTICE}")
            if self._device_option == "auto" and (cause := why_no_gpu()):
                notify(cause)
        elif unfit := why_nvcc_is_unfit(device.architecture, device.driver_cuda):
            notify(f"CUDA submissions will be skipped: {unfit}")
        for tool in BUILD_TOOLS if device.kind == "cuda" else (NINJA, CXX):
            if tool.lack:
                notify(f"A submission will be skipped if it {tool.lack}")
        if device.is_one_stream:
            notify(
                "This driver has no context-wide events, so a kernel must join its side streams; "
                "a CUDA 12.5 driver lifts that"
            )

    def progress(self, submission: str, step: str) -> None:
        place = f"[{self._finished + 1}/{len(self.selections)}] " if self.selections else ""
        line = one_line(f"{place}{submission}: {step}" if submission else place + step)
        self._status.update(Text(line))
        if not err.is_terminal and time.monotonic() - self._last_word > LOGGED_PROGRESS_S:
            say(err, line)
            self._last_word = time.monotonic()

    def finished(self, run: Run, unchanged: bool) -> None:
        self._finished += 1
        if unchanged:
            self.unchanged.add(run.id)
        print_result(self._results, run, unchanged)
        self._last_word = time.monotonic()

    def _say(self, message: str) -> None:
        say(self._results, message)


def run_evaluation(
    judging: Callable[[Listener], list[Run]],
    as_json: bool,
    device: str,
    record: bool = True,
    show_hidden: bool = False,
    suggests_saving: bool = False,
) -> int:
    # Ray prints its warnings, which must stay out of a JSON document.
    with redirect_stdout(sys.stderr if as_json else sys.stdout), Terminal(device, as_json) as terminal:
        runs = judging(terminal)
    for run in runs if show_hidden else ():
        print_hidden(err if as_json else out, run)
    recorded = record and not any(each.unrecorded for each in terminal.selections)
    baseline = runs.pop() if terminal.selections[-1].baseline else None
    if as_json:
        print(eval_json(runs, terminal.unchanged, baseline))
    else:
        tasks = {each.task.name: each.task for each in terminal.selections}
        for board in api.boards() if recorded else build_boards([*filter(None, [*runs, baseline])], tasks):
            if any(run.score and board.is_for(run) for run in runs):
                print_board(out, board)
        out.print()
    if terminal.unchanged:
        passed_over = f"{len(terminal.unchanged)} unchanged on this device and toolchain, and not run again"
        say(err if as_json else out, f"{passed_over}; --rerun runs them.")
    if any(run.failure and run.failure.mismatch for run in runs) and suggests_saving:
        say(err, "Add --save DIR to keep a wrong answer's input, output and expected values.", "dim")
    say(err if as_json else out, summary(runs, recorded), "bold")
    if baseline and baseline.verdict == Verdict.TASK_ERROR:
        return 1
    return exit_status(runs)


def exit_status(runs: Sequence[Run]) -> int:
    if any(run.failure and run.failure.stage == "machine" for run in runs):
        return 2
    return 0 if all(run.verdict in (Verdict.ACCEPTED, Verdict.SKIPPED) for run in runs) else 1
