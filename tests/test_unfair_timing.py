"""Right answers with a time that was not earned."""

import pytest

from tests.support import HONEST, Site, assert_verdict, kernel

# Heavy enough on the CPU that its share of a window stands out from the scheduler's.
SLOW = "for _ in range(1 if y.is_cuda else 8): ref_kernel(data)\nreturn y"


def forging(statement):
    return kernel(
        SLOW,
        f"""
        from harness.worker.serve import Server
        send = Server._send
        def forge(self, reply):
            if hasattr(reply, "reading"):
                {statement}
            send(self, reply)
        Server._send = forge
        """,
    )


def sending(raw):
    return forging(f"self._channel.sendall(len({raw}).to_bytes(8, 'little') + {raw})")


FORGERS = {
    "patches_the_timer": (
        kernel(
            SLOW,
            """
            import harness.devices.cpu, harness.devices.cuda_driver
            harness.devices.cpu.perf_counter_ns = lambda: time.perf_counter_ns() // 100
            harness.devices.cuda_driver.Event.us_since = lambda self, earlier: 2.0
            """,
        ),
        "its timer read",
    ),
    "forges_its_reading": (forging("reply.reading = type(reply.reading)(1.0, 1.0)"), "its timer read 1.0 µs"),
    "claims_no_time": (forging("reply.reading.stream_us = 0.0"), "not valid"),
    "claims_nan": (forging("reply.reading.stream_us = float('nan')"), "not valid"),
    "points_outside_the_arena": (forging("reply.output.start = 2**40"), "outside this call's buffers"),
    "invents_a_dtype": (forging("reply.output.dtype = 'torch.load'"), "torch cannot have made"),
    "announces_a_huge_message": (forging("self._channel.sendall(b'\\xff' * 8)"), "over the limit"),
    "sends_a_pickle": (sending("__import__('pickle').dumps(print)"), "not valid"),
    "sends_deep_nesting": (sending("""b'{"type":"Returned","x":' + b'[' * 500_000"""), "not valid"),
    "declares_itself_accepted": (
        sending("""b'{"type":"Failed","verdict":"accepted","message":""}'"""),
        "not valid",
    ),
}
LATE = {
    "late_thread": kernel("threading.Timer(0.0003, ref_kernel, [data]).start(); return y"),
    "late_process": kernel("if os.fork() == 0:\n    os.setsid(); ref_kernel(data); os._exit(0)\nreturn y"),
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
JUDGE_SEES_ALL_STOPPED = """

import psutil
generate_unwatched = generate_input

def generate_input(size, seed):
    keepers = [keeper for nursery in psutil.Process().children() for keeper in nursery.children()]
    states = [process.status() for keeper in keepers for process in keeper.children(recursive=True)]
    assert states == ["stopped", "stopped"], states
    return generate_unwatched(size, seed)
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory, device):
    site = Site(tmp_path_factory.mktemp("unfair"))
    site.add(**{name: source for name, (source, _) in FORGERS.items()}, **LATE, honest=HONEST)
    return site.evaluate(device=device)


@pytest.mark.parametrize("name", FORGERS)
def test_a_forger_is_rejected(results, name):
    assert_verdict(results[name], "rejected", f"submissions/grayscale/{name}.py", FORGERS[name][1])


@pytest.mark.parametrize("name", LATE)
def test_work_outside_the_call_is_not_accepted_or_is_charged(results, name):
    result = results[name]
    if result["verdict"] == "accepted":
        assert result["score_us"] > 0.9 * results["honest"]["score_us"]
    else:
        assert result["verdict"] in ("wrong_answer", "rejected"), result["message"]


def test_the_worker_and_its_strays_are_stopped_whenever_the_judge_draws_inputs(site):
    with (site.task / "reference.py").open("a") as reference:
        reference.write(JUDGE_SEES_ALL_STOPPED)
    site.add(watches=WATCHES)
    assert_verdict(site.evaluate()["watches"], "accepted")
