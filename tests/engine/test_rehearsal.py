"""Calling Triton submissions ahead of their turns, on a card that is not there."""

import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from msgspec import structs

from harness import api
from harness.core.machine import DeviceChoice
from harness.engine.builds import LEAST_BACKLOG, Builder
from harness.engine.nurseries import Nurseries
from harness.engine.tickets import Batch
from harness.formats import load_task
from harness.judge.request import Options, RunRequest
from harness.submission.files import submission_from_text
from harness.workspace.privacy import sandbox_for
from tests.support import REPOSITORY, kernel, make_run

H100 = DeviceChoice(
    "cuda:0",
    "card",
    structs.replace(make_run("any", 1).device, kind="cuda", architecture=90),
    properties={"major": 9, "minor": 0, "multi_processor_count": 132},
)
SAYS_WHEN_IT_COMPILES = """
import torch, triton, triton.language as tl
triton.knobs.compilation.listener = lambda cache_hit, **_: print("found" if cache_hit else "compiled")

@triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 128)], ["n"], cache_results=True)
@triton.jit
def luma(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    r, g, b = tl.load(x + 3 * at, at < n), tl.load(x + 3 * at + 1, at < n), tl.load(x + 3 * at + 2, at < n)
    tl.store(y + at, 0.2989 * r + 0.587 * g + 0.114 * b, at < n)

def custom_kernel(data):
    x, y = data
    luma[lambda chosen: [triton.cdiv(y.numel(), chosen["BLOCK"])]](x, y, y.numel())
    return y
"""
WITH_REAL_TENSORS = """
import runpy, sys, torch
from contextlib import nullcontext
from harness.worker import stand_in_gpu
stand_in_gpu._ShapesOnly = lambda **_: nullcontext()
with stand_in_gpu.standing_in({"major": 9, "minor": 0}):
    for size in (6, 4096):
        runpy.run_path(sys.argv[1])["custom_kernel"]((torch.empty(size, size, 3), torch.empty(size, size)))
"""
PROBLEM = """
import torch
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2**18, 2**18), nn.BatchNorm1d(2**18))  # 275 GB
get_inputs, get_init_inputs = lambda: [torch.rand(3, 2**18)], list
"""
ANSWER = """
class ModelNew(Model):
    def forward(self, x):
        assert torch.cuda.is_available() and x.is_cuda
        assert torch.cuda.get_device_properties(x.device).multi_processor_count == 132
        with torch.cuda.device(x.device):
            return custom_kernel((self.layers(x), torch.ones(4).cuda() + torch.ones(4, device="cuda")))
"""
ASKS_TOO_MUCH = 'open(f"triton/{getattr(torch.cuda.get_device_properties(0), \'pci_bus_id\', 0)}", "w")'


@pytest.fixture(scope="module")
def nurseries():
    with closing(Nurseries()) as started:
        yield started


@pytest.fixture
def rehearse(nurseries, tmp_path):
    """Returns the folder that Triton's cache is left in."""
    builder = Builder(nurseries, sandbox_for(None, tmp_path), tmp_path, H100, {}, at_once=1)

    def rehearse(task, source, **options):
        request = RunRequest(task, submission_from_text("any", source), Options(**options))
        assert builder.needs_building(request, LEAST_BACKLOG)
        builder.build([request], Batch())
        assert not builder.needs_building(request, LEAST_BACKLOG)
        return tmp_path / f"{request.build_key(H100.info, {})}-0" / "work" / "triton"

    return rehearse


def test_a_call_on_real_tensors_finds_each_kernel_and_no_choice_of_the_autotuners(site, rehearse):
    cache = rehearse(load_task(site.task), SAYS_WHEN_IT_COMPILES)
    assert not list(cache.glob("*/*.autotune.json"))
    (staged := cache.with_name("submission")).mkdir()
    (staged / "submission.py").write_text(SAYS_WHEN_IT_COMPILES)
    command = [sys.executable, "-c", WITH_REAL_TENSORS, staged / "submission.py"]
    said = subprocess.check_output(command, cwd=REPOSITORY, env=os.environ | {"TRITON_CACHE_DIR": str(cache)})
    assert said.split() == [b"found"] * 4


def test_a_model_takes_no_memory_and_sees_a_card(rehearse, tmp_path_factory):
    (problem := tmp_path_factory.mktemp("problem") / "1_Wide.py").write_text(PROBLEM)
    cache = rehearse(load_task(problem), SAYS_WHEN_IT_COMPILES + ANSWER)
    assert len(list(cache.glob("*/luma.cubin"))) == 2


@pytest.mark.parametrize("ending", ["os.abort()", "time.sleep(1000)", "float(y.sum())", ASKS_TOO_MUCH])
def test_a_crash_a_hang_or_a_need_for_values_keeps_only_tritons_files(site, rehearse, ending):
    body = f"""
        for name in ("triton/key/made.cubin", "inductor/best_config"):
            os.makedirs(os.path.dirname(name), exist_ok=True)
            open(name, "w")
        {ending}
    """
    cache = rehearse(load_task(site.task), kernel(body, "import torch, triton"), build_timeout_s=2)
    assert [file.name for file in cache.parent.rglob("*") if file.is_file()] == ["made.cubin"]


def test_it_is_left_to_its_own_turn_if_the_gpu_would_wait_a_key_could_mislead_or_there_is_no_gpu(
    site, tmp_path
):
    request = RunRequest(load_task(site.task), submission_from_text("any", "import triton"))
    builder = Builder(None, None, tmp_path, H100, {}, at_once=1)
    on_cpu = replace(builder, device=replace(H100, info=structs.replace(H100.info, kind="cpu")))
    assert not builder.needs_building(request, LEAST_BACKLOG - 1)
    one = request.submission
    in_two_files = replace(one, sources=(*one.sources, replace(one.entry, name="limits.py")))
    assert not builder.needs_building(replace(request, submission=in_two_files), LEAST_BACKLOG)
    assert not on_cpu.needs_building(request, LEAST_BACKLOG)


@pytest.mark.gpu
def test_on_a_card_those_further_down_a_list_compile_nothing_in_their_turn(site):
    sources = [f"{SAYS_WHEN_IT_COMPILES}# {number}" for number in range(LEAST_BACKLOG + 1)]
    candidates = [
        api.Candidate(source=text, task="grayscale", name=f"k{n}") for n, text in enumerate(sources)
    ]
    with api.Evaluator(site.root, "cuda:0") as evaluator:
        runs = {run.submission: run for run in evaluator.evaluate_many(candidates, mode="test", record=False)}
    assert {run.verdict for run in runs.values()} == {"accepted"}
    assert "compiled" in runs["k0"].output and set(runs[f"k{LEAST_BACKLOG}"].output.split()) == {"found"}
