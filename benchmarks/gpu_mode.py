"""Which of GPU MODE's problems run here, and whether their sample solutions get the same verdicts.

python -m benchmarks.gpu_mode CHECKOUT    (needs a GPU, nvcc and gpu-mode/reference-kernels)
"""

import tempfile
from pathlib import Path

from benchmarks import their_evaluator
from benchmarks.scratch import Report, Scratch, scratch_workspace
from benchmarks.sources import HONEST

FEWEST_ACCEPTED = 27


def accepts(scratch: Scratch, problem: Path, file: Path, mode: str) -> bool:
    (result,) = scratch.evaluate(file, f"--task={problem}", f"--mode={mode}", "--no-record").values()
    reason = result["message"].partition("\n")[0]
    print(f"      {problem.parent.name}/{problem.name}, {file.name}, {mode}: {result['verdict']}. {reason}")
    return bool(result["verdict"] == "accepted")


def agrees(scratch: Scratch, solution: Path) -> bool:
    problem = solution.parents[2]
    with tempfile.TemporaryDirectory() as folder:
        theirs = their_evaluator.passes(problem, solution.read_text(), "test", Path(folder))
    if (ours := accepts(scratch, problem, solution, "test")) != theirs:
        print(f"      differs: their evaluator {'passes' if theirs else 'fails'} {solution}")
    return ours == theirs


def main() -> None:
    report, top = Report(), their_evaluator.problems_folder()
    problems = sorted(path.parent for path in top.glob("*/*/task.yml"))
    with scratch_workspace() as scratch:
        own = scratch.add("own_reference", HONEST)
        tested = sum(accepts(scratch, problem, own, "test") for problem in problems)
        ranked = [accepts(scratch, each, own, "ranked") for each in problems if each.parent.name == "pmpp_v2"]
        alike = [agrees(scratch, solution) for solution in sorted(top.glob("*/*/solutions/*/*.py"))]
    figure = f"{tested} of {len(problems)} problems accept their own reference in test mode"
    report.line(figure, f"{FEWEST_ACCEPTED} or more", tested >= FEWEST_ACCEPTED)
    report.line(f"{sum(ranked)} of pmpp_v2's {len(ranked)} do in ranked mode", "all", all(ranked))
    report.line(f"{sum(alike)} of {len(alike)} solutions get their evaluator's verdict", "all", all(alike))
    report.exit()


if __name__ == "__main__":
    main()
