"""The hand-written CUDA and PTX rungs under compute-sanitizer."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.isolation.environment import tool_path
from tests.support import REPOSITORY

pytestmark = pytest.mark.gpu

TOOLS = ("memcheck", "racecheck")
RUNGS = sorted(
    f"{path.parent.name}/{path.stem}"
    for kind in ("cuda", "ptx")
    for path in REPOSITORY.glob(f"submissions/*/{kind}_*.py")
) + sorted(f"lane64/{path.name}" for path in REPOSITORY.glob("submissions/lane64/*"))
# Faults that the same set-up must find. name: (rung, its text, what replaces that)
PLANTED = {
    "memcheck": ("grayscale/cuda_float4", "quad >= quads", "quad > quads"),
    "racecheck": ("sum_i64/cuda_cooperative", "__syncthreads();", ""),
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer, from the CUDA toolkit")

    def sanitize(folder, rung, tools, old="", new=""):
        file = REPOSITORY / "submissions" / rung / "submission.py"
        if not file.exists():
            file = folder / "rung.py"
            file.write_text((REPOSITORY / "submissions" / f"{rung}.py").read_text().replace(old, new))
        program = [sys.executable, "-m", "tests.run_unpooled", f"tasks/{rung.partition('/')[0]}", file]
        sanitizer = ["compute-sanitizer", "--error-exitcode=9", "--target-processes=application-only"]
        sanitizer += ["--kernel-name-exclude", "kns=_ZN2at"]  # torch's own kernels make the inputs
        environment = os.environ | {"TORCH_EXTENSIONS_DIR": str(folder), "PATH": tool_path()}
        options = {
            "cwd": REPOSITORY,
            "env": environment,
            "capture_output": True,
            "text": True,
            "timeout": 600,
        }
        return {tool: subprocess.run([*sanitizer, f"--tool={tool}", *program], **options) for tool in tools}

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = {rung: pool.submit(sanitize, tmp_path_factory.mktemp("rung"), rung, TOOLS) for rung in RUNGS}
        for tool, (rung, old, new) in PLANTED.items():
            jobs[tool] = pool.submit(sanitize, tmp_path_factory.mktemp("planted"), rung, [tool], old, new)
    return {name: job.result() for name, job in jobs.items()}


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("rung", RUNGS)
def test_a_rung_is_clean(reports, rung, tool):
    run = reports[rung][tool]
    assert run.returncode == 0, run.stdout[:3000] + run.stderr[-2000:]
    assert "ran every test case" in run.stdout
    assert "ERROR SUMMARY: 0 errors" in run.stdout or "0 hazards displayed" in run.stdout


@pytest.mark.parametrize(
    ("tool", "finding"), [("memcheck", "Invalid __global__ read"), ("racecheck", "Race reported")]
)
def test_a_planted_fault_is_found(reports, tool, finding):
    assert finding in reports[tool][tool].stdout
