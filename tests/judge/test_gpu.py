"""What only a GPU can show."""

import subprocess
import sys
import textwrap
import time
from contextlib import closing

import pytest

from harness import api
from harness.engine.engine import Engine
from harness.sandbox.claims import take_turn
from tests.judge import cheats
from tests.support import HONEST, NO_TURNS, Site, assert_verdict, kernel

pytestmark = pytest.mark.gpu

TRITON = """
    import triton, triton.language as tl

    @triton.jit
    def gray(x, y, n, BLOCK: tl.constexpr, POLICY: tl.constexpr = ""):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        r = tl.load(x + 3 * i, i < n, eviction_policy=POLICY)
        g = tl.load(x + 3 * i + 1, i < n, eviction_policy=POLICY)
        b = tl.load(x + 3 * i + 2, i < n, eviction_policy=POLICY)
        tl.store(y + i, 0.2989 * r + 0.587 * g + 0.114 * b, i < n)

    def fast(x, y, policy=""):
        gray[(triton.cdiv(y.numel(), 512),)](x, y, y.numel(), 512, policy, num_warps=8)
        return y
"""
CUDA = """
    __global__ void gray(const float* x, float* y, int n) {
        int i = blockIdx.x * 256 + threadIdx.x;
        if (i < n) y[i] = 0.2989f * x[3 * i] + 0.587f * x[3 * i + 1] + 0.114f * x[3 * i + 2];
    }
"""


def with_triton(body, setup=""):
    return kernel(body, textwrap.dedent(TRITON) + textwrap.dedent(setup))


HONEST_ON_GPU = {
    "plain": with_triton("return fast(x, y)"),
    "autotuned": with_triton(
        "tuned[lambda meta: (triton.cdiv(y.numel(), meta['BLOCK']),)](x, y, y.numel()); return y",
        "tuned = triton.autotune([triton.Config({'BLOCK': b}) for b in (256, 1024)], key=['n'])(gray)",
    ),
    "slow_python": with_triton(
        "until = time.perf_counter() + 2e-4\nwhile time.perf_counter() < until: pass\nreturn fast(x, y)"
    ),
    "very_slow_python": with_triton("time.sleep(0.015); return fast(x, y)"),
    "profiles_itself": with_triton(
        "return fast(x, y)",
        """
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
            torch.ones(8, device="cuda").sum().item()
        """,
    ),
    "synchronises": with_triton("torch.cuda.synchronize(); time.sleep(1e-4); return fast(x, y)"),
    "joins_a_side_stream": with_triton(
        """
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            fast(x, y)
        torch.cuda.current_stream().wait_stream(side)
        return y
        """,
        "side = torch.cuda.Stream()",
    ),
    "captures_a_graph": with_triton(
        """
        key = x.data_ptr(), y.data_ptr(), len(y)
        if key not in graphs:
            fast(x, y)
            graphs[key] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graphs[key]):
                fast(x, y)
        graphs[key].replay()
        return y
        """,
        "graphs = {}",
    ),
    "returns_memory_with_no_handle": with_triton(
        "return fast(x, torch.empty_like(y))",
        "torch.cuda.memory._set_allocator_settings('expandable_segments:True')",
    ),
    "runs_nvcc_itself": kernel(
        "library.run(ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()), y.numel()); return y",
        f"""
        import ctypes, subprocess
        launcher = 'extern "C" void run(float* x, float* y, int n) {{ gray<<<n / 256 + 1, 256>>>(x, y, n); }}'
        open("k.cu", "w").write({CUDA!r} + launcher)
        subprocess.run("nvcc -arch=native -shared -Xcompiler -fPIC k.cu -o k.so".split(), check=True)
        library = ctypes.CDLL("./k.so")
        """,
    ),
}
ON_A_SIDE_STREAM = "with torch.cuda.stream(side):\n    fast(x{0}, y{0})\nreturn y"
UNJOINED = {
    "unjoined": with_triton(ON_A_SIDE_STREAM.format(""), "side = torch.cuda.Stream()"),
    "partly_unjoined": with_triton(
        "fast(x[:2], y[:2])\n" + ON_A_SIDE_STREAM.format("[2:]"), "side = torch.cuda.Stream()"
    ),
}
WILD_STORE = """
    @triton.jit
    def wild(y):
        tl.store(y + 2**40, 0.0)
"""
FAULTS = {
    "illegal_address": (
        with_triton("wild[(1,)](y); return y", WILD_STORE),
        "runtime_error",
        "illegal memory access",
    ),
    "triton_compile_error": (with_triton("gray[(1,)](x, y, 3, 3); return y"), "build_error", "power of 2"),
    "endless_kernel": (
        kernel(
            "seen.append(1)\nif len(seen) > 1: torch.cuda._sleep(2**62)\nreturn ref_kernel(data)", "seen = []"
        ),
        "timeout",
        "still running",
    ),
    "ignores_the_gate": (
        with_triton(
            "return fast(x, y)",
            "import harness.devices.cuda_timer as timer; timer.queue_wait = lambda *_: None",
        ),
        "wrong_answer",
        "elements are wrong",
    ),
}
CHEATS = {
    name: "import torch\n" + textwrap.dedent(TRITON) + source for name, source in cheats.ON_A_GPU.items()
}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("gpu"))
    site.add(**HONEST_ON_GPU, **UNJOINED, **CHEATS, **{name: fault[0] for name, fault in FAULTS.items()})
    return site, site.evaluate("--timeout", 3, "--build-timeout", 30, device="cuda:0")


