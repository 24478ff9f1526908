"""Whether every CUDA, PTX and Triton rung compiles for each common card, or declares that it does not.

python -m benchmarks.architectures [ARCHITECTURE ...]    (needs nvcc, and no GPU)
"""

import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

from benchmarks.scratch import REPOSITORY, Report, scratch_workspace
from benchmarks.triton_targets import SHARED_BYTES
from harness.core.errors import Failure
from harness.core.model import DeviceInfo
from harness.core.toolchain import library_versions
from harness.formats import load_submission
from harness.submission.files import Submission
from harness.submission.requirements import check_can_run

RUNGS = {path: load_submission(path) for path in sorted(REPOSITORY.glob("submissions/*/[!_]*"))}


def rungs_for(architecture: int, word: str, report: Report) -> list[Path]:
    """Those that mention the word and do not rule the card out."""
    mentioning = {path: rung for path, rung in RUNGS.items() if rung.mentions(word)}
    return [path for path, rung in mentioning.items() if not _declines(rung, architecture, report)]


def _declines(rung: Submission, architecture: int, report: Report) -> bool:
    card = DeviceInfo(name="card", kind="cuda", method="", architecture=architecture)
    try:
        check_can_run(rung, card, library_versions())
    except Failure as failure:
        report.line(f"sm_{architecture} {rung.origin}: {failure}", "compiles or declares", True)
        return True
    return False


def compile_extensions(architecture: int, report: Report) -> None:
    paths = rungs_for(architecture, "cpp_extension", report)
    listed = f"{architecture // 10}.{architecture % 10}"
    with scratch_workspace() as scratch, mock.patch.dict(os.environ, TORCH_CUDA_ARCH_LIST=listed):
        scratch.add_shipped()
        results = scratch.document("eval", *(path.relative_to(REPOSITORY) for path in paths), device="cpu")
    for result in results["results"]:
        name = "{task}/{submission}".format(**result)
        compiles = result["message"].startswith(f"compiles for sm_{architecture};")
        report.line(f"sm_{architecture} {name}: {result['message'].partition(';')[0]}", "compiles", compiles)


def compile_triton(architecture: int, report: Report) -> None:
    for path in rungs_for(architecture, "import triton", report):
        if path.is_dir():  # its Triton is a copy of another rung
            continue
        command = [sys.executable, "-m", "benchmarks.triton_targets", str(path), str(architecture)]
        done = subprocess.run(command, capture_output=True, text=True)
        taken, room = (
            int(done.stdout.split()[-1]) if done.returncode == 0 else None,
            SHARED_BYTES[architecture],
        )
        figure = done.stderr.strip().splitlines()[-1] if taken is None else f"{taken:,} shared bytes"
        met = taken is not None and taken <= room
        report.line(f"sm_{architecture} {path.parent.name}/{path.stem}: {figure}", f"at most {room:,}", met)


def main() -> None:
    report = Report()
    for architecture in map(int, sys.argv[1:] or SHARED_BYTES):
        compile_triton(architecture, report)
        compile_extensions(architecture, report)
    report.exit()


if __name__ == "__main__":
    main()
