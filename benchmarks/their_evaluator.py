"""Running GPU MODE's own evaluator, from the user's checkout of gpu-mode/reference-kernels."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Literal

from harness.core.sources import stage
from harness.core.toolchain import tool_path
from harness.formats import load_task


def problems_folder() -> Path:
    parser = argparse.ArgumentParser()
    parser.add_argument("checkout", type=Path, help="a checkout of gpu-mode/reference-kernels")
    problems: Path = parser.parse_args().checkout.resolve() / "problems"
    if not (problems / "pmpp_v2").is_dir():
        parser.error(f"{problems} has no pmpp_v2; give the top folder of the checkout")
    return problems


def passes(problem: Path, source: str, mode: Literal["test", "leaderboard"], folder: Path) -> bool:
    """Builds are kept in `folder`, so a second call with the same source finds them."""
    task = load_task(problem)
    stage(task.sources, folder)
    (folder / "submission.py").write_text(source)
    cases = task.spec.tests if mode == "test" else task.spec.benchmarks
    if mode != "test" and task.spec.ranking_by == "last":
        cases = cases[-1:]
    lines = ("; ".join(f"{key}: {value}" for key, value in case.items()) for case in cases)
    (folder / "cases.txt").write_text("\n".join(lines))
    with tempfile.TemporaryFile() as log:
        settings = {
            "POPCORN_FD": str(log.fileno()),
            "PATH": tool_path(),
            "TORCH_EXTENSIONS_DIR": str(folder / "extensions"),
        }
        subprocess.run(
            [sys.executable, "eval.py", mode, "cases.txt"],
            cwd=folder,
            env=os.environ | settings,
            pass_fds=[log.fileno()],
            stdout=subprocess.DEVNULL,
            timeout=task.spec.ranked_timeout,
        )
        log.seek(0)
        return b"check: pass" in log.read()
