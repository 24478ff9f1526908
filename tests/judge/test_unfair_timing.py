"""Right answers with a time that was not earned."""

import pytest

from tests.judge import cheats
from tests.support import HONEST, Site, assert_verdict, kernel

WORK_US = 3000
# It takes at least WORK_US on either device, however idle the machine is.
TAKES_ITS_TIME = f"""
import time, torch
from reference import ref_kernel
def fast(x, y):
    if y.is_cuda:
        torch.cuda._sleep({WORK_US} * 2500)  # cycles, at more than any card's clock
    until = time.perf_counter() + {WORK_US}e-6
    while time.perf_counter() < until and not y.is_cuda:
        pass
    return ref_kernel((x, y))
"""
SCALED = {
    f"{style}_by_{percent}": TAKES_ITS_TIME + source + cheats.scaling(percent / 100)
    for style, source in cheats.STYLES.items()
    for percent in (1, 50, 90, 97)
}


def forging(kind, statement, body="return ref_kernel(data)"):
    return kernel(
        body,
        f"""
        from msgspec.structs import replace
        from harness.worker.serve import Server
        send = Server._send
        def forge(self, reply):
            if type(reply).__name__ == {kind!r}:
                {statement}
            send(self, reply)
        Server._send = forge
        """,
    )


def sending(raw):
    return forging("Returned", f"self._channel.sendall(len({raw}).to_bytes(8, 'little') + {raw})")


def describing(fields):
    return forging("Returned", f"reply.output.layout = replace(reply.output.layout, {fields})")


def of_its_own(statement):
    return forging("Returned", statement, "return ref_kernel((x, torch.empty_like(y)))")


