"""Running KernelBench's own batch evaluation, from the user's checkout. It needs their dependencies."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.scratch import python_path, timed
from harness.scoring.run_folder import Problem


def their_level(checkout: Path, run_folder: Path, problems: list[Problem]) -> dict[str, Any]:
    """For one level's problems: its seconds from a cold cache, and each verdict on sample 0. It takes
    minutes, so the result is kept in the run's folder, and a later call reads that."""
    if not (kept := run_folder / f"theirs_level_{problems[0].level}.json").exists():
        kept.write_text(json.dumps(_evaluate(checkout, problems)))
    return dict(json.loads(kept.read_bytes()))


def _evaluate(checkout: Path, problems: list[Problem]) -> dict[str, Any]:
    answers = [answer for problem in problems if (answer := problem.answers.get(0))]
    in_triton = all("import triton" in answer.read_text() for answer in answers)
    with tempfile.TemporaryDirectory() as scratch:
        (run := Path(scratch, "run")).mkdir()
        for answer in answers:
            shutil.copy(answer, run)
        # Their script would start a process for each problem with no answer, unless it has a result.
        absent = [problem.number for problem in problems if not problem.answers.get(0)]
        (results := run / "eval_results.json").write_text(json.dumps({problem: [] for problem in absent}))
        command = [
            sys.executable,
            str(checkout / "scripts" / "eval_from_generations.py"),
            "dataset_src=local",
            f"runs_dir={scratch}",
            "run_name=run",
            f"level={problems[0].level}",
            'gpu_arch=["Hopper"]',
            f"kernel_eval_build_dir={scratch}/built",
            f"num_cpu_workers={len(os.sched_getaffinity(0))}",
        ]
        command += ["backend=triton"] if in_triton else ["backend=cuda", "build_cache=True"]
        path = python_path(checkout / "src")
        settings = os.environ | {"PYTHONPATH": path, "TRITON_CACHE_DIR": f"{scratch}/triton"}
        seconds, _ = timed(lambda: subprocess.run(command, cwd=scratch, env=settings, check=True))
        entries = json.loads(results.read_bytes())
    return {
        "seconds": seconds,
        "correct": {key: found[0]["correctness"] for key, found in entries.items() if found},
    }
