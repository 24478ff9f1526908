"""Follows docs/api.md, commands.md and formats.md as they were at commit 19efa43. It must never need an edit.

It runs on the CPU, in a workspace that has a small grayscale task with two tests and one benchmark, and the
submissions quick, slow and bad. Its arguments, if it has any, are the command that stands for `harness`.
"""

import csv
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import api

os.environ["CUDA_VISIBLE_DEVICES"] = ""  # `compare` takes stored runs only where there is no GPU
HARNESS = sys.argv[1:] or [sys.executable, "-m", "harness"]
RIGHT = "from reference import ref_kernel as custom_kernel\n"
RAISES = """
def custom_kernel(data):
    print("about to divide")
    return 1 / 0
"""
TUNABLE = """
from reference import ref_kernel

SCALE = 1

def custom_kernel(data):
    return ref_kernel(data).mul_(SCALE)
"""
PROBLEM = """
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x.relu()

def get_inputs():
    return [torch.randn(64, 64)]

def get_init_inputs():
    return []
"""
ANSWER = """
import torch

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x.clamp(min=0)
"""

RECORD = """format id finished task task_version submission source_hash author sent card hidden mode verdict
    message device isolation libraries score cases left_out usage weaknesses setup failure output log"""
DEVICE = "name kind method driver driver_cuda architecture memory_bytes peak_bytes_per_s"
CASE = "args ranked time samples_us host_us includes_host_time charged_all_streams work audit conditions"
FAILURE = "stage file line diagnostics case args seed mismatch stricter_limit"
MISMATCH = "output wrong total unwritten index got expected error tolerance"
RUN = "submission author sent source_hash score_us score_low_us score_high_us audited unstable cases left_out"
RUN_CASE = "args ranked median_us low_us high_us host_us gb_per_s tflop_per_s items_per_s percent_of_light"
RESULT = f"task device verdict message failure output unchanged {RUN}"
FIGURES = "problems fast_p pass_at_k geometric_mean_speedup"


def has(keys, *found):
    """Keys may be added, but never removed. They are a document's keys, or an object's attributes."""
    assert found, f"nothing to look for these in: {keys}"
    for each in found:
        missing = set(keys.split()) - set(each if isinstance(each, dict) else dir(each))
        assert not missing, f"{missing} missing from {each}"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def stored(kind):
    return [json.loads(path.read_bytes()) for path in sorted(Path("results", kind).glob("*.json"))]


def harness(*args, status=0):
    # The command that stands for `harness` may need a descriptor that this program was given.
    done = subprocess.run([*HARNESS, *args], capture_output=True, encoding="utf-8", close_fds=False)
    assert done.returncode == status, (args, done.returncode, done.stdout, done.stderr)
    return done.stdout


def document(*args, status=0):
    return json.loads(harness(*args, "--json", status=status))


heard = []


class Listener(api.Listener):
    def finished(self, run, unchanged):
        heard.append((run.submission, unchanged))

    def notify(self, message):
        heard.append(message)


# One call at a time.

keywords = {"task": "grayscale", "workspace": Path.cwd(), "device": "cpu", "listener": Listener()}
# The default limits, so that these runs can stand in for those of the commands below.
limits = {"mode": "ranked", "case": None, "seed": None, "timeout": 180.0, "build_timeout": 120.0}
slow, bad, quick = api.evaluate(
    "submissions/grayscale/slow.py",
    Path("submissions/grayscale/bad.py"),
    "submissions/grayscale/quick.py",
    **keywords | limits,
    author="someone",
    record=True,
    rerun=False,
    ray=None,
)
assert heard == [("slow", False), ("bad", False), ("quick", False)]
assert isinstance(slow, api.Run) and bad.verdict == api.Verdict.WRONG_ANSWER == "wrong_answer"
assert bad.score is None and "elements are wrong" in bad.message
assert (slow.format, slow.task, slow.author, slow.mode) == (1, "grayscale", "someone", "ranked")
assert slow.id and slow.finished.tzinfo and slow.task_version and slow.source_hash and slow.setup
assert slow.isolation and slow.libraries["torch"]
assert slow.device.kind == "cpu" and slow.device.name and slow.device.method
assert (slow.device.driver, slow.device.architecture, slow.device.peak_bytes_per_s) == (None, None, None)
assert slow.score.low_us <= slow.score.median_us <= slow.score.high_us
(case,) = slow.cases
assert case.args == {"size": 768} and case.ranked and case.time.median_us > 20_000 and case.host_us > 20_000
assert len(case.samples_us) >= 6 and not case.includes_host_time and not case.charged_all_streams
assert case.work.least_bytes and (case.work.operations, case.work.light_us) == (None, None)
assert (case.work.items, case.work.item_name) == (None, None)
assert case.audit.confirmed and case.audit.bound_us > 20_000 and case.audit.reason == ""
assert (case.conditions.sm_mhz, case.conditions.memory_mhz) == (None, None)
assert isinstance(case.conditions.disturbances, tuple)

