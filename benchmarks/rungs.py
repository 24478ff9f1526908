"""How long all the shipped rungs take from a cold cache, and whether Ray reads the same times.

python -m benchmarks.rungs    (needs a GPU, nvcc and the ray extra)
"""

from benchmarks.scratch import Report, Scratch, scratch_workspace, timed
from harness import api

COLD_TARGET_S = 110.0


def evaluate_cold(scratch: Scratch, report: Report) -> None:
    scratch.add_shipped()
    seconds, document = timed(scratch.document, "eval")
    results = document["results"]
    ranked = sum(result["score_us"] is not None for result in results)
    report.line(f"{ranked} of {len(results)} rungs are ranked", "all", ranked == len(results))
    marked = [
        f"{board.task}/{entry.run.submission} ({', '.join(entry.marks)})"
        for board in api.boards(workspace=scratch.root)
        for entry in board.entries
        if entry.marks
    ]
    report.line(f"marked: {'; '.join(marked) or 'none'}", "none", not marked)
    report.line(f"from a cold cache: {seconds:.0f} s", f"{COLD_TARGET_S:g} s", seconds <= COLD_TARGET_S)


def evaluate_through_ray(scratch: Scratch, report: Report) -> None:
    here = {each["submission"]: each["score"] for each in scratch.records() if each["task"] == "grayscale"}
    for name, result in scratch.evaluate("--task=grayscale", "--ray=local", "--rerun", device="cuda").items():
        change = (result["score_us"] or 0) / here[name]["median_us"] - 1
        report.line(f"{name} through Ray: {change:+.2%}", "within 1%", abs(change) <= 0.01)


def main() -> None:
    report = Report()
    with scratch_workspace() as scratch:
        evaluate_cold(scratch, report)
        evaluate_through_ray(scratch, report)
    report.exit()


if __name__ == "__main__":
    main()
