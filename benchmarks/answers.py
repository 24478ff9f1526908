"""How soon an answer comes: beside GPU MODE's evaluator, and in watch mode.

python -m benchmarks.answers CHECKOUT    (needs a GPU, nvcc and gpu-mode/reference-kernels)
"""

import statistics
import subprocess
from pathlib import Path

from benchmarks import their_evaluator
from benchmarks.scratch import GPU, RUNGS, Report, Scratch, scratch_workspace, timed
from benchmarks.sources import STOCK, edited

SOONER_TARGET = 2.0
WATCH_TARGETS_S = {"triton_contiguous": 3.0, "cuda_float4": 7.0}
SAVES = 3


def side_by_side(problem: Path, report: Report) -> None:
    """The second stage finds the first one's build. Neither side has a cache for an edited file."""
    with scratch_workspace() as scratch:
        file, theirs = scratch.add("stock", STOCK), scratch.root / "theirs"
        for what, their_mode, our_mode in (
            ("test verdict after an edit", "test", "test"),
            ("built, their ranked stage against our tests and timing", "leaderboard", "ranked"),
        ):
            their_s, passed = timed(their_evaluator.passes, problem, STOCK, their_mode, theirs)
            our_s, results = timed(scratch.evaluate, file, f"--task={problem}", f"--mode={our_mode}")
            verdict = results["stock"]["verdict"]
            report.line(
                f"{what}: theirs {their_s:.1f} s ({'passed' if passed else 'failed'}), "
                f"ours {our_s:.1f} s ({verdict}), {their_s / our_s:.2f}× sooner",
                f"{SOONER_TARGET:g}×",
                passed and verdict == "accepted" and their_s >= SOONER_TARGET * our_s,
            )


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