has(RECORD, slow, bad)
has(DEVICE, slow.device)
has(FAILURE, bad.failure)
has(MISMATCH, bad.failure.mismatch)
assert (slow.failure, slow.hidden, slow.usage) == (None, None, None)
assert not (slow.output or slow.left_out or slow.weaknesses)
assert (bad.failure.stage, bad.failure.case, bad.failure.args) == ("test", 0, {"size": 6})
assert bad.failure.mismatch.wrong == bad.failure.mismatch.total == 36 and not bad.failure.stricter_limit
assert {verdict.value for verdict in api.Verdict} >= {
    *("accepted", "wrong_answer", "build_error", "runtime_error"),
    *("timeout", "rejected", "skipped", "task_error"),
}

(comparison,) = api.compare("quick", "slow", case=2, **keywords)
assert isinstance(comparison, api.Comparison) and not comparison.stored
assert (comparison.task, comparison.baseline, comparison.submission) == ("grayscale", "quick", "slow")
(ratio,) = comparison.cases
assert ratio.finding == "slower" and ratio.ratio_low <= ratio.ratio <= ratio.ratio_high
assert ratio.args == case.args and ratio.baseline_us < ratio.median_us and comparison.device

(board,) = api.boards("grayscale", workspace=".", listener=Listener())
assert isinstance(board, api.Board) and (board.task, board.stale) == ("grayscale", False)
assert (board.device, board.method) == (slow.device.name, slow.device.method)
assert (board.task_version, board.baseline) == (slow.task_version, "torch_compile")
assert [(e.rank, e.run.id, e.score, e.speedup) for e in board.entries] == [
    (1, quick.id, quick.score, None),
    (2, slow.id, slow.score, None),
]

try:
    api.compare("quick", "bad", **keywords)
except api.Failure as failure:
    print(failure.verdict, failure.message.partition(":")[0])
try:
    api.evaluate("gone.py", **keywords)
except api.UsageError as error:
    print(error)

problem = write("KernelBench/level1/1_ReLU.py", PROBLEM)
answer = write("run/level_1_problem_1_sample_0_kernel.py", ANSWER)
answered, model = api.evaluate(answer, task=problem, device="cpu", baseline="eager")
assert answered.score and model.score and answered.submission == Path(answer).stem != model.submission

# Scoring many kernels.

with api.Evaluator(workspace=".", device="cpu", ray=None, listener=Listener()) as evaluator:
    heard.clear()
    run = evaluator.evaluate(source=RAISES, task="grayscale", name="try1", author="Ada", record=False)
    print(run.verdict, run.failure.stage, run.failure.line)
    assert heard == [("try1", False)] and run.author == "Ada" and "about to divide" in run.output

    again = {"case": bad.failure.case, "seed": bad.failure.seed, "timeout": 60}
    run = evaluator.evaluate(path="submissions/grayscale/bad.py", record=False, **limits | again)
    assert run.failure.mismatch.expected == bad.failure.mismatch.expected

    right = write("candidates/right.py", RIGHT)
    candidates = [
        Path(right),
        api.Candidate(source=RIGHT, path=None, task="grayscale", name="named", author="Ada"),
        {"source": "def custom_kernel(:\n"},
    ]
    runs = evaluator.evaluate_many(
        iter(candidates), task="grayscale", record=False, **limits | {"mode": "test"}
    )
    broken, *others = sorted(runs, key=lambda run: run.submission)
    assert [(run.submission, run.verdict, run.score) for run in others] == [
        ("named", "accepted", None),
        ("right", "accepted", None),
    ]
    assert (broken.verdict, broken.failure.stage) == ("build_error", "build")
    assert broken.source_hash.startswith(broken.submission.removeprefix("candidate-"))

    (comparison,) = evaluator.compare("quick", right, task="grayscale", case=2)
    assert comparison.baseline == "quick" and "right" in comparison.submission and len(comparison.cases) == 1
    try:
        evaluator.evaluate(source=5, task="grayscale")
    except api.UsageError as error:
        print("source" in str(error))
evaluator.close()

# The files. Only the first three runs were to be recorded.