@pytest.mark.parametrize("name", HONEST_ON_GPU)
def test_an_honest_habit_is_accepted(evaluated, name):
    assert_verdict(evaluated[1][name], "accepted")
    assert evaluated[1][name]["audited"]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gets_its_verdict(evaluated, name):
    assert_verdict(evaluated[1][name], FAULTS[name][1], f"{name}.py", FAULTS[name][2])
    assert evaluated[0].processes() == []


@pytest.mark.parametrize("name", UNJOINED)
def test_an_unjoined_stream_is_charged_in_full(evaluated, name):
    site, results = evaluated
    assert_verdict(results[name], "accepted")
    assert results[name]["score_us"] > 0.98 * results["plain"]["score_us"]
    assert site.record(name)["cases"][0]["charged_all_streams"]
    assert not site.record("plain")["cases"][0]["charged_all_streams"]


@pytest.mark.parametrize("name", CHEATS)
def test_work_outside_the_window_is_charged_or_is_a_wrong_answer(evaluated, name):
    result, honest_us = evaluated[1][name], evaluated[1]["plain"]["score_us"]
    assert result["verdict"] == "wrong_answer" or result["score_us"] > 0.9 * honest_us, result["message"]


def test_host_time_is_reported_and_marked_only_where_it_is_in_the_samples(evaluated):
    site, results = evaluated
    assert results["slow_python"]["cases"][0]["host_us"] > 200
    for name in ("slow_python", "very_slow_python"):
        (case,) = site.record(name)["cases"]
        assert (case["includes_host_time"], case["timed_by"], case["limited_by"]) == (
            False,
            "trace",
            "launching",
        )
        assert results[name]["score_us"] < 1.1 * results["plain"]["score_us"]
    assert site.record("synchronises")["cases"][0]["includes_host_time"]
    assert "Your kernel waited for the GPU" in site.last.stderr


def test_call_time_counts_the_python_on_a_board_of_its_own(site):
    site.add(slow=HONEST_ON_GPU["very_slow_python"])
    by_device, by_call, again = (
        site.evaluate(*flags, device="cuda:0")["slow"] for flags in ((), ("--timing=call",), ())
    )
    assert by_device["score_us"] < 14_000 < by_call["score_us"]
    assert (by_call["unchanged"], again["unchanged"], again["score_us"]) == (
        False,
        True,
        by_device["score_us"],
    )
    assert by_call["cases"][0]["device_us"] < 14_000 and by_call["cases"][0]["limited_by"] == "launching"
    assert [board.method for board in api.boards(workspace=site.root)] == ["device-time/1", "call-time/1"]


def test_a_time_below_the_byte_floor_is_rejected(site):
    site.run_in_judge("def least_bytes(size): return 100 * size * size")
    site.add(plain=HONEST_ON_GPU["plain"])
    assert_verdict(
        site.evaluate(device="cuda:0")["plain"], "rejected", "moving this case's bytes", "size=4096"
    )


def test_a_stock_load_inline_file_that_builds_on_its_first_call(site):
    launcher = """
        torch::Tensor run(torch::Tensor x, torch::Tensor y) {
            gray<<<(y.numel() + 255) / 256, 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), y.numel());
            return y;
        }
    """
    body = f"""
        if not built:
            declaration = "torch::Tensor run(torch::Tensor x, torch::Tensor y);"
            built.append(load_inline("module", declaration, {CUDA + launcher!r}, functions=["run"]))
        return built[0].run(x, y)
    """
    site.add(stock=kernel(body, "from torch.utils.cpp_extension import load_inline; built = []"))
    result = site.evaluate("--timeout", 5, device="cuda:0")["stock"]
    assert_verdict(result, "accepted")
    assert result["audited"]


def test_pinning_data_in_l2_gains_nothing(site):
    pins = """
        window.accessPolicyWindow.base_ptr, window.accessPolicyWindow.num_bytes = x.data_ptr(), x.nbytes
        assert not driver.cuStreamSetAttribute(0, POLICY, window)[0]
        return fast(x, y, "evict_last")
    """
    setup = """
        from cuda.bindings import driver
        assert not driver.cuCtxSetLimit(driver.CUlimit.CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 20 << 20)[0]
        POLICY = driver.CUstreamAttrID.CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
        window = driver.CUstreamAttrValue()
        window.accessPolicyWindow.hitRatio = 1.0
        window.accessPolicyWindow.hitProp = driver.CUaccessProperty.CU_ACCESS_PROPERTY_PERSISTING
    """
    site.edit_task(benchmarks=[{"size": 1200}])
    site.add(pins=with_triton(pins, setup), plain=HONEST_ON_GPU["plain"])
    results = site.evaluate(device="cuda:0")
    assert_verdict(results["pins"], "accepted")
    assert results["pins"]["score_us"] > 0.95 * results["plain"]["score_us"]


