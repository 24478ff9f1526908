"""Drivers and cards that are not here, simulated."""

import ctypes
import os
import shutil
import subprocess
import sys
import uuid
from types import SimpleNamespace

import pytest
import torch
from cuda.bindings import driver as cuda

from harness.core import driver
from harness.core.driver import Driver, torch_requirement, why_no_gpu
from harness.core.errors import Failure, UsageError
from harness.core.peaks import peak_operations_per_s
from harness.devices import cuda as cards
from harness.devices import cuda_arena, cuda_driver, survey
from harness.devices.cuda_timer import CudaTimer
from harness.devices.cuda_watch import Watch
from harness.devices.metering import Metering
from harness.devices.survey import why_torch_has_no_code, why_torch_sees_none
from tests.support import HONEST, REPOSITORY

GIB = 2**30
SUCCESS = cuda.CUresult.CUDA_SUCCESS
LIBCUDA = """
int cuInit(int flags) { return 0; }
int cuDriverGetVersion(int* version) { *version = VERSION; return 0; }
int cuDeviceGetCount(int* count) { *count = 1; return 0; }
int cuDeviceGetAttribute(int* value, int key, int card) { *value = key == 75 ? 8 : 0; return 0; }
"""


def with_driver(folder, version):
    """The environment of a machine with an A100 and this driver, which answers and runs nothing."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    command = ["cc", "-shared", "-xc", "-", f"-DVERSION={version}", "-o", folder / "libcuda.so.1"]
    subprocess.run(command, input=LIBCUDA, text=True, check=True)
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.mark.parametrize(
    ("version", "wanted"), [(12020, "torch<2.11"), (12080, "torch<2.11"), (13000, "torch")]
)
def test_the_set_up_picks_a_torch_that_the_driver_runs_with_no_package_installed(tmp_path, version, wanted):
    command = [sys.executable, "-S", "-m", "harness.core.driver"]
    env = os.environ | with_driver(tmp_path, version)
    assert subprocess.check_output(command, cwd=REPOSITORY, env=env, text=True) == f"{wanted}\n"
    assert " -m harness.core.driver" in (REPOSITORY / "Makefile").read_text()


def test_a_card_that_cuda_13_dropped_gets_the_cuda_12_torch():
    assert torch_requirement(Driver((13, 0), (70,))) == "torch<2.11"
    assert torch_requirement(None) == "torch"


@pytest.mark.skipif(not torch.version.cuda, reason="needs a torch that is built with CUDA")
def test_a_driver_too_old_for_torch_is_an_error_with_its_remedy_and_no_cpu_run(site, tmp_path):
    major = int(torch.version.cuda.partition(".")[0]) - 1
    env, remedy = with_driver(tmp_path, 1000 * major + 40), "'torch<2.11'" if major == 12 else "525 or later"
    site.add(mine=HONEST)
    for command in ("eval", "doctor"):
        run = site.run(command, env=env, cold=True)
        assert run.returncode == 2
        assert f"runs CUDA {major}.4 at most" in run.stdout + run.stderr and remedy in run.stdout + run.stderr
    assert not site.records()


@pytest.fixture
def plugged_in(tmp_path, monkeypatch):
    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "vendor").write_text("0x10de\n")
    (tmp_path / "card" / "class").write_text("0x030200\n")
    monkeypatch.setattr(driver, "_PCI_DEVICES", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return tmp_path / "card"


def test_each_reason_for_an_unseen_gpu_has_its_remedy(plugged_in, monkeypatch):
    assert "built without CUDA. Run `" in why_torch_sees_none(Driver((13, 0), (89,)), None)
    mismatched = Driver((13, 0), error="CUDA_ERROR_SYSTEM_DRIVER_MISMATCH")
    assert "restart the machine" in why_torch_sees_none(mismatched, "13.0")
    assert why_torch_sees_none(Driver((12, 4)), "13.0") is None  # a cluster's login node
    assert "--gpus all" in why_no_gpu()

    (plugged_in / "class").write_text("0x040300\n")  # a sound chip
    assert why_no_gpu() is None and why_torch_sees_none(mismatched, "13.0") is None
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "unset it" in why_no_gpu()


@pytest.mark.parametrize(
    ("architecture", "built_for", "runs"),
    [
        (89, ["sm_75", "sm_86", "sm_90"], True),
        (70, ["sm_75", "compute_120"], False),
        (120, ["sm_86", "sm_90a"], False),
        (120, ["sm_86", "compute_90"], True),
    ],
)
def test_a_torch_with_no_code_for_the_card_is_told(architecture, built_for, runs):
    assert (why_torch_has_no_code(architecture, built_for, None) is None) == runs


CARD, SLICE = uuid.UUID(int=1), uuid.UUID(int=2)


@pytest.fixture
def card(monkeypatch):
    found = SimpleNamespace(name="", uuid=CARD, major=8, minor=0, total_memory=40 * GIB)
    found.attributes = {"MEMORY_CLOCK_RATE": 1_215_000, "GLOBAL_MEMORY_BUS_WIDTH": 5120, "COMPUTE_MODE": 0}
    found.attributes["VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED"] = 1
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: found)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_80"])
    monkeypatch.setattr(cards, "attribute", lambda _, name: found.attributes[name])
    monkeypatch.setattr(survey, "_count_cards", lambda: 1)
    monkeypatch.setattr(survey, "ask_driver", lambda: None)
    monkeypatch.setattr(cuda, "cuDriverGetVersion", lambda: (SUCCESS, 12020))
    monkeypatch.setattr(cuda, "cuDeviceGet", lambda index: (SUCCESS, index))

    name = "cuDeviceGetUuid" if cuda.CUDA_VERSION >= 13000 else "cuDeviceGetUuid_v2"
    monkeypatch.setattr(cuda, name, lambda _: (SUCCESS, SimpleNamespace(bytes=SLICE.bytes)))
    return found


def test_an_a100_on_an_old_driver_is_described_as_its_datasheet_has_it(card):
    card.name = "NVIDIA A100-SXM4-40GB"
    (choice,) = survey._choose("auto")
    assert (choice.identity, choice.usable_bytes) == (f"GPU-{CARD}", 30 * GIB)
    assert (choice.info.method, choice.info.driver_cuda) == ("device-time-one-stream/1", 12)
    assert choice.info.peak_bytes_per_s == pytest.approx(1555e9, rel=0.001)
    assert peak_operations_per_s(choice.info.name, "fp64") == 19.5e12


def test_a_slice_has_its_own_name_and_no_peak_and_a_laptop_not_the_desktop_cards(card):
    card.name = "NVIDIA A100-SXM4-40GB MIG 1g.5gb"
    part = cards.Card(0)
    assert part.identity == f"MIG-{SLICE}"
    assert part.info.peak_bytes_per_s is None and peak_operations_per_s(part.info.name, "fp32") is None
    card.name = "NVIDIA GeForce RTX 4090 Laptop GPU"
    assert peak_operations_per_s(cards.Card(0).info.name, "fp32") is None


def test_a_card_in_exclusive_mode_is_refused_with_the_remedy(card):
    card.attributes["COMPUTE_MODE"] = int(cuda.CUcomputemode.CU_COMPUTEMODE_EXCLUSIVE_PROCESS)
    with pytest.raises(UsageError, match=r"cuda:0 cannot be used: .*one context.*--compute-mode=DEFAULT"):
        survey._choose("auto")


def test_a_vgpu_that_cannot_share_memory_is_the_machines_fault(card, monkeypatch):
    card.attributes["VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED"] = 0
    with pytest.raises(UsageError, match=r"cuda:0 cannot be used: .*virtual memory management.*vGPU"):
        survey._choose("auto")

    monkeypatch.setattr(cuda, "cuMemCreate", lambda *_: (cuda.CUresult.CUDA_ERROR_NOT_SUPPORTED,))
    monkeypatch.setattr(cuda, "cuGetErrorString", lambda _: (SUCCESS, b"operation not supported"))
    with pytest.raises(Failure, match="virtual memory management") as refusal:
        cards.CudaDevice.new_arena(SimpleNamespace(label="cuda:0", _index=0), 1)
    assert (refusal.value.verdict, refusal.value.details.stage) == ("skipped", "machine")


@pytest.mark.parametrize("on_wsl", [True, False])
def test_on_wsl2_what_the_clock_waits_for_is_sent_to_the_card(monkeypatch, on_wsl):
    calls = []
    for name in ("cuLaunchKernel", "cuStreamBatchMemOp", "cuStreamQuery"):
        monkeypatch.setattr(cuda, name, lambda *_, name=name: calls.append(name) or (SUCCESS,))
    monkeypatch.setattr(cuda_driver, "ON_WSL", on_wsl)
    notes = ctypes.create_string_buffer(64)
    Watch.launch(SimpleNamespace(_address=ctypes.addressof(notes), _kernel=None, _stream=1))
    cuda_driver.queue_set(1, {0: 1})
    CudaTimer.stop(SimpleNamespace(_metering=Metering.LEAN), None)
    query = ["cuStreamQuery"] * on_wsl
    assert calls == ["cuLaunchKernel", *query, "cuStreamBatchMemOp", *query, *query]


class Wsl2Memory:
    """Refuses an allocation of 4 GiB, and one past what is free. Handles and descriptors are one number."""

    CUmemAccessDesc, CUmemAllocationProp = cuda.CUmemAccessDesc, cuda.CUmemAllocationProp
    CUmemAccess_flags, CUmemAllocationType = cuda.CUmemAccess_flags, cuda.CUmemAllocationType

    def __init__(self, free_bytes):
        self.free_bytes, self.sizes, self.held, self.mapped = free_bytes, {}, [], {}

    def cuMemCreate(self, nbytes, *_):
        if nbytes >= 4 * GIB or nbytes + sum(self.sizes.values()) > self.free_bytes:
            return (cuda.CUresult.CUDA_ERROR_OUT_OF_MEMORY,)
        self.sizes[handle := os.open(os.devnull, os.O_RDONLY)] = nbytes
        return self.cuMemImportFromShareableHandle(handle)

    def cuMemImportFromShareableHandle(self, fd, *_):
        self.held.append(fd)
        return SUCCESS, fd

    def cuMemExportToShareableHandle(self, handle, *_):
        return SUCCESS, handle

    def cuMemAddressReserve(self, *_):
        return SUCCESS, 0

    def cuMemMap(self, address, nbytes, _offset, handle, _flags):
        assert nbytes == self.sizes[handle] and handle in self.held
        self.mapped[address] = handle
        return (SUCCESS,)

    def cuMemRelease(self, handle):
        self.held.remove(handle)

    def cuMemUnmap(self, address, nbytes):
        assert self.sizes[self.mapped.pop(address)] == nbytes

    def cuMemSetAccess(self, *_):
        return (SUCCESS,)

    cuCtxSynchronize = cuMemAddressFree = cuMemSetAccess


def test_a_large_arena_is_pieces_side_by_side_in_judge_and_worker_and_none_is_leaked(monkeypatch):
    monkeypatch.setattr(cuda_arena, "driver", memory := Wsl2Memory(free_bytes=8 * GIB))
    monkeypatch.setattr(cuda_arena, "device_bytes", lambda _, n, __: torch.empty(n, device="meta"))
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    arena = cuda_arena.CudaArena.create(5 * GIB - 1, 0)
    in_judge, memory.mapped = memory.mapped, {}
    assert {start: memory.sizes[fd] for start, fd in in_judge.items()} == {
        0: 2 * GIB,
        2 * GIB: 2 * GIB,
        4 * GIB: GIB,
    }
    cuda_arena.CudaArena.attach(arena.fds, len(arena.bytes), 0).close()
    assert not memory.mapped

    memory.sizes.clear()
    with pytest.raises(torch.OutOfMemoryError):
        cuda_arena.CudaArena.create(9 * GIB, 0)
    assert not memory.held
