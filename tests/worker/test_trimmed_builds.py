"""Trimming torch's headers may change how long a build takes, and nothing else."""

import multiprocessing.context
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.core.nvcc import find_nvcc
from harness.worker.compilers import failures
from harness.worker.compilers.eligibility import CHECK_ONLY, eligible_job
from harness.worker.compilers.steps import compile_trimmed
from tests.support import REPOSITORY, assert_verdict, kernel

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")

# Each of these is reached without the source spelling out its whole name.
HEADER = r"""
#include <cstdio>
#include <utility>
namespace at {
inline int never_used() { return 1'000 + '{' + *"}\"" + *R"x()")x"; }
struct NeverUsed { int f(); };
inline int NeverUsed::f() { return never_used(); }
__attribute__((visibility("default"))) ::std::pair<int, int> never_used_prototype(int);

inline int say(const char* text) { return std::printf("%s ", text); }
struct Registers { explicit Registers(const char* text) { say(text); } };
static Registers at_load("load");
struct HasInlineVariable { static inline int value = say("inline"); };
__attribute__((constructor)) static void runs_first() { say("constructor"); }

struct Base { virtual int slot() { return 1; } int through_base() { return slot(); } };
struct Derived : Base { int slot() override { return 2; } int never_used_member() { return 0; } };
inline int overloaded(long) { return 3; }
inline namespace inner { inline int overloaded(int) { return 4; } }
struct Range {
    int items[2] = {5, 6};
    int* begin() { return items; }
    int* end() { return items + 2; }
    int aliased();
    int operator[](int);
};
inline int Range::operator[](int) { return 7; }
inline int operator+(Range, Range) { return 8; }
using OtherName = Range;
inline int OtherName::aliased() { return 9; }
template <class T> struct Trait { static constexpr int value = 0; };
template <> struct Trait<int> { static constexpr int value = 10; };
inline int pasted_name() { return 11; }
#define PASTE(left) at::left##_name()
inline int line() { return __LINE__; }
}
"""
PROGRAM = """#include <torch/types.h>
int main() {
    at::Range range;
    for (int item : range) std::printf("%d ", item);
    std::printf("%d %d %d %d ", at::Derived().through_base(), at::overloaded(0), range[0], range + range);
    std::printf("%d %d %d ", range.aliased(), at::Trait<int>::value, PASTE(pasted));
    std::printf("%d %d", at::line(), __LINE__);
}
"""
KERNEL = """#include <torch/types.h>
namespace { __device__ int count; __global__ void add(int* x) { *x += at::Trait<int>::value + count++; } }
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("torch/include/torch").mkdir(parents=True)
    Path("torch/include/torch/types.h").write_text(HEADER)
    Path("scratch").mkdir()

    def make(source, *flags, compiler="g++", name="main.cpp"):
        Path(name).write_text(source)
        include = ["-isystem", str(tmp_path / "torch/include")]
        return [compiler, "-std=c++17", *include, *flags, "-c", str(tmp_path / name), "-o", "main.o"]

    return make


def output_of_object():
    subprocess.check_call(["g++", "main.o", "-o", "program"])
    return subprocess.check_output("./program", text=True)


def test_what_nothing_names_is_gone_and_the_program_acts_the_same(command):
    subprocess.check_call(command(PROGRAM))
    stock = output_of_object()
    Path("main.o").unlink()
    compile_trimmed(eligible_job(command(PROGRAM)), "scratch")
    assert output_of_object() == stock
    assert stock.startswith("constructor load inline 5 6 2 4 7 8 9 10 11")
    assert "neverused" not in Path("scratch/source.ii").read_text().lower().replace("_", "")
    assert "torch/types.h" in Path("main.o.d").read_text()


@pytest.mark.skipif(not find_nvcc(), reason="needs nvcc")
def test_device_code_is_the_same_to_the_byte(command, tmp_path, monkeypatch):
    # As in a worker on Python 3.14, where the default way to start a process does not work.
    monkeypatch.setattr(multiprocessing.context._default_context, "_actual_context", object())

    def device_code():
        subprocess.check_call(["objcopy", "-O", "binary", "-j", ".nv_fatbin", "main.o", "device"])
        Path("main.o").unlink()
        return Path("device").read_bytes()

    source = KERNEL + "void run(int* x) { add<<<1, 1>>>(x); }"
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in (80, 90)]
    words = command(source, *targets, compiler=find_nvcc(), name="cuda.cu")
    subprocess.check_call(words)
    stock = device_code()
    compile_trimmed(eligible_job(words), str(tmp_path / "scratch"))
    assert device_code() == stock != b""


@pytest.mark.parametrize("mistake", ["int f() { return undeclared; }", "namespace at { int never_used; }"])
def test_an_error_is_the_compilers_own(command, mistake):
    words = command(PROGRAM + mistake)
    routed = [sys.executable, "-m", "harness.worker.compilers.command", *words]
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY)}
    stock, ours = (subprocess.run(call, capture_output=True, env=environment) for call in (words, routed))
    assert (ours.returncode, ours.stdout, ours.stderr) == (1, stock.stdout, stock.stderr)


def test_a_source_that_is_only_checked_is_trimmed_and_leaves_the_files_that_ninja_looks_for(command):
    words = command(PROGRAM, CHECK_ONLY)
    assert eligible_job(words)
    routed = [sys.executable, "-m", "harness.worker.compilers.command", *words]
    subprocess.check_call(routed, env=os.environ | {"PYTHONPATH": str(REPOSITORY)})
    assert Path("main.o").read_bytes() == b"" and "torch/types.h" in Path("main.o.d").read_text()


@pytest.mark.parametrize(
    "flag", ["-DNeverUsed=1", "-Werror", "-Imine", "-std=c++14", "-include mine.h", "-rdc=true", "-O3x"]
)
def test_a_flag_that_could_break_a_header_gets_a_stock_build(command, flag, monkeypatch):
    assert eligible_job(command(PROGRAM, "-O3", "--use_fast_math", "-lineinfo", "-Xptxas", "-v"))
    assert not eligible_job(command(PROGRAM, *flag.split()))
    monkeypatch.setenv("NVCC_APPEND_FLAGS", flag)
    assert not eligible_job(command(PROGRAM))


@pytest.mark.parametrize("first", ["#define NeverUsed 1", '#include "mine.h"', "struct at;", "// joined \\"])
def test_headers_after_the_users_own_text_are_left_whole(command, first):
    assert eligible_job(command(f"// a remark\n\n#include <vector>\n{PROGRAM}")).opening_lines == 4
    assert not eligible_job(command(f"{first}\n{PROGRAM}"))


def test_a_worker_builds_on_torchs_real_headers_without_falling_back(site):
    compiler = site.write("g++", f'#!/bin/sh\necho "$@" >> calls\nexec {shutil.which("g++")} "$@"\n')
    compiler.chmod(0o755)
    setup = """
        import glob
        from torch.utils.cpp_extension import load_inline
        source = '''torch::Tensor run(torch::Tensor x) {
            return x.matmul(torch::tensor({0.2989f, 0.5870f, 0.1140f}));
        }'''
        module = load_inline("stock", source, functions=["run"])
        calls = open(*glob.glob("extensions/**/stock/calls", recursive=True)).read()
        assert "source.ii -o main.o" in calls and "main.cpp -o main.o" not in calls, calls
    """
    site.add(stock=kernel("return module.run(x)", setup))
    assert_verdict(site.evaluate("--mode", "test", env={"CXX": str(compiler)})["stock"], "accepted")


def test_a_compile_that_failed_ahead_of_its_turn_is_not_repeated_unless_the_machine_may_be_at_fault(site):
    counting = f'#!/bin/sh\ncase "$*" in *" -c "*) echo >> calls;; esac\nexec {shutil.which("g++")} "$@"\n'
    (compiler := site.write("g++", counting)).chmod(0o755)
    setup = """
        from torch.utils.cpp_extension import load_inline
        load_inline("broken", {!r}, no_implicit_headers=True)
    """
    mistakes = {"undeclared": "int f() { return nowhere; }", "no_header": "#include <nowhere.h>"}
    site.add(**{name: kernel("return y", setup.format(source)) for name, source in mistakes.items()})
    settings = {"CXX": str(compiler), "XDG_CACHE_HOME": str(cache := site.root.with_name("cache"))}

    def calls():
        return {
            "undeclared" if "int f" in file.with_name("main.cpp").read_text() else "no_header": len(
                file.read_text()
            )
            for file in cache.glob("**/broken/calls")
        }

    results = site.evaluate("--mode=test", env=settings)
    assert_verdict(results["undeclared"], "build_error", "was not declared")
    assert calls() == {"undeclared": 1, "no_header": 2}
    assert (
        site.evaluate("--mode=test", env=settings)["undeclared"]["message"]
        == results["undeclared"]["message"]
    )
    assert calls() == {"undeclared": 2, "no_header": 3}


@pytest.mark.parametrize(
    ("compiler", "name", "flags"),
    [
        ("g++", "main.cpp", "-MMD -MF main.o.d"),
        (find_nvcc(), "cuda.cu", "-MD -MF main.o.d"),
        (find_nvcc(), "cuda.cu", "--generate-dependencies-with-compile --dependency-output main.o.d"),
    ],
    ids=["g++", "nvcc", "nvcc under an older torch"],
)
def test_a_failure_is_repeated_only_while_its_headers_and_flags_stay(
    command, compiler, name, flags, monkeypatch
):
    if not compiler:
        pytest.skip("needs nvcc")
    words = command('#include "config.h"', *flags.split(), compiler=compiler, name=name)

    def is_repeated_after(change):
        Path("config.h").write_text('static_assert(false, "no card");')
        with pytest.raises(SystemExit):
            failures.run(words)
        change()
        try:
            failures.repeat_if_noted(words)
        except SystemExit:
            return True
        return False

    monkeypatch.setenv(failures.AHEAD_SETTING, "1")
    assert is_repeated_after(bool)
    assert not is_repeated_after(lambda: Path("config.h").write_text(""))
    assert not is_repeated_after(lambda: monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DCARD"))