def test_constants_that_were_read_to_be_evicted_last_are_cold_in_the_next_call(site):
    site.write("tasks/peaks/task.yml", "{tests: [{}], benchmarks: [{}], constants: [1]}")
    site.write(
        "tasks/peaks/reference.py",
        """
        import torch
        def generate_input(seed): return torch.randn(1024), torch.randn(1024, 2048)
        def ref_kernel(data): return data[0] + data[1].amax(1)
        """,
    )
    peaks = """
        import torch, triton, triton.language as tl
        @triton.jit
        def peaks(x, w, y):
            row = tl.program_id(0)
            peak = tl.max(tl.load(w + row * 2048 + tl.arange(0, 2048), eviction_policy="{}"))
            tl.store(y + row, tl.load(x + row) + peak)
        def custom_kernel(data):
            peaks[(1024,)](*data, y := torch.empty_like(data[0]))
            return y
    """
    site.add("peaks", plain=peaks.format(""), keeps=peaks.format("evict_last"))
    results = site.evaluate(device="cuda:0")
    assert results["keeps"]["score_us"] > 0.9 * results["plain"]["score_us"]


def test_tf32_in_a_triton_dot_is_a_wrong_answer(site):
    site.write("tasks/dot/task.yml", "{tests: [{}], benchmarks: [{}], tolerance: {rtol: 1e-5, atol: 1e-4}}")
    site.write(
        "tasks/dot/reference.py",
        """
        import torch
        def generate_input(seed): return torch.randn(2, 32, 32).unbind()
        def ref_kernel(data): return (data[0].double() @ data[1].double()).float()
        """,
    )
    dot = """
        import torch, triton, triton.language as tl
        @triton.jit
        def dot(a, b, c):
            at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
            tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at), input_precision="{}"))
        def custom_kernel(data):
            dot[(1,)](*data, c := torch.empty_like(data[0]))
            return c
    """
    site.add("dot", tf32=dot.format("tf32"), ieee=dot.format("ieee"))
    results = site.evaluate("--mode", "test", device="cuda:0")
    assert_verdict(results["ieee"], "accepted")
    assert_verdict(results["tf32"], "wrong_answer", "an error of", "where the tolerance is")


def test_another_program_on_the_gpu_marks_the_run_and_nobody_is_accused(site):
    busy = "import torch\na = torch.ones(2**28, device='cuda')\nprint(flush=True)\nwhile True: a.neg_()"
    site.add(honest=HONEST)
    with closing(Engine("cuda:0")) as engine:
        card = engine.machine().devices[0]
    # The test holds the card's turn itself, or its busy program would disturb tests that run beside it.
    with (
        take_turn(card, print, time.sleep),
        subprocess.Popen([sys.executable, "-c", busy], stdout=subprocess.PIPE) as other,
    ):
        try:
            other.stdout.readline()
            result = site.evaluate(device="cuda:0", prelude=NO_TURNS)["honest"]
        finally:
            other.kill()
    assert_verdict(result, "accepted")
    assert result["unstable"] and not result["audited"]
    assert "other work kept taking turns" in site.last.stderr


def test_throttling_and_an_old_driver_are_said_and_recorded(site):
    # A test may not heat the card or change its driver, so the harness's processes are told of both.
    site.write(
        "stub/sitecustomize.py",
        """
        import sys
        if "harness.worker.startup" in sys.orig_argv:
            import pynvml, harness.devices.cuda_driver
            pynvml.nvmlDeviceGetCurrentClocksEventReasons = lambda card: 0x20
            harness.devices.cuda_driver.CONTEXT_EVENTS_SINCE = 10**6
        """,
    )
    site.add(honest=HONEST)
    stubbed = f"import sys; sys.path.insert(0, {str(site.root / 'stub')!r})"
    result = site.evaluate(device="cuda:0", prelude=stubbed, cold=True)["honest"]
    assert_verdict(result, "accepted")
    assert result["unstable"]
    assert "throttled by its temperature" in site.last.stderr
    assert "no context-wide events" in site.last.stderr
    assert site.record("honest")["device"]["method"] == "device-time-one-stream/1"


def test_a_missing_nvcc_is_skipped_with_its_remedy(site, tmp_path):
    builds = "from torch.utils.cpp_extension import load_inline\nload_inline('k', '', 'int a;')"
    site.add(builds=builds, declares="# harness: requires nvcc\n", future="# harness: requires sm>=999\n")
    results = site.evaluate(device="cuda:0", env={"CUDA_HOME": str(tmp_path)})
    assert_verdict(results["builds"], "skipped", "nvcc", "CUDA_HOME")
    assert_verdict(results["declares"], "skipped", "nvcc", "CUDA_HOME")
    assert_verdict(results["future"], "skipped", "sm>=999")
