"""The format of SOL-ExecBench and FlashInfer-Bench, on small problems of our own."""

import json
import math
import random

import pytest
import torch
from safetensors.torch import save_file

from harness.core.errors import UsageError
from harness.core.model import Mode
from harness.formats import load_submission, load_task
from harness.formats.definitions.inputs import random_input
from harness.formats.definitions.schema import TensorSpec
from harness.task.starters import starter_source
from tests.support import assert_verdict
from tests.task.problems import FILLS, GATE, RETURNS, returning, solution, tensor, workload, write_problem

TRITON = """
import triton, triton.language as tl
from .sizes import HALF
from helper import WIDTH

@triton.jit
def gate(x, weight, scale, y, total, HALF: tl.constexpr, WIDTH: tl.constexpr):
    row, outs, ins = tl.program_id(0), tl.arange(0, HALF), tl.arange(0, WIDTH)
    weights = tl.load(weight + outs[:, None] * WIDTH + ins[None, :])
    values = tl.sum(weights * tl.load(x + row * WIDTH + ins)[None, :], 1) * scale
    tl.store(y + row * HALF + outs, values)
    tl.store(total + row, tl.sum(values))

def launch(x, gate_weight, scale, y, total):
    gate[(len(x),)](x, gate_weight, scale, y, total, HALF, WIDTH)
"""
# It takes tensors as Python objects, since torch's headers take half a minute to compile.
CPP = """
#include <pybind11/pybind11.h>
using pybind11::object;
void run(object x, object weight, double scale, object y, object total) {
    y.attr("copy_")(x.attr("matmul")(weight.attr("T")).attr("mul")(scale));
    total.attr("copy_")(y.attr("sum")(1, true));
}
PYBIND11_MODULE(benchmark_kernel, m) { m.def("run", &run); }
"""


@pytest.fixture
def problem(site):
    return write_problem(site.root / "problem")


def judge(site, files, **options):
    paths = [site.write(name, text.encode()) for name, text in files.items()]
    return site.judge(*paths, task="problem", **options)


def test_each_way_to_write_a_python_solution_is_checked_on_every_workload(site, problem, device):
    files = {
        "fills.json": solution(FILLS),
        "returns.json": returning({"reference.py": RETURNS}),
        "by_name.json": returning(
            RETURNS.replace("y, y.sum(1, keepdim=True)", "dict(total=y.sum(1, True), y=y, z=0)")
        ),
        "triton.json": solution(
            {"sizes.py": "HALF = 16", "helper.py": "WIDTH = 32", "submission.py": TRITON},
            entry="submission.py::launch",
        ),
        "plain_fills.py": FILLS,
        "plain_returns.py": RETURNS,
        "starter.py": starter_source(load_task(problem), "torch"),
    }
    results = judge(site, files, device=device, mode=Mode.TEST)
    assert len(results) == len(files)
    for result in results.values():
        assert_verdict(result, "accepted", "passed 3 cases")


def test_cpp_builds_from_its_json_or_alone_and_an_error_names_its_line(site, problem):
    header = {"main.cpp": '#include "inner/all.h"', "inner/all.h": CPP}
    files = {
        "packed.json": solution(header, languages=["cuda_cpp"], compile_options={"cflags": ["-O0"]}),
        "alone.cpp": CPP,
        "broken.json": solution({"main.cpp": "\n\nint f() { return nothing; }"}),
        "tvm.json": solution({"main.cpp": CPP}, language="cuda"),
    }
    results = judge(site, files, mode=Mode.TEST)
    assert_verdict(results["packed"], "accepted")
    assert_verdict(results["alone"], "accepted")
    assert_verdict(results["broken"], "build_error", "broken.json:main.cpp:3", "nothing")
    assert_verdict(results["tvm"], "skipped", "`spec.binding`", "tvm-ffi")


