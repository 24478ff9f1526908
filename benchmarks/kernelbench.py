"""Whether KernelBench's problems accept their own models, and where our verdicts on a run differ from theirs.

python -m benchmarks.kernelbench CHECKOUT [RUN_FOLDER]    (needs a GPU; the run holds their eval_results.json)
"""

import json
import sys
from pathlib import Path

from benchmarks.scratch import Report, scratch_workspace, timed
from harness import api

LEAST_ACCEPTED = 245


def own_models(checkout: Path, report: Report) -> None:
    problems = sorted(checkout.glob("KernelBench/level[123]/*.py"))
    candidates = (
        api.Candidate(path=path, task=path, name=f"{path.parent.name} {path.stem}") for path in problems
    )
    accepted = 0
    with scratch_workspace() as scratch, scratch.evaluator() as evaluator:
        for run in evaluator.evaluate_many(candidates, record=False):
            accepted += run.score is not None
            print(f"{run.verdict:<14}{run.submission}  {run.message.partition(chr(10))[0]}", flush=True)
    figure = f"{accepted} of {len(problems)} problems accept their own Model"
    report.line(figure, f"at least {LEAST_ACCEPTED}", accepted >= LEAST_ACCEPTED)


def agreement(checkout: Path, run_folder: Path, report: Report) -> None:
    theirs = {
        (int(problem), entry["sample_id"]): entry["correctness"]
        for problem, entries in json.loads((run_folder / "eval_results.json").read_bytes()).items()
        for entry in entries
    }
    with scratch_workspace() as scratch:
        command = ("score", run_folder, f"--problems={checkout}", f"--out={scratch.root / 'scored'}")
        seconds, document = timed(scratch.document, *command)
    ours = [result for result in document["results"] if (result["problem"], result["sample"]) in theirs]
    differing = [
        each for each in ours if theirs[each["problem"], each["sample"]] != (each["verdict"] == "accepted")
    ]
    for each in differing:
        print(f"{each['name']}, sample {each['sample']}: ours is {each['verdict']}. {each['message']}")
    for each in document["unjudged"]:
        print(f"{each['name']} is not judged: {each['reason']}")
    figure = (
        f"{len(ours) - len(differing)} of {len(theirs)} verdicts agree, in {seconds:.0f} s from a cold cache"
    )
    report.line(figure, "all, or explained", len(ours) == len(theirs) and not differing)


def main() -> None:
    report, (checkout, *run_folders) = Report(), (Path(given).absolute() for given in sys.argv[1:])
    if run_folders:
        agreement(checkout, run_folders[0], report)
    else:
        own_models(checkout, report)
    report.exit()


if __name__ == "__main__":
    main()
