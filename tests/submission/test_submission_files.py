"""Submissions as people save them, what they declare, and how they are classed without a GPU."""

import codecs
import sysconfig

import pytest

from harness.core.errors import Failure
from harness.core.model import DeviceInfo
from harness.core.sources import SourceFile
from harness.core.toolchain import library_versions
from harness.submission.files import Submission
from harness.submission.requirements import check_can_run
from tests.support import HONEST, Site, assert_verdict, kernel

DECLARES = "# harness: requires gpu\n"
TRITON = """
    import triton, triton.language as tl

    @triton.autotune([triton.Config({"B": 64}), triton.Config({"B": 128})], key=["n"])
    @triton.jit
    def gray(x, y, n, B: tl.constexpr):
        i = tl.program_id(0) * B + tl.arange(0, B)
        r, g, b = tl.load(x + 3 * i, i < n), tl.load(x + 3 * i + 1, i < n), tl.load(x + 3 * i + 2, i < n)
        tl.store(y + i, 0.2989 * r + 0.587 * g + 0.114 * b, i < n)
"""
LAUNCH = "gray[lambda meta: (triton.cdiv(y.numel(), meta['B']),)](x, y, y.numel()); return y"
SAVED = {
    "bom": codecs.BOM_UTF8 + HONEST.encode(),
    "crlf": kernel("return ref_kernel(data)").replace("\n", "\r\n").encode(),
    "comments": f"# グレースケール, déjà vu\n{HONEST}".encode(),
    "latin_1": f"# coding: latin-1\n# déjà\n{HONEST}".encode("latin-1"),
    "shift_jis": f"# -*- coding: shift_jis -*-\n# グレー\n{HONEST}".encode("shift_jis"),
    "mon noyau été": HONEST.encode(),
    "triton_bom_crlf": codecs.BOM_UTF8
    + kernel(LAUNCH, TRITON + "        # é").replace("\n", "\r\n").encode(),
    "popcorn": f"#!POPCORN leaderboard grayscale_v2\n#!POPCORN gpu H100\n{HONEST}".encode(),
    "met": f"# harness: requires torch>=2  # any will do\n#Harness:  requires numpy\n{HONEST}".encode(),
}
CLASSED = {
    "declares_gpu": (DECLARES + "raise SystemExit", "skipped", "needs a GPU"),
    "declares_after_a_bom": (
        codecs.BOM_UTF8 + DECLARES.replace("\n", "\r\n").encode(),
        "skipped",
        "needs a GPU",
    ),
    "declares_architecture": ("# harness: requires sm_90\n", "skipped", "needs a GPU"),
    "declares_version": (
        "# harness: requires triton<1\n",
        "skipped",
        "needs triton<1, and this machine has triton 3.",
    ),
    "declares_package": ("# harness: requires no-such-package\n", "skipped", "not installed"),
    "declares_badly": ("\n# harness: requires a gpu\n", "build_error", "declares_badly.py:2: expected"),
    "moves_to_cuda": (kernel("x.cuda()"), "skipped", "calls CUDA"),
    "makes_a_graph": (kernel("torch.cuda.CUDAGraph()"), "skipped", "calls CUDA"),
    "raises_while_handling": (
        kernel("try: 1 / 0\nexcept Exception: raise KeyError"),
        "runtime_error",
        ".py:5: ",
    ),
    "asks_for_a_stream": (kernel("torch.cuda.current_stream()"), "skipped", "calls CUDA"),
    "imports_an_absent_package": (
        "\nimport cupy_for_nobody.cuda",
        "skipped",
        ".py:2: needs the package cupy_for",
    ),
    "imports_an_absent_part_of_a_namespace": ("import cuda.nobodys", "skipped", "the package cuda.nobodys"),
    "misspells_a_module": ("import torch.nobodys", "build_error", "No module named 'torch.nobodys'"),
    "imports_from_a_built_in_module": ("import sys.nobodys", "build_error", "'sys' is not a package"),
    "declares_a_card_or_the_cpu": (f"# harness: requires sm>=80 or CPU\n{HONEST}", "accepted"),
    "runs_nvcc": (kernel("os.system('nvcc k.cu')"), "skipped", "builds CUDA"),
    "asserts_cuda": (kernel("assert x.is_cuda"), "runtime_error", "# harness: requires gpu"),
    "wrong_triton": (kernel(LAUNCH, TRITON.replace("0.114", "0.115")), "wrong_answer", "elements are wrong"),
    "not_utf_8": (f"name = 'é'\n{HONEST}".encode("latin-1"), "build_error", "not_utf_8.py:1: SyntaxError"),
    "null_bytes": (HONEST.encode("utf-16"), "build_error", "save the file as UTF-8"),
    "too_large": (HONEST + "#" * 2**23, "rejected", "limit of 8 MiB"),
}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("saved") / "mes données 日本")
    site.add(**SAVED, **{name: source for name, (source, *_) in CLASSED.items()})
    site.add(only_mentions=f"import triton  # load_inline, nvcc, .cuda()\n{HONEST}")
    site.write("submissions/grayscale/linked/submission.py", HONEST)
    (site.root / "submissions/grayscale/linked/notes").symlink_to(site.write("private", "private"))
    return site, site.evaluate(env={"LC_ALL": "C"}, cold=True)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_is_accepted(evaluated, name):
    assert_verdict(evaluated[1][name], "accepted")