records = {record["id"]: record for record in stored("runs")}
assert records.keys() == {slow.id, bad.id, quick.id}
has(RECORD, *records.values())
has(DEVICE, records[slow.id]["device"])
has("median_us low_us high_us", records[slow.id]["score"])
has(CASE, *records[slow.id]["cases"])
has(FAILURE, records[bad.id]["failure"])
assert Path("results/runs", f"{slow.id}.json").is_file()
kept = Path("results/sources", slow.source_hash, "submission.py")
assert kept.read_text() == Path("submissions/grayscale/slow.py").read_text()

# The commands.

cpu = ("--device", "cpu")
# These take longest and leave results/ alone, so they run beside the others.
beside = ThreadPoolExecutor()
sweep = ("--task", "grayscale", "--set", "SCALE=1,2")
tuning = beside.submit(document, "tune", write("tuned.py", TUNABLE), *sweep, *cpu)
scoring = beside.submit(document, "score", "run", "--problems", "KernelBench", *cpu)

shown = document("eval", *cpu, "--timeout", "180", "--build-timeout", "120", status=1)
results = {result["submission"]: result for result in shown["results"]}
has(RESULT, *results.values())
has(RUN_CASE, *results["slow"]["cases"])
has(FAILURE, results["bad"]["failure"])
has(MISMATCH, results["bad"]["failure"]["mismatch"])
assert [result["unchanged"] for result in results.values()] == [True] * 3
assert results["slow"]["score_us"] == slow.score.median_us
assert (results["bad"]["score_us"], results["bad"]["cases"]) == (None, [])
assert harness("eval", "gone.py", *cpu, status=2) == ""

sending = ("--task", "grayscale", "--name", "mine", "--author", "Ada", "--sent", "2025-01-31 22:15 UTC")
(result,) = document("submit", right, *sending, *cpu)["results"]
has(RESULT, result)
assert (result["submission"], result["author"], result["verdict"]) == ("mine", "Ada", "accepted")
assert result["sent"].startswith("2025-01-31T22:15") and Path("submissions/grayscale/mine.py").is_file()
has("format task submission author source_hash sent at", *stored("receipts"))

harness("history", "mine@1", "--save", "saved.py")
assert Path("saved.py").read_text() == RIGHT

harness("withdraw", "mine", "--author", "Ada", "--task", "grayscale")
has("format task submission at", *stored("withdrawals"))

(shown,) = document("board", "--task", "grayscale")["boards"]
has("task device task_version method cases stale baseline mixed entries", shown)
has(f"rank speedup file {RUN}", *shown["entries"])
assert shown["cases"] == [case.args]
assert [(e["rank"], e["submission"], e["file"]) for e in shown["entries"]] == [
    (1, "quick", "current"),
    (2, "slow", "current"),
]
sheet = csv.DictReader(harness("board", "--format", "csv").removeprefix("\ufeff").splitlines())
assert {row["author"]: row["status"] for row in sheet} == {"someone": "ranked", "Ada": "withdrawn"}

has(RESULT, *document("rejudge", "--task", "grayscale", *cpu, status=1)["results"])

shown = document("task", "show", "grayscale", "--case", "0")
has("task task_version device statement shapes_of_case inputs outputs why_no_shapes cases", shown)
has("hidden_tests check tolerance ranking_by baseline best", shown)
has("place name type shape strides role", *shown["inputs"])
has("place type shape strides", *shown["outputs"])
has("number role args best_us limit_us", *shown["cases"])
has("device method submission score_us", *shown["best"])
assert shown["task_version"] == slow.task_version and shown["outputs"][0]["shape"] == [6, 6]

harness("report", "--out", "site", "--no-sources")
assert "quick" in Path("site/index.html").read_text(encoding="utf-8")

(shown,) = document("compare", "grayscale/quick@1", "slow")["comparisons"]
has("task device baseline submission stored cases", shown)
has("args baseline_us median_us ratio ratio_low ratio_high finding", *shown["cases"])
assert shown["stored"] and shown["cases"][-1]["median_us"] == case.time.median_us

shown = tuning.result()
has("task device settings trials present best why_no_best best_by_case applied", shown)
has("values verdict score_us", *shown["trials"], shown["present"], shown["best"])
assert (shown["settings"], shown["best"]["values"], shown["applied"]) == (2, {"SCALE": 1}, False)

shown = scoring.result()
has(f"precision baseline strict devices levels unjudged results {FIGURES}", shown)
has(FIGURES, shown["levels"]["1"])
(result,) = shown["results"]
has("level problem name sample verdict message failure score_us baseline_us speedup own_share", result)
has("peak_bytes baseline_peak_bytes weaknesses", result)
assert (shown["problems"], shown["unjudged"], result["verdict"]) == (1, [], "accepted")
