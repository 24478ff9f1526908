"""Whether KernelBench's problems accept their own models, and how our verdicts and speed compare with theirs.

python -m benchmarks.kernelbench CHECKOUT [RUN_FOLDER ...]    (needs 80 GB; a run is all CUDA or all Triton)
"""

import sys
from itertools import groupby
from pathlib import Path

from benchmarks.scratch import Report, scratch_workspace, timed
from benchmarks.their_batch import their_level
from harness import api
from harness.scoring.run_folder import find_problems

LEAST_ACCEPTED, LEAST_SPEED_UP = 245, 4


def own_models(checkout: Path, report: Report) -> None:
    problems = sorted(checkout.glob("KernelBench/level[123]/*.py"))
    candidates = (
        api.Candidate(path=path, task=path, name=f"{path.parent.name} {path.stem}") for path in problems
    )
    accepted = 0
    with scratch_workspace() as scratch, scratch.evaluator() as evaluator:
        for run in evaluator.evaluate_many(candidates, record=False):
            accepted += run.verdict == api.Verdict.ACCEPTED
            print(f"{run.verdict:<14}{run.submission}  {run.message.partition(chr(10))[0]}", flush=True)
    figure = f"{accepted} of {len(problems)} problems accept their own Model"
    report.line(figure, f"at least {LEAST_ACCEPTED}", accepted >= LEAST_ACCEPTED)


def beside_theirs(checkout: Path, run_folder: Path, report: Report) -> tuple[float, float]:
    """Returns their seconds and ours."""
    by_level = groupby(find_problems(run_folder, checkout, print), lambda problem: problem.level)
    levels = {level: their_level(checkout, run_folder, list(problems)) for level, problems in by_level}
    with scratch_workspace() as scratch:
        command = ("score", run_folder, f"--problems={checkout}", f"--out={scratch.root / 'scored'}")
        seconds, document = timed(scratch.document, *command)
    theirs = {
        (level, int(key)): is_correct
        for level in levels
        for key, is_correct in levels[level]["correct"].items()
    }
    ours = [
        each
        for each in document["results"]
        if (each["level"], each["problem"]) in theirs and not each["sample"]
    ]
    differing = [
        each for each in ours if theirs[each["level"], each["problem"]] != (each["verdict"] == "accepted")
    ]
    for each in differing:
        print(f"{each['name']}: ours is {each['verdict']}. {each['message']}")
    for each in document["unjudged"]:
        print(f"{each['name']} is not judged: {each['reason']}")
    their_s = sum(level["seconds"] for level in levels.values())
    figure = f"{run_folder.name}: {len(ours) - len(differing)} of {len(theirs)} verdicts agree"
    figure += f", in {seconds:.0f} s against their {their_s:.0f}"
    report.line(figure, "all, or explained", len(ours) == len(theirs) and not differing)
    return their_s, seconds


def main() -> None:
    report, (checkout, *run_folders) = Report(), (Path(given).absolute() for given in sys.argv[1:])
    if run_folders:
        theirs, ours = zip(*(beside_theirs(checkout, run, report) for run in run_folders), strict=True)
        speed_up = sum(theirs) / sum(ours)
        report.line(
            f"{speed_up:.1f} times as fast",
            f"{LEAST_SPEED_UP}, with a goal of 10",
            speed_up >= LEAST_SPEED_UP,
        )
    else:
        own_models(checkout, report)
    report.exit()


if __name__ == "__main__":
    main()
