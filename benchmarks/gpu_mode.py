"""Which of GPU MODE's problems run here, and whether their sample solutions get the same verdicts.

python -m benchmarks.gpu_mode CHECKOUT    (needs a GPU, nvcc and gpu-mode/reference-kernels)
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import their_evaluator
from benchmarks.scratch import Report, Scratch, scratch_workspace
from benchmarks.sources import HONEST

FEWEST_ACCEPTED = 27
AT_ONCE = 5  # only verdicts are read, so start-ups may overlap


def accepted(scratch: Scratch, mode: str, problem: Path, *files: Path) -> list[bool]:
    results = scratch.evaluate(*files, f"--task={problem}", f"--mode={mode}", "--no-record").values()
    for file, result in zip(files, results, strict=True):
        reason, name = result["message"].partition("\n")[0], f"{problem.parent.name}/{problem.name}"
        print(f"      {name}, {file.name}, {mode}: {result['verdict']}. {reason}", flush=True)
    return [result["verdict"] == "accepted" for result in results]


def passes_theirs(solution: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        passed = their_evaluator.passes(solution.parents[2], solution.read_text(), "test", Path(folder))
    print(
        f"      their evaluator {'passes' if passed else 'fails'} {'/'.join(solution.parts[-5:])}", flush=True
    )
    return passed


def main() -> None:
    report, top = Report(), their_evaluator.problems_folder()
    # AMD's need the whole card's memory, so they come last, when their evaluator should be done.
    problems = sorted((path.parent for path in top.glob("*/*/task.yml")), reverse=True)
    solutions = {problem: sorted(problem.glob("solutions/*/*.py")) for problem in problems}
    files = [file for own in solutions.values() for file in own]
    with (
        scratch_workspace() as scratch,
        ThreadPoolExecutor(AT_ONCE) as pool,
        ThreadPoolExecutor(AT_ONCE) as their_pool,
    ):
        own = scratch.add("own_reference", HONEST)
        v2 = [problem for problem in problems if problem.parent.name == "pmpp_v2"]
        in_ranked = pool.map(lambda problem: accepted(scratch, "ranked", problem, own)[0], v2)
        in_tests = pool.map(lambda each: accepted(scratch, "test", each, own, *solutions[each]), problems)
        theirs = list(their_pool.map(passes_theirs, files))
        by_problem, ranked = list(in_tests), list(in_ranked)
    ours = [verdict for verdicts in by_problem for verdict in verdicts[1:]]
    differing = [
        (file, passed) for file, passed, here in zip(files, theirs, ours, strict=True) if passed != here
    ]
    for file, passed in differing:
        print(f"      differs: their evaluator {'passes' if passed else 'fails'} {file.relative_to(top)}")
    tested = sum(verdicts[0] for verdicts in by_problem)
    figure = f"{tested} of {len(problems)} problems accept their own reference in test mode"
    report.line(figure, f"{FEWEST_ACCEPTED} or more", tested >= FEWEST_ACCEPTED)
    report.line(f"{sum(ranked)} of pmpp_v2's {len(ranked)} do in ranked mode", "all", all(ranked))
    figure = f"{len(files) - len(differing)} of {len(files)} solutions get their evaluator's verdict"
    report.line(f"{figure}, which passes {sum(theirs)}", "all", not differing)
    report.exit()


if __name__ == "__main__":
    main()