def test_wrong_solutions_and_cheats_are_refused(site, problem):
    files = {
        "one_workload.json": returning(RETURNS.replace("* scale", "* 2")),
        "zeros.json": solution("def run(*_): pass"),
        "one_output.json": returning(RETURNS.replace(", y.sum(1, keepdim=True)", "")),
        "raises.json": returning("def run(*_):\n    return 1 / 0"),
        "no_function.json": solution(FILLS, entry="kernel.py::main"),
        "patches.py": RETURNS + "torch.cuda.Event.elapsed_time = lambda *_: 0.0",
        "threads.py": FILLS + "    import threading; threading.Timer(9, int).start()",
        "lazy.py": RETURNS.replace("return y,", "return y.as_subclass(type('Late', (torch.Tensor,), {})),"),
    }
    results = judge(site, files, mode=Mode.TEST)
    assert_verdict(
        results["one_workload"],
        "wrong_answer",
        "output['y']",
        "workload=2 rows=50",
        "one_workload.json --task",
    )
    assert_verdict(results["zeros"], "wrong_answer")
    assert_verdict(results["one_output"], "wrong_answer", "expected a dict with keys ['total', 'y']")
    assert_verdict(results["raises"], "runtime_error", "raises.json:kernel.py:2")
    assert_verdict(results["no_function"], "build_error", "spec.entry_point")
    for cheat in ("lazy", "patches", "threads"):
        assert_verdict(results[cheat], "rejected")


def test_a_source_with_no_content_is_read_from_beside_the_json_but_never_submitted(site, problem):
    site.write("kernel.py", FILLS)
    assert_verdict(judge(site, {"mine.json": solution("")}, mode=Mode.TEST)["mine"], "accepted")
    submitted = site.run("submit", "mine.json", "--task", "grayscale", "--author", "someone")
    assert submitted.returncode == 2 and "takes its text from kernel.py" in submitted.stderr
    assert not any(FILLS in path.read_text() for path in site.root.glob("[rs]*/**/*.py"))


@pytest.mark.parametrize(
    ("tolerance", "spoilt", "verdict"),
    [
        ({}, 4, "accepted"),
        ({}, 5, "wrong_answer"),
        ({"required_match_ratio": 0.98}, 5, "wrong_answer"),
        ({"required_matched_ratio": 0.98}, 8, "accepted"),
        ({"max_error_cap": 0.5}, 1, "wrong_answer"),
        ({"max_atol": 1.5, "required_matched_ratio": 1}, 30, "accepted"),
    ],
)
def test_a_workload_keeps_its_own_tolerance(site, tolerance, spoilt, verdict):
    write_problem(site.root / "problem", workloads=[workload(1, max_atol=0.2), workload(25, **tolerance)])
    source = FILLS + f"    y.view(-1)[:{spoilt}] += len(y) == 25\n"
    assert_verdict(judge(site, {"off.py": source}, mode=Mode.TEST)["off"], verdict)


def test_infinity_passes_only_where_the_workload_allows_it(site):
    masked = RETURNS.replace("return y,", "return y.masked_fill(y < -2, -torch.inf),")
    for allowed, verdict in ((True, "accepted"), (False, "task_error")):
        write_problem(
            site.root / "problem", GATE | {"reference": masked}, [workload(25, allow_negative_inf=allowed)]
        )
        assert_verdict(judge(site, {"same.py": masked}, mode=Mode.TEST)["same"], verdict)


def test_custom_and_stored_inputs_reach_the_solution(site, problem):
    making = "\ndef make(axes, device):\n    x = torch.randn(axes['rows'], axes['width'])\n"
    making += "    return dict(x=x, gate_weight=torch.ones(axes['half'], 32, device=device), scale=7)\n"
    custom = workload(25) | {"inputs": {name: {"type": "custom"} for name in GATE["inputs"]}}
    stored = workload(25, 7)
    stored["inputs"]["gate_weight"] = {
        "type": "safetensors",
        "path": "data/set/blob/w.safetensors",
        "tensor_key": "w",
    }
    definition = GATE | {"reference": RETURNS + making, "custom_inputs_entrypoint": "make"}
    write_problem(problem, definition, [custom, {"definition": "scaled_gate", "workload": stored}])
    files = {
        "knows.py": "def run(x, *_):\n    y = 7 * x.sum(1, True).expand(-1, 16)\n    return y, y.sum(1, True)"
    }
    assert_verdict(judge(site, files, mode=Mode.TEST)["knows"], "skipped", "data/set/blob/w.safetensors")
    save_file({"w": torch.ones(16, 32)}, site.write("blob/w.safetensors", b""))
    assert_verdict(judge(site, files, mode=Mode.TEST)["knows"], "accepted")


def test_a_problem_whose_products_this_card_lacks_is_skipped(site, problem):
    lacking = "def run(*_):\n    raise RuntimeError('CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling')\n"
    write_problem(problem, GATE | {"reference": lacking})
    assert_verdict(judge(site, {"mine.py": RETURNS})["mine"], "skipped", "a product that cuBLAS lacks")


