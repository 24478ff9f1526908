"""The results in the files that KernelBench's analysis scripts read. Their times are means, in ms."""

import json
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness.core.files import write_whole
from harness.core.model import Run, Verdict
from harness.core.sources import content_hash, shown_path
from harness.scoring.metrics import by_level
from harness.scoring.results import Answer, Result, is_timed

UNTIMED = -1.0
RESULTS_FILE = "eval_results.json"
_FROM_ANOTHER = "came from another evaluator"
_OURS = {"evaluator": "kernel-harness"}


def write_their_files(
    folder: Path, results: Sequence[Result], notify: Callable[[str], None], is_the_runs_own: bool
) -> None:
    """One eval_results.json holds one level, so several levels each get a folder. So does one level in the
    run's own folder, where KernelBench's evaluator would take our file for its own and judge nothing."""
    levels = by_level(results)
    if is_the_runs_own and (earlier := folder / RESULTS_FILE).is_file() and _is_ours(earlier):
        _set_aside(earlier, "would stop KernelBench's evaluator from judging anything", notify)
    for level, own in levels.items():
        entries = {
            str(result.problem.number): [_entry(result, each) for each in result.answers] for result in own
        }
        place = folder / f"level_{level}" if is_the_runs_own or len(levels) > 1 else folder
        _replace(place / RESULTS_FILE, entries, notify)
        if (theirs := place / "pass_at_k_results.json").is_file():  # KernelBench would mix it with ours
            _set_aside(theirs, _FROM_ANOTHER, notify)
    baselines = {
        f"level{level}": {
            result.problem.path.name: _times(result.baseline) or {"mean": UNTIMED} for result in own
        }
        for level, own in levels.items()
    }
    _replace(folder / "baseline_time_torch.json", baselines | {"metadata": _OURS}, notify)


def _entry(result: Result, answer: Answer) -> dict[str, Any]:
    run, counts = answer.run, answer.correct and not result.unjudged
    times = _times(run) if counts else {}
    if times and result.baseline and not answer.is_faster_than(1):  # so KernelBench sees no win either
        times = max(times, _times(result.baseline), key=lambda each: each.get("mean", 0))
    said = {"verdict": answer.verdict, "message": result.unjudged or (run.message if run else "")}
    return {
        "sample_id": answer.sample,
        "compiled": run is not None and _compiled(run),
        "correctness": counts,
        "metadata": _OURS | said | ({"hardware": run.device.name} if run else {}),
        "runtime": times.get("mean", UNTIMED),
        "runtime_stats": times,
    }


def _compiled(run: Run) -> bool:
    built_for_ever = run.verdict == Verdict.TIMEOUT and run.failure and run.failure.stage == "build"
    return not (built_for_ever or run.verdict in (Verdict.BUILD_ERROR, Verdict.SKIPPED))


def _times(run: Run | None) -> dict[str, float]:
    if not (run and is_timed(run)):
        return {}
    times = [sample / 1e3 for sample in run.cases[-1].samples_us]
    spread = {"std": statistics.pstdev(times), "min": min(times), "max": max(times)}
    return {"mean": statistics.fmean(times), **spread, "num_trials": len(times)}


def _replace(path: Path, document: object, notify: Callable[[str], None]) -> None:
    if path.is_file() and not _is_ours(path):
        _set_aside(path, _FROM_ANOTHER, notify)
    path.parent.mkdir(exist_ok=True)
    write_whole(path, json.dumps(document, indent=2).encode() + b"\n")


def _is_ours(path: Path) -> bool:
    return json.dumps(_OURS).strip("{}").encode() in path.read_bytes()


def _set_aside(path: Path, why: str, notify: Callable[[str], None]) -> None:
    kept = path.rename(path.with_stem(f"{path.stem}.before-{content_hash({'': path.read_bytes()})[:8]}"))
    notify(f"{shown_path(path)} {why}, and is kept as {kept.name}")