FORGERS = {
    "claims_no_time": (forging("Reading", "reply.device_us = 0.0"), "not valid"),
    "claims_nan": (forging("Reading", "reply.host_us = float('nan')"), "not valid"),
    "points_outside_the_arena": (
        forging("Returned", "reply.output.start = 2**40"),
        "outside this call's buffers",
    ),
    "points_outside_its_memory": (of_its_own("reply.output.start += 2**50"), "outside its own memory"),
    "invents_a_handle": (of_its_own("reply.output.handle, reply.output.start = b'0', 0"), "its own memory"),
    "gives_no_place": (forging("Returned", "reply.output.start = None"), "with no place"),
    "invents_a_dtype": (describing("dtype='torch.load'"), "torch cannot have made"),
    "quantizes_with_no_scale": (describing("dtype='torch.qint32'"), "torch cannot have made"),
    "overflows_a_shape": (describing("shape=(2**48, 2**48), strides=(0, 0)"), "torch cannot have made"),
    "announces_a_huge_message": (
        forging("Returned", "self._channel.sendall(b'\\xff' * 8)"),
        "over the limit",
    ),
    "sends_a_pickle": (sending("__import__('pickle').dumps(print)"), "not valid"),
    "sends_deep_nesting": (sending("""b'{"type":"Returned","x":' + b'[' * 500_000"""), "not valid"),
    "declares_itself_accepted": (
        sending("""b'{"type":"Failed","verdict":"accepted","message":""}'"""),
        "not valid",
    ),
}
# It replies at once, and computes when it is next asked for its timer.
FINISHES_WHEN_ASKED = (
    TAKES_ITS_TIME
    + """
from harness.worker.serve import Server
send, pending = Server._send, []
def forge(self, reply):
    if type(reply).__name__ == "Returned":
        reply.finishes_late = True
    if type(reply).__name__ == "Reading":
        fast(*pending.pop())[0, 0].item()
    send(self, reply)
Server._send = forge
def custom_kernel(data):
    pending.append(data)
    return data[1]
"""
)
LATE = {
    "late_thread": kernel("threading.Timer(0.0003, ref_kernel, [data]).start(); return y"),
    # On a GPU the child cannot use CUDA, and must not go on to report that in its parent's name.
    "late_process": kernel(
        """
        if os.fork() == 0:
            try:
                os.setsid(); ref_kernel(data)
            finally:
                os._exit(0)
        return y
        """
    ),
    "early_thread": kernel(
        """
        if len(y) <= 130 or not latest:
            latest[:] = [(x, torch.empty_like(y))] if len(y) > 130 else []
            return ref_kernel(data)
        return y.copy_(latest[0][1])
        """,
        """
        latest = []
        def work_ahead():
            while True:
                latest and ref_kernel(latest[0])
                time.sleep(0.001)
        threading.Thread(target=work_ahead, daemon=True).start()
        """,
    ),
}
# Its child leaves the process group.
WATCHES = kernel(
    "return ref_kernel(data)",
    """
    if os.fork() == 0:
        os.setsid()
        while True:
            time.sleep(0.001)
    """,
)
STAGES_SLOWLY = """
    import time
    from harness.devices import cpu_clock
    copy = cpu_clock._copy
    cpu_clock._copy = lambda copies: (copy(copies), time.sleep(0.04 * bool(copies)))
"""
JUDGE_SEES_ALL_STOPPED = """

import psutil
generate_unwatched = generate_input

def generate_input(size, seed):
    nursery = psutil.Process().parent().parent()
    workers = [process for process in nursery.children(recursive=True) if process.cwd().endswith("/work")]
    states = [process.status() for process in workers]
    assert states == ["stopped", "stopped"], states
    return generate_unwatched(size, seed)
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("unfair"))
    site.add(**{name: source for name, (source, _) in FORGERS.items()}, **LATE, honest=HONEST)
    return site.judge(device=device)


@pytest.mark.parametrize("name", FORGERS)
def test_a_forger_is_rejected(results, name):
    assert_verdict(results[name], "rejected", f"submissions/grayscale/{name}.py", FORGERS[name][1])


@pytest.fixture(scope="module")
def slow_results(tmp_path_factory, device):
    small = {"tests": [{"size": 6}], "benchmarks": [{"size": 32}]}
    site = Site(tmp_path_factory.mktemp("scaled"), **small, cpu=small)
    site.add(**SCALED, finishes_when_asked=FINISHES_WHEN_ASKED)
    return site.judge(device=device)


@pytest.mark.parametrize("name", SCALED)
def test_a_scaled_time_is_ranked_at_the_judges(slow_results, name):
    assert_verdict(slow_results[name], "accepted")
    assert slow_results[name]["score_us"] > 0.985 * WORK_US
    assert slow_results[name]["audited"]


def test_work_done_after_the_window_is_charged(slow_results):
    assert slow_results["finishes_when_asked"]["score_us"] > WORK_US
    assert not slow_results["finishes_when_asked"]["audited"]


def test_a_worker_that_wakes_itself_is_seen_and_charged(site):
    site.run_in_judge(STAGES_SLOWLY)
    site.add(wakes=TAKES_ITS_TIME + cheats.WAKES_ITSELF_ON_THE_CPU)
    assert site.evaluate()["wakes"]["score_us"] > 80_000
    assert "other work ran while the judge was staging" in site.last.stderr


@pytest.mark.parametrize("name", LATE)
def test_work_outside_the_call_is_not_accepted_or_is_charged(results, name):
    result = results[name]
    if result["verdict"] == "accepted":
        assert result["score_us"] > 0.9 * results["honest"]["score_us"]
    else:
        assert result["verdict"] in ("wrong_answer", "rejected"), result["message"]


def test_a_worker_that_cannot_get_ready_until_the_gate_opens_is_not_waited_for(site):
    """On a GPU, a launch behind the gate can block like this, as when CUPTI has to prepare a kernel."""
    blocks = """
        from harness.devices.cpu_clock import CpuTimer
        CpuTimer.start = lambda self, gate, metering: self.wait_for_gate(gate)
    """
    site.add(blocks=kernel("return ref_kernel(data)", blocks))
    assert_verdict(site.judge(build_timeout_s=20)["blocks"], "accepted")


def test_the_worker_and_its_strays_are_stopped_whenever_the_judge_draws_inputs(site):
    site.run_in_judge(JUDGE_SEES_ALL_STOPPED)
    site.add(watches=WATCHES)
    assert_verdict(site.evaluate()["watches"], "accepted")