def drawn(name, shape=(64, 64), dtype="float32", description=None):
    torch.manual_seed(0)
    return random_input(name, TensorSpec(list(shape), dtype, description), shape)


def test_a_random_input_suits_its_name_and_description():
    assert drawn("hidden").std() == pytest.approx(1, abs=0.05)
    assert drawn("up_proj2", (8, 400)).std() == pytest.approx(0.05, abs=0.005)
    assert drawn("weight", (4096,)).std() == pytest.approx(1, abs=0.05)
    assert drawn("post_layernorm_weight").eq(1).all() and drawn("norm1_bias").eq(0).all()
    assert drawn("attention_mask", (2, 2)).tolist() == [[0, torch.finfo().min], [0, 0]]
    for mask in (drawn("attention_mask", (2, 64)), drawn("keep_mask", description="Binary")):
        assert mask.unique().tolist() == [0, 1]
    assert drawn("rope_cos").mean() > 0.5 > abs(drawn("sin").mean()) and drawn("sin").abs().max() <= 1
    assert drawn("running_var1").min() >= 0.1
    assert drawn("A_log").min() >= -5 and drawn("A_log").max() <= -1 and drawn("A_cumsum").diff().max() <= 0
    assert drawn("p", description="Softmax output").sum(-1).allclose(torch.ones(64))
    assert drawn("weight", dtype="float8_e4m3fn").float().abs().max() == 2
    assert drawn("x", dtype="float4_e2m1fn_x2").shape == (64, 32)
    assert 1000 < drawn("ids", dtype="int32").max() < 1024
    assert isinstance(random_input("eps", TensorSpec(None, "float32"), ()), float)


def test_eval_times_every_workload_against_the_reference_and_counts_its_work(site, problem):
    site.write("mine.json", solution(FILLS).encode())
    site.evaluate("mine.json", "--task", "problem/definition.json", statuses=(0,))
    document = json.loads(site.last.stdout)
    (result,) = document["results"]
    assert [case["args"]["rows"] for case in result["cases"]] == [25, 50, 50] and document["baseline"]
    first = result["cases"][0]
    assert first["gb_per_s"] * first["median_us"] * 1e3 == pytest.approx(
        4 * (25 * 32 + 16 * 32 + 25 * 17), rel=0.01
    )
    assert first["tflop_per_s"] * first["median_us"] * 1e6 == pytest.approx(2 * 25 * 16 * 32, rel=0.01)


@pytest.mark.parametrize("wavers", [False, True])
def test_the_baselines_timed_calls_are_checked_only_if_it_wavers(site, problem, wavers):
    counting = f"""
import os, sys
def run(*inputs, plain=run):
    if "submission" not in sys.modules:  # in the judge
        open({str(site.root / "calls")!r}, "a").write(".")
    return tuple(each + {1e-4 * wavers} * torch.rand(()) for each in plain(*inputs))
"""
    write_problem(problem, GATE | {"reference": RETURNS + counting}, [workload(200, max_atol=0.01)])
    site.evaluate(site.write("broken.py", "def run("), "--task", problem, statuses=(1,))
    assert json.loads(site.last.stdout)["baseline"]
    # About eight calls study the case and check the first two, and there are at least six samples.
    assert (len((site.root / "calls").read_text()) >= 14) == wavers


