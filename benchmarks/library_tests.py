"""How long ten pytest tests with `bench_kernel` take, and whether their times agree with `eval`'s.

python -m benchmarks.library_tests    (needs a GPU)
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import yaml

from benchmarks.scratch import GPU, Report, Scratch, scratch_workspace, timed
from harness.core.model import Estimate
from harness.ranking.ratios import indistinguishable

NAMES = "add", "swiglu", "rms_norm", "layer_norm", "softmax"
ROWS = (2, 4) if GPU == "cpu" else (256, 4096)
CASES = [{"name": name, "rows": rows} for name in NAMES for rows in ROWS]
MOST_S = 12

LIBRARY = """
import torch, triton, triton.language as tl

@triton.jit
def by_rows(x, z, y, NAME: tl.constexpr, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    a, b = tl.load(x + at).to(tl.float32), tl.load(z + at).to(tl.float32)
    row = a + b
    if NAME == "swiglu":
        row = a * tl.sigmoid(a) * b
    if NAME == "layer_norm":
        row -= tl.sum(row) / WIDTH
    if NAME == "layer_norm" or NAME == "rms_norm":
        row *= tl.rsqrt(tl.sum(row * row) / WIDTH + 1e-5)
    if NAME == "softmax":
        row = tl.exp(row - tl.max(row))
        row /= tl.sum(row)
    tl.store(y + at, row)

def fused(name, x, z):
    y = torch.empty_like(x)
    by_rows[(len(x),)](x, z, y, name, x.shape[1], num_warps=8)
    return y
"""
PLAIN = """
import torch, torch.nn.functional as F

def make(name, rows):
    return name, torch.randn(rows, 4096, dtype=torch.float16), torch.randn(rows, 4096, dtype=torch.float16)

def plain(name, x, z):
    if name == "swiglu":
        return F.silu(x) * z
    if name == "softmax":
        return (x + z).softmax(1)
    return x + z if name == "add" else getattr(F, name)(x + z, x.shape[1:], eps=1e-5)
"""
TESTS = f"""
import os, msgspec, pytest
from library import fused

@pytest.mark.parametrize("case", {CASES}, ids="{{0[name]}}_{{0[rows]}}".format)
def test_fused(bench_kernel, case):
    (run,) = bench_kernel(fused, reference=plain, inputs=make, cases=[case], mode=os.environ["MODE"])
    with open("times.jsonl", "ab") as times:
        times.writelines(msgspec.json.encode(each.time) + b"\\n" for each in run.cases)
"""
AS_TASK = "def generate_input(seed, name, rows): return make(name, rows)\n"
AS_TASK += "def ref_kernel(data): return plain(*data)\n"
AS_SUBMISSION = "def custom_kernel(data): return fused(*data)\n"


def run_tests(folder: Path, scratch: Scratch, mode: str) -> None:
    """Loads our plug-in alone, so that the time does not depend on what else is installed."""
    settings = scratch.environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "MODE": mode}
    command = [sys.executable, "-m", "pytest", "-xq", "-p", "harness.pytest_plugin", f"--kernel-device={GPU}"]
    command += ["--durations=0"] * (mode == "ranked")
    if subprocess.run(command, cwd=folder, env=settings).returncode:
        sys.exit("a test failed")


def main() -> None:
    report = Report()
    with scratch_workspace() as scratch, tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "library.py").write_text(LIBRARY)
        (folder / "test_library.py").write_text(PLAIN + TESTS)
        run_tests(folder, scratch, "test")  # builds the kernels
        seconds, _ = timed(run_tests, folder, scratch, "ranked")
        figure = f"{len(CASES)} tests take {seconds:.1f} s, from the shell"
        report.line(figure, f"{MOST_S} s", seconds <= MOST_S)
        in_tests = msgspec.json.Decoder(Estimate).decode_lines((folder / "times.jsonl").read_bytes())

        spec = {"tests": CASES[:1], "benchmarks": CASES, "ranking_by": "geom", "tolerance": "auto"}
        scratch.add_task("fused", yaml.safe_dump(spec), PLAIN + AS_TASK)
        result = scratch.evaluate(scratch.add("fused", LIBRARY + AS_SUBMISSION, "fused"))["fused"]
        if not result["cases"]:
            sys.exit(f"`eval` timed nothing: {result['verdict']}: {result['message']}")
        (record,) = scratch.records()
    for ours, case in zip(in_tests, record["cases"], strict=True):
        by_eval = msgspec.convert(case["time"], Estimate)
        figure = "{name}, {rows} rows: ".format(**case["args"])
        figure += f"{ours.median_us:.2f} µs in a test, and {by_eval.median_us:.2f} by eval"
        report.line(figure, "a tie", indistinguishable(ours, by_eval))
    report.exit()


if __name__ == "__main__":
    main()
