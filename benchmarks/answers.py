"""How soon an answer comes: beside GPU MODE's evaluator, and in watch mode.

python -m benchmarks.answers CHECKOUT    (needs a GPU, nvcc and gpu-mode/reference-kernels)
"""

import statistics
import subprocess
from pathlib import Path
from typing import Literal

from benchmarks import their_evaluator
from benchmarks.scratch import GPU, RUNGS, Report, Scratch, median_seconds, scratch_workspace, timed
from benchmarks.sources import STOCK, edited

SOONER_TARGET = 2.0
WARM_SOONER_TARGET = 5.0
WATCH_TARGETS_S = {"triton_contiguous": 3.0, "cuda_float4": 7.0}
SAVES = 3


def side_by_side(problem: Path, report: Report) -> None:
    """Neither side has a cache for an edited file. The later stages find the first one's build."""
    with scratch_workspace() as scratch:
        file, folder = scratch.add("stock", STOCK), scratch.root / "theirs"

        def theirs(mode: Literal["test", "leaderboard"]) -> bool:
            return their_evaluator.passes(problem, STOCK, mode, folder)

        def from_the_shell(mode: str) -> bool:
            return bool(
                scratch.evaluate(file, f"--task={problem}", f"--mode={mode}")["stock"]["verdict"]
                == "accepted"
            )

        def line(what: str, their_s: float, our_s: float, target: float) -> None:
            figure = f"{what}: theirs {their_s:.2f} s, ours {our_s:.2f} s, {their_s / our_s:.2f}× sooner"
            report.line(figure, f"{target:g}×", their_s >= target * our_s)

        their_s, our_s = (
            median_seconds(lambda: theirs("test"), 1),
            median_seconds(lambda: from_the_shell("test"), 1),
        )
        line("test verdict after an edit", their_s, our_s, SOONER_TARGET)
        their_s = median_seconds(lambda: theirs("leaderboard"))
        line(
            "built, from the shell", their_s, median_seconds(lambda: from_the_shell("ranked")), SOONER_TARGET
        )
        with scratch.evaluator() as evaluator:
            evaluator.evaluate(file, task=problem)
            our_s = median_seconds(lambda: evaluator.evaluate(file, task=problem).verdict == "accepted")
        line("built, from a warm evaluator", their_s, our_s, WARM_SOONER_TARGET)


def seconds_after_saves(scratch: Scratch, source: str) -> list[float]:
    file = scratch.add("watched", source)
    watcher = scratch.start(
        "eval", file, "--watch", f"--device={GPU}", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )

    def answer(save: int) -> None:
        if save:
            file.write_text(edited(source, save))
        said = b""
        for line in watcher.stdout or ():
            said += line
            if line.startswith(b"Watching"):
                break
        if b"accepted" not in said:
            raise SystemExit(said.decode())

    try:
        return [timed(answer, save)[0] for save in range(SAVES + 1)][1:]
    finally:
        watcher.kill()
        watcher.wait()


def main() -> None:
    report = Report()
    side_by_side(their_evaluator.problems_folder() / "pmpp_v2" / "grayscale_py", report)
    for rung, target_s in WATCH_TARGETS_S.items():
        with scratch_workspace() as scratch:
            seconds = statistics.median(seconds_after_saves(scratch, (RUNGS / f"{rung}.py").read_text()))
        report.line(f"watching {rung}: {seconds:.1f} s after a save", f"{target_s:g} s", seconds <= target_s)
    report.exit()


if __name__ == "__main__":
    main()