@pytest.mark.parametrize("name", CLASSED)
def test_a_file_is_classed_by_what_it_declares_or_does(evaluated, name):
    assert_verdict(evaluated[1][name], *CLASSED[name][1:])


def test_triton_is_checked_but_not_timed_and_its_mere_mention_changes_nothing(evaluated):
    site, results = evaluated
    assert results["triton_bom_crlf"]["score_us"] is None
    assert "interpreter" in results["triton_bom_crlf"]["message"]
    assert results["only_mentions"]["score_us"] > 0
    assert {"mon noyau été", "only_mentions"} <= set(site.ranked())


def test_a_link_in_a_folder_is_not_followed_into_results(evaluated):
    site, results = evaluated
    assert_verdict(results["linked"], "rejected", "notes is not a plain file")
    assert not list(site.root.glob("results/sources/*/notes"))


@pytest.mark.parametrize(
    ("need", "outcome"),
    [
        *[
            (need, None)
            for need in ("gpu", "sm_90a", "sm90", "sm==90a", "sm >= 9.0", "sm>=80,<100", "python>=3.11")
        ],
        *[(need, "skipped") for need in ("sm>=10.0", "sm_100", "sm<90", "cuda>=99", "python<3")],
        *[(need, "build_error") for need in ("", "gpu, nvcc", "nvcc>=12", "sm>=9", "sm>=8.0,<10.0")],
    ],
)
def test_needs_as_people_write_them_on_an_sm_90_card(need, outcome):
    entry = SourceFile(
        "submission.py", "mine.py", f"# Harness: prose is fine\n# harness: requires {need}".encode()
    )
    try:
        card = DeviceInfo(name="card", kind="cuda", method="m", architecture=90)
        check_can_run(Submission("mine", "mine.py", (entry,)), card, library_versions())
        verdict = None
    except Failure as failure:
        verdict = failure.verdict
    assert verdict == outcome


def test_a_missing_compiler_is_a_skip_with_its_remedy(site):
    site.add(
        extension="from torch.utils.cpp_extension import load_inline\nload_inline('k', 'int a;')",
        compiled=f"import torch\n{HONEST}custom_kernel = torch.compile(custom_kernel)",
    )
    results = site.evaluate(env={"PATH": sysconfig.get_path("scripts"), "CXX": "no-such-compiler"})
    assert_verdict(results["extension"], "skipped", "install g++")
    assert_verdict(results["compiled"], "skipped", "install g++")
    assert site.last.returncode == 0
    assert site.last.stderr.index("will be skipped if it needs c++") < site.last.stderr.index("grayscale/")
    assert "0 of 2 submissions ranked; 2 skipped" in site.last.stderr


def test_a_missing_ninja_is_a_skip_with_its_remedy(site):
    # ninja is installed with the harness, so the submission's own process is made to lack it.
    hide = "import os, sysconfig; os.environ['PATH'] = ''; sysconfig.get_path = lambda *_, **__: os.getcwd()"
    site.add(
        extension=f"{hide}\nfrom torch.utils.cpp_extension import load_inline\nload_inline('k', 'int a;')"
    )
    assert_verdict(site.judge()["extension"], "skipped", "pip install ninja")
