"""Failures as data, and those that are not the submission's fault."""

import json
import subprocess
from pathlib import Path

import pytest

from harness.core.model import Diagnostic, Mode
from harness.core.nvcc import find_nvcc
from harness.core.sources import SourceFile
from harness.worker.diagnostics import read_diagnostics
from tests.support import HONEST, Site, assert_verdict, in_private_mounts, kernel

BROKEN_CPP = '''from torch.utils.cpp_extension import load_inline
SOURCE = """
int fine() { return 1; }
int broken() { return undeclared_name; }
"""
load_inline("broken", SOURCE, no_implicit_headers=True)
'''
BROKEN_TRITON = """import triton, triton.language as tl

@triton.jit
def broken(x):
    i = tl.arange(0, 4)
    tl.store(x + tl.arange(0, 3), i)
"""


@pytest.fixture(scope="module")
def judged(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("failures"))
    site.add(
        right="print('my clue')\n" + HONEST,
        chatty="print('start', 'x' * 10**6, 'end')\n" + HONEST,
        syntax="\ndef custom_kernel(:\n",
        declares_badly="\n\n# harness: requires a gpu\n",
        compiles_badly=BROKEN_CPP,
        raises=kernel("assert len(y) < 130\nreturn ref_kernel(data)"),
        wrong=kernel("ref_kernel(data)[2, 3] += 0.5 * (len(y) > 130); return y"),
        nan=kernel("ref_kernel(data)[0].fill_(float('nan')); return y"),
    )
    return site, site.judge(device=device)


def test_each_failure_gives_its_stage_file_line_and_case(judged):
    site, results = judged
    found = {name: result["failure"] for name, result in results.items() if result["failure"]}
    assert {name: (each["stage"], each["line"], each["case"]) for name, each in found.items()} == {
        "syntax": ("build", 2, None),
        "declares_badly": ("build", 3, None),
        "compiles_badly": ("build", 4, None),
        "raises": ("test", 4, 1),
        "wrong": ("benchmark", None, 2),
        "nan": ("test", None, 0),
    }
    for name, failure in found.items():
        assert failure["file"] == f"submissions/grayscale/{name}.py"
        assert site.record(name)["failure"] == failure
    assert found["raises"]["args"] == {"size": 130}
    assert f"--seed {found['raises']['seed']}\n" in results["raises"]["message"]


def test_a_wrong_answer_gives_its_count_worst_element_and_error(judged):
    wrong, nan = (judged[1][name]["failure"]["mismatch"] for name in ("wrong", "nan"))
    assert (wrong["output"], wrong["wrong"], wrong["index"]) == ("output", 1, [2, 3])
    assert wrong["error"] == pytest.approx(0.5) == wrong["got"] - wrong["expected"]
    assert wrong["tolerance"] == pytest.approx(1e-4 + 1e-4 * wrong["expected"])
    assert (nan["wrong"], nan["total"], nan["got"], nan["error"]) == (6, 36, "nan", None)


def test_a_compilers_error_is_at_the_line_that_the_user_wrote(judged):
    (error,) = judged[1]["compiles_badly"]["failure"]["diagnostics"]
    assert (error["file"], error["line"]) == ("submissions/grayscale/compiles_badly.py", 4)
    assert error["severity"] == "error" and "undeclared_name" in error["message"]


@pytest.mark.skipif(not find_nvcc(), reason="needs nvcc")
def test_nvccs_errors_come_before_its_warnings(tmp_path):
    cuda = "__global__ void a() {\n    int unused = 3;\n}\n__global__ void b() {\n    absent();\n}\n"
    (tmp_path / "k.cu").write_text(cuda)
    with pytest.raises(subprocess.CalledProcessError) as raised:
        subprocess.run([find_nvcc(), "-ptx", "k.cu"], cwd=tmp_path, check=True, capture_output=True)
    sources = (SourceFile("submission.py", "mine.py", f'\nCUDA = """\n{cuda}"""'.encode()),)
    error, warning = read_diagnostics([raised.value], sources, tmp_path)
    assert error == Diagnostic("mine.py", 7, "error", 'identifier "absent" is undefined')
    assert (warning.line, warning.severity) == (4, "warning")


def test_tritons_error_is_at_the_line_that_the_user_wrote(tmp_path):
    import runpy

    import triton
    from triton.backends.compiler import GPUTarget

    (path := tmp_path / "mine.py").write_text(BROKEN_TRITON)
    source = triton.compiler.ASTSource(runpy.run_path(str(path))["broken"], {"x": "*fp32"})
    with pytest.raises(triton.CompilationError) as raised:
        triton.compile(source, target=GPUTarget("cuda", 90, 32))
    sources = (SourceFile("submission.py", "mine.py", path.read_bytes()),)
    (error,) = read_diagnostics([raised.value], sources, tmp_path)
    assert (error.file, error.line) == ("mine.py", 6) and "power of 2" in error.message


def test_what_was_printed_comes_with_the_run_and_the_terminal_says_where_it_is(judged, site):
    assert judged[1]["right"]["output"] == judged[0].record("right")["output"] == "my clue\n"
    chatty = judged[1]["chatty"]["output"]
    assert chatty.startswith("start") and chatty.endswith("end\n") and len(chatty) < 9000
    site.add(mine="print('my clue')\n" + HONEST)
    said = site.run("eval", "--device=cpu").stdout.partition("It printed 1 line; see ")[2]
    assert Path(said.splitlines()[0]).read_text() == "my clue\n"


def test_only_the_tasks_own_limit_takes_an_entry_off_the_board(site):
    site.edit_task(ranked_timeout=1.5)
    site.add(mine=kernel("time.sleep(0.02); return ref_kernel(data)"))
    site.judge()
    assert_verdict(site.judge(timeout_s=0.01)["mine"], "timeout")
    assert_verdict(site.judge(build_timeout_s=0.0001, mode=Mode.TEST)["mine"], "timeout")
    assert site.ranked() == ["mine"]
    site.add(mine=kernel("time.sleep(len(seen) * 9); seen.append(1); return ref_kernel(data)", "seen = []"))
    assert_verdict(site.judge()["mine"], "timeout")
    assert site.ranked() == []


def test_a_full_build_cache_is_the_machines_fault(site, tmp_path):
    site.add(builds="open('big', 'wb').write(bytes(4 << 20))\n" + HONEST)
    assert_verdict(site.judge()["builds"], "accepted")
    (cache := tmp_path / "small").mkdir()
    small = in_private_mounts(f'mount -t tmpfs -o size=2m small {cache}; exec "$@"')
    run = site.run(
        "eval", "--json", "--device=cpu", "--rerun", env={"XDG_CACHE_HOME": str(cache)}, wrapper=small
    )
    (result,) = json.loads(run.stdout)["results"]
    assert_verdict(result, "skipped", "has no room", "Free some space")
    assert (run.returncode, result["failure"]["stage"]) == (2, "machine")
    assert site.ranked() == ["builds"]
    assert [bool(record["setup"]) for record in site.records()] == [True, False]


@pytest.mark.gpu
def test_memory_that_another_program_holds_is_the_machines_fault(site):
    import torch

    free, total = torch.cuda.mem_get_info()
    site.add(mine=kernel(f"y.new_empty({total // 8}); return ref_kernel(data)"))
    held = torch.empty(free - total // 4, dtype=torch.uint8, device="cuda")
    try:
        result = site.judge(device="cuda:0", mode=Mode.TEST)["mine"]
    finally:
        del held
        torch.cuda.empty_cache()
    assert_verdict(result, "skipped", "close the other programs")
