"""`harness sanitize`, on planted faults and on the hand-written CUDA and PTX rungs."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.sources import STOCK
from harness.core.toolchain import SANITIZER
from tests.support import NO_TURNS, REPOSITORY, Site

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(bool(SANITIZER.lack), reason=f"{SANITIZER.lack}")]

RUNGS = sorted(
    {
        f"{path.parent.name}/{path.stem}"
        for pattern in ("*/cuda_*.py", "*/ptx_*", "lane64/*")
        for path in REPOSITORY.glob(f"submissions/{pattern}")
    }
)
# name: (rung or source, its text, what replaces that, the finding, part of the line that it points to)
PLANTED = {
    "overrun": (
        "grayscale/cuda_float4",
        "quad >= quads",
        "quad > quads",
        "Invalid __global__ read",
        "x[3 * quad]",
    ),
    "stock": (STOCK, "i < pixels", "i <= pixels", "Invalid __global__ read", "i <= pixels"),
    "race": ("sum_i64/cuda_cooperative", "__syncthreads();", "", "Race reported", "+="),
    "triton": ("sum_i64/triton_atomic", " < ", " <= ", "Invalid __global__ read", "tl.load"),
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("sanitize"))
    commands = {rung: [rung] for rung in RUNGS}
    for name, (rung, old, new, finding, _) in PLANTED.items():
        task = "grayscale" if rung is STOCK else rung.partition("/")[0]
        source = rung if rung is STOCK else (REPOSITORY / "submissions" / f"{rung}.py").read_text()
        tool = "racecheck" if finding == "Race reported" else "memcheck"
        commands[name] = [site.write(f"{name}.py", source.replace(old, new)), "--task", task, "--tool", tool]

    def sanitize(name):
        return name, site.run("sanitize", *commands[name], cwd=REPOSITORY, prelude=NO_TURNS)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return site, dict(pool.map(sanitize, reversed(commands)))


@pytest.mark.parametrize("rung", RUNGS)
def test_a_rung_is_clean(reports, rung):
    run = reports[1][rung]
    assert run.returncode == 0, run.stdout + run.stderr
    assert "memcheck: clean" in run.stdout and "racecheck: clean" in run.stdout


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_is_found_at_its_line(reports, name):
    run, (*_, finding, part) = reports[1][name], PLANTED[name]
    print(run.stdout, run.stderr)
    assert run.returncode == 1 and finding in run.stdout
    assert name == "race" or "memcheck: 1 finding\n" in run.stdout
    lines = enumerate((reports[0].root / f"{name}.py").read_text().splitlines(), 1)
    assert any(f"{name}.py:{number}: {line.strip()}" in run.stdout for number, line in lines if part in line)
