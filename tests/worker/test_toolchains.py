"""Toolkits, compilers and inherited settings as machines really have them, and CUDA with no GPU."""

import os
import shutil
import sys
import tomllib

import pytest
import torch

from harness.core import nvcc, toolchain
from harness.core.errors import UsageError
from harness.core.model import DeviceInfo
from harness.judge.machine_faults import unfit_toolkit
from harness.probes.sanitizer import sanitizer_command
from harness.sandbox.builds import BuildFolder
from harness.sandbox.environment import nursery_environment
from harness.submission.files import submission_from_text
from harness.submission.requirements import build_target
from tests.support import HONEST, REPOSITORY, Site, assert_verdict, kernel

needs_nvcc = pytest.mark.skipif(
    not (nvcc.find_nvcc() and torch.version.cuda), reason="needs nvcc, and a torch that is built with CUDA"
)
NVIDIAS_LIST = "7.5 8.0 8.6 9.0 10.0 12.0+PTX"
BUILDS_FOR = {"12.4": (50, 70, 80, 89, 90), "13.0": (75, 80, 89, 90, 100, 120), "11.5": (50, 80)}


def toolkit(home, release, name="nvcc", says=""):
    (home / "bin").mkdir(parents=True, exist_ok=True)
    (home / "nvvm").mkdir(exist_ok=True)
    codes = " ".join(f"sm_{number}" for number in BUILDS_FOR[release])
    program = home / "bin" / name
    program.write_text(f"#!/bin/sh\necho 'release {release}, {codes} {says}'\necho '#$ _HERE_={home}/bin'\n")
    program.chmod(0o700)
    return str(program)


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A machine with no toolkit yet."""
    for name in ("CUDA_HOME", "CUDA_PATH", "TORCH_CUDA_ARCH_LIST"):
        monkeypatch.setenv(name, "")
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setattr(nvcc, "_ROOT", tmp_path)
    monkeypatch.setattr(nvcc.sysconfig, "get_path", lambda *_: str(tmp_path / "conda" / "bin"))
    return tmp_path


def test_nvcc_is_found_off_the_path_and_behind_a_script_and_workers_are_told(bare):
    assert nvcc.find_nvcc() is None
    for home, release in (
        ("opt/cuda", "12.4"),
        ("usr/local/cuda-12.4", "12.4"),
        ("usr/local/cuda-13.0", "13.0"),
    ):
        assert toolkit(bare / home, release) == nvcc.find_nvcc()
    assert toolkit(bare / "conda", "12.4") == nvcc.find_nvcc()
    (bare / "path").mkdir()
    shutil.copy(real := toolkit(bare / "elsewhere", "12.4"), bare / "path")
    assert nvcc.find_nvcc() == real
    assert nursery_environment()["CUDA_HOME"] == str(bare / "elsewhere")


@pytest.mark.parametrize(
    ("release", "architecture", "driver_cuda", "said", "problem"),
    [
        ("12.4", 90, 13, "nvcc: k.cu(3): error", None),
        ("12.4", 120, 13, "nvcc fatal", "CUDA 12.4, which cannot build for sm_120; install a newer"),
        ("12.4", 120, 13, "ZeroDivisionError", None),
        ("13.0", 70, 13, "nvcc fatal", "install an older"),
        ("13.0", 80, 12, "nvcc", "this driver cannot run; install a CUDA 12 toolkit"),
        ("11.5", 80, 12, "nvcc", "CUDA 12 or later"),
        ("12.4", 80, 12, "nvcc\nfatal error: cusparse.h: No such file", "the toolkit has no cusparse.h"),
        ("12.4", 80, 12, "nvcc\nfatal error: mine.cuh: No such file", None),
        (
            "12.4",
            80,
            12,
            "nvcc: unsupported GNU version! gcc versions later than 13 are not supported!",
            "set CC",
        ),
    ],
)
def test_an_unfit_toolkit_is_not_the_submissions_fault(
    bare, release, architecture, driver_cuda, said, problem
):
    toolkit(bare / "opt/cuda", release)
    card = DeviceInfo(name="c", kind="cuda", method="m", architecture=architecture, driver_cuda=driver_cuda)
    failure = unfit_toolkit(BuildFolder(bare), card, said)
    assert (failure.verdict == "skipped" and problem in failure.message) if problem else failure is None


@pytest.mark.parametrize(
    ("inherited", "architecture", "built"),
    [("", 89, "8.9+PTX"), (NVIDIAS_LIST, 90, "9.0"), (NVIDIAS_LIST, 89, "8.9+PTX"), ("8.0;9.0a", 90, "9.0a")],
)
def test_an_inherited_list_of_architectures_is_cut_down_to_the_card(
    monkeypatch, inherited, architecture, built
):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", inherited)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    nvcc.build_only_for(architecture)
    assert os.environ["TORCH_CUDA_ARCH_LIST"] == built

    os.environ.update(TORCH_CUDA_ARCH_LIST=inherited, CUDA_VISIBLE_DEVICES="GPU-1")
    nvcc.build_only_for(architecture)
    assert os.environ.get("TORCH_CUDA_ARCH_LIST") == (None if "PTX" in built else built)


@pytest.mark.parametrize(
    ("listed", "need", "architecture"),
    [("", "gpu", 90), ("8.9", "gpu", 89), (NVIDIAS_LIST, "sm>=100", 100), ("7.5", "sm>=90", None)],
)
def test_with_no_card_the_file_and_the_users_list_choose_the_architecture(bare, listed, need, architecture):
    toolkit(bare / "opt/cuda", "13.0")
    os.environ["TORCH_CUDA_ARCH_LIST"] = listed
    submission = submission_from_text("k", f"# harness: requires {need}\nimport torch.utils.cpp_extension")
    cpu = DeviceInfo(name="cpu", kind="cpu", method="m")
    assert build_target(submission, cpu, {"cuda": "13.0"}) == (architecture, True)
    assert build_target(submission, cpu, {}).architecture is None


def test_the_newer_disassembler_is_taken_and_the_sanitizer_gets_only_flags_that_it_has(bare):
    toolkit(home := bare / "opt/cuda", "11.5")
    assert toolkit(home, "11.5", "cuobjdump") != toolchain.CUOBJDUMP.find()
    toolkit(home, "11.5", "compute-sanitizer")
    assert "--strip-paths=no" not in sanitizer_command("memcheck", bare)

    toolkit(home := bare / "usr/local/cuda", "13.0")
    toolkit(home, "13.0", "compute-sanitizer", says="--strip-paths")
    assert "--strip-paths=no" in sanitizer_command("memcheck", bare)


def test_a_torch_older_than_pyproject_allows_is_refused(tmp_path, monkeypatch):
    allowed = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {f"{name}>={oldest}" for name, oldest in toolchain.OLDEST_LIBRARIES.items()} < set(allowed)
    (tmp_path / "torch-2.6.0.dist-info").mkdir()
    (tmp_path / "torch-2.6.0.dist-info" / "METADATA").write_text("Name: torch\nVersion: 2.6.0a0+df5bbc0\n")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    with pytest.raises(UsageError, match=r"has torch 2\.6\.0.*pip install 'torch>=2\.10'"):
        toolchain.check_libraries()


def test_in_nvidias_image_judge_and_worker_have_the_same_arithmetic_and_tritons_tools(site):
    site.run_in_judge("""
        import os
        assert "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE" not in os.environ and os.environ["TRITON_CUDACRT_PATH"]
    """)
    site.add(mine=HONEST)
    results = site.evaluate(
        "--mode=test", env={"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1", "TRITON_CUDACRT_PATH": "/x"}
    )
    assert_verdict(results["mine"], "accepted")


def test_without_pythons_headers_a_sound_extension_is_skipped_with_the_remedy(site):
    hide = "import sysconfig; get = sysconfig.get_path\n"
    hide += (
        "sysconfig.get_path = lambda name, *a, **k: '/none' if name == 'include' else get(name, *a, **k)\n"
    )
    build = "load_inline('k', '#include <Python.h>', no_implicit_headers=True)"
    site.add(extension=f"{hide}from torch.utils.cpp_extension import load_inline\n{build}")
    assert_verdict(site.judge()["extension"], "skipped", "Python.h", "python3-dev")


def test_the_hint_of_a_gpu_is_only_for_a_failure_that_names_a_device(site):
    site.add(
        divides=kernel("1 / 0"), signature="def custom_kernel(x, y): ...", asserts=kernel("assert x.is_cuda")
    )
    hinted = [name for name, result in site.judge().items() if "needs a GPU" in result["message"]]
    assert hinted == ["asserts"]


def extension(name, body="*y = 1;", binding=""):
    source = f"\n__global__ void k(int* y) {{\n{body}\n}}"
    return f"{name} = load_inline('{name}', '''{binding}''', '''{source}''', no_implicit_headers=True)\n"


IMPORTS = "import torch; from torch.utils.cpp_extension import load_inline\n"
MISBOUND = """
#include <pybind11/pybind11.h>
void launch(int count);
PYBIND11_MODULE(a, module) { module.def("launch", &launch, pybind11::arg("one"), pybind11::arg("two")); }
"""
CUDA = {
    "misbound": IMPORTS + extension("a", binding=MISBOUND),
    "undeclared": IMPORTS + extension("a", binding="\nint f() { return nope; }\n"),
    "second_is_broken": "# harness: requires gpu\n" + IMPORTS + extension("a") + extension("b", "*y = nope;"),
    "builds_at_its_first_call": f"{IMPORTS}def custom_kernel(data):\n    {extension('a')}    a.launch()\n",
    "needs_hopper": "# harness: requires sm>=90\n" + IMPORTS + extension("a", 'asm("fence.proxy.async;");'),
    "falls_back": f"{IMPORTS}try: {extension('a', 'nope')}except Exception: {HONEST}",
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("compiled"))
    site.add(**CUDA)
    return site.evaluate(env={"TORCH_CUDA_ARCH_LIST": NVIDIAS_LIST})


@needs_nvcc
def test_with_no_gpu_a_broken_kernel_is_a_build_error_at_its_line(compiled):
    assert_verdict(compiled["second_is_broken"], "build_error", '"nope" is undefined')
    assert compiled["second_is_broken"]["failure"]["line"] == 9


@needs_nvcc
def test_with_no_gpu_a_broken_binding_is_a_build_error_even_inside_a_template(compiled):
    assert_verdict(compiled["undeclared"], "build_error", "was not declared")
    assert compiled["undeclared"]["failure"]["line"] == 3
    assert_verdict(compiled["misbound"], "build_error", "number of argument annotations")


@needs_nvcc
@pytest.mark.parametrize("name", ["builds_at_its_first_call", "needs_hopper"])
def test_with_no_gpu_a_sound_kernel_is_said_to_compile(compiled, name):
    assert_verdict(compiled[name], "skipped", "compiles for sm_90; running it needs a GPU")
    assert not compiled[name]["output"]


def test_a_fallback_is_not_timed_in_a_kernels_place(compiled):
    assert_verdict(compiled["falls_back"], "skipped", "builds CUDA")
