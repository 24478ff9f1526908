"""Uses all that docs/api.md named at commit 7a55dd4. It must never need an edit."""

from pathlib import Path

from harness import api

heard = []


class Listener(api.Listener):
    def finished(self, run, unchanged):
        heard.append((run.submission, unchanged))

    def notify(self, message):
        heard.append(message)


keywords = {"task": "grayscale", "workspace": Path.cwd(), "device": "cpu", "listener": Listener()}
limits = {"mode": "ranked", "case": None, "seed": None, "timeout": 60, "build_timeout": 60.0}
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