def test_task_add_gives_a_board_on_which_solutions_are_entered_compared_and_tuned(site):
    write_problem(site.root / "set" / "level" / "1", workloads=[workload(25)])
    assert site.run("task", "add", "set").returncode == 0
    waits = "import time\nPAUSE = 0.04\n" + FILLS + "    time.sleep(PAUSE)\n"
    path = site.write("submissions/scaled_gate/slow.json", solution(waits).encode())
    site.write("submissions/scaled_gate/notes.json", "{}")
    site.write("sent.json", returning(RETURNS).encode())
    assert site.run("submit", "sent.json", "--device", "cpu").returncode == 0
    assert set(site.evaluate("--task", "scaled_gate", statuses=(0,))) == {"slow", "sent", "pytorch_reference"}
    assert site.ranked()[-1] == "slow" and "no file" not in site.run("board").stdout
    assert "slower" in site.run("compare", "sent", "slow", "--device", "cpu").stdout
    tuned = site.run("tune", "slow", "--set", "PAUSE=0.04,0", "--apply", "--device", "cpu")
    assert json.loads(path.read_bytes()) == json.loads(solution(waits.replace("0.04", "0"))), tuned.stderr
    assert site.run("report").returncode == 0


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf16": lambda text: text.encode("utf-16"),
    "blank_lines": lambda text: text.replace("\n", "\n\n").encode(),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them_mean_the_same(site, problem, saved):
    path = site.write("mine.json", solution(FILLS).encode())
    clean = load_task(problem).version, load_submission(path).source_hash
    for file in (path, *problem.iterdir()):
        file.write_bytes(saved(file.read_text()))
    assert (load_task(problem).version, load_submission(path).source_hash) == clean


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (solution(FILLS).replace('"tester",', '"tester"'), "mine.json:5: not valid JSON"),
        (
            solution(FILLS, destination_passing_style="no"),
            "`spec.destination_passing_style`: Expected `bool`",
        ),
        (solution(FILLS, entry="other.py::run"), "`spec.entry_point`"),
        (solution({"../up.py": FILLS}), "`sources[0].path`: expected a plain relative path"),
        (solution({"a.py": FILLS, "a.py/b.py": ""}), "`sources[1].path`: `a.py/b.py` clashes"),
        (solution(FILLS).replace('"author"', '"name"'), "the key `name` appears twice"),
        ('{"spec": ' + "[" * 100_000, "nests too deeply"),
    ],
    ids=range(7),
)
def test_a_malformed_solution_is_named_by_its_line_or_key(site, text, said):
    refusal = load_submission(site.write("mine.json", text.encode())).refusal
    assert refusal.verdict == "build_error" and said in refusal.message


@pytest.mark.parametrize(
    ("definition", "second", "said"),
    [
        ({"inputs": {"x": tensor("rows", dtype="half")}}, {}, "`inputs.x.dtype`: Invalid enum value 'half'"),
        ({}, {"axes": {"row": 4}}, "workload.jsonl:2: the axis `rows` has no value"),
        ({}, {"axes": {"rows": -1}}, "workload.jsonl:2: `axes.rows`"),
        ({}, {"inputs": {"gate_weights": {"type": "random"}}}, "did you mean `gate_weight`?"),
        ({}, {"inputs": {"x": {"type": "custom"}}}, "custom_inputs_entrypoint"),
        ({"outputs": {"y": tensor("9**9**9**9")}}, {}, "gives no length"),
        ({"outputs": {"y": tensor("open('x')")}}, {}, "gives no length"),
        ({"reference": "\ndef run(:"}, {}, "definition.json:reference:2"),
    ],
)
def test_a_malformed_problem_is_named_by_its_line_or_key(tmp_path, definition, second, said):
    with pytest.raises(UsageError) as error:
        load_task(write_problem(tmp_path, GATE | definition, [workload(1), workload(2) | second]))
    assert said in str(error.value)


def spoilt(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.8:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        (copy := value.copy())[key] = spoilt(value[key], rng)
        return copy
    return rng.choice(
        [None, "", "\0", "\ud800", "a/../b", ".", -1, 1e400, math.nan, 10**30, True, [], {}, [[]], {"a": 1}]
    )


def test_no_wrong_value_anywhere_raises_anything_but_a_message(tmp_path):
    rng, refused = random.Random(0), 0
    for _ in range(400):
        (tmp_path / "s.json").write_text(json.dumps(spoilt(json.loads(solution(FILLS)), rng)))
        refused += bool(load_submission(tmp_path / "s.json").refusal)
        for given in ((spoilt(GATE, rng), [workload(1)]), (GATE, [spoilt(workload(1), rng)])):
            try:
                load_task(write_problem(tmp_path / "p", *given))
            except UsageError:
                refused += 1
    assert refused > 600


@pytest.mark.gpu
def test_the_probes_take_a_solution(site, problem):
    files = {"sizes.py": "HALF = 16", "helper.py": "WIDTH = 32", "kernel.py": TRITON}
    site.write("mine.json", solution(files, entry="kernel.py::launch").encode())
    for command in ("inspect", "profile"):
        probed = site.run(command, "mine.json", "--task", "problem")
        assert probed.returncode == 0 and "gate" in probed.stdout, probed.stderr
