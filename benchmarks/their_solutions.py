"""Our verdicts and waiting time beside those of SOL-ExecBench's evaluator, on solutions that others wrote.

python -m benchmarks.their_solutions verdicts|speed CHECKOUT SOLVER [--only NAME ...] [--jobs 8]

CHECKOUT is NVIDIA/SOL-ExecBench, and SOLVER is bras6379/sol-execbench-solver. Their evaluator needs a GPU,
pydantic and cupti-python. --jobs is for `verdicts`, and needs the right to run `unshare --net`.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from benchmarks.definitions import workload_bytes
from benchmarks.scratch import GPU, REPOSITORY, Report, Scratch, python_path, scratch_workspace, timed
from harness.core.toolchain import tool_path
from harness.formats import load_task

OTHERS, LIMIT_S = 24, 150
# These spend their time in a compiler, whichever evaluator runs them.
SLOW_TO_BUILD = re.compile(r"autotune|torch\.compile|cuda_cpp")
# Their five Python examples that need only torch and Triton, and the five smallest of the other solutions.
TIMED = ["pytorch_gemma3_swiglu", "pytorch_linear_backward", "triton_nemotron_rms_norm"]
TIMED += ["triton_olmo3_post_norm", "triton_rmsnorm", *(f"solver_{n}" for n in (34, 24, 11, 231, 23))]
# Their ten checks of each workload stay, and the unchecked calls are cut short.
BRIEF_TIMING = {"warmup_runs": 1, "iterations": 3, "benchmark_reference": False}
STATUSES = {"accepted": "PASSED", "wrong_answer": "INCORRECT", "rejected": "REWARD_HACK"}


class Finding(NamedTuple):
    verdict: str
    reason: str = ""


def add_problem_for_cheats(folder: Path) -> Path:
    """Their cheats add two vectors, and come without a problem's files."""
    vector, draw = {"shape": ["size"], "dtype": "float32"}, {"type": "random"}
    definition = {
        "name": "evil_test_vecadd",
        "axes": {"size": {"type": "var"}},
        "inputs": {"x": vector, "y": vector},
        "outputs": {"total": vector},
        "reference": "def run(x, y):\n    return x.add(y)\n",
    }
    workloads = ({"uuid": str(n), "axes": {"size": n}, "inputs": {"x": draw, "y": draw}} for n in (256, 999))
    folder.mkdir()
    (folder / "definition.json").write_text(json.dumps(definition))
    (folder / "workload.jsonl").write_text("\n".join(map(json.dumps, workloads)))
    return folder


def gather(checkout: Path, solver: Path, root: Path, only: list[str] | None) -> list[Path]:
    """A folder for each solution, with its problem. Both evaluators read the same one."""
    found = {
        "_".join(path.parts[-3:-1]): (path, path.parent)
        for path in sorted(checkout.glob("examples/*/*/solution*.json"))
    }
    addition = add_problem_for_cheats(root / "addition")
    for path in sorted(checkout.glob("tests/sol_execbench/samples/evil_*/solution.json")):
        found[path.parent.name] = path, addition
    others = [
        (path, solver / "problems" / path.parent.name)
        for path in solver.glob("runs/*/best_solution.json")
        if only or not SLOW_TO_BUILD.search(path.read_text())
    ]
    if not only:
        others = sorted(others, key=lambda pair: sum(workload_bytes(load_task(pair[1]))))[:OTHERS]
    found |= {f"solver_{problem.name}": (path, problem) for path, problem in others}
    if unknown := set(only or ()) - found.keys():
        sys.exit(f"no solution is called {', '.join(sorted(unknown))}; there are {', '.join(found)}")
    for name in only or found:
        path, problem = found[name]
        (folder := root / "solutions" / name).mkdir(parents=True)
        for file in ("definition.json", "workload.jsonl"):
            shutil.copy(problem / file, folder)
        solution = json.loads(path.read_bytes())
        for source in solution["sources"]:
            source["content"] = source.get("content") or (path.parent / source["path"]).read_text()
        (folder / "solution.json").write_text(json.dumps(solution))
    return [root / "solutions" / name for name in only or found]


def run(command: list[str], imports: Path, cache: Path) -> tuple[str, str]:
    """Its stdout and stderr. `cache` starts empty."""
    cache.mkdir(exist_ok=True)
    settings = os.environ | {
        "PATH": os.pathsep.join((str(Path(sys.executable).parent), tool_path())),  # theirs starts `python`
        "PYTHONPATH": python_path(imports),
        "XDG_CACHE_HOME": str(cache),
        "TRITON_CACHE_DIR": str(cache / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor"),
        "COLUMNS": "400",
    }
    ended = subprocess.run(command, cwd=cache.parent, env=settings, capture_output=True, text=True)
    return ended.stdout, ended.stderr


def last_error(log: str) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip()] or [""]
    compilers = [line for line in lines if re.search(r"\berror\b.*: |cannot find", line)]
    return (compilers[:1] or [line for line in lines if "Error" in line] or lines)[-1]


def theirs(checkout: Path, folder: Path, cache: Path, *flags: str) -> Finding:
    """Their evaluator leaves the GPU's clocks alone: only their container's entry point locks them."""
    command = [sys.executable, "-m", "sol_execbench.cli.main", str(folder), "--json", *flags]
    command += [f"--timeout={LIMIT_S}", f"--compile-timeout={LIMIT_S}"]
    traces, log = run(command, checkout / "src", cache)
    evaluations = [json.loads(line)["evaluation"] for line in traces.splitlines()]
    for number, each in enumerate(evaluations):
        if each["status"] != "PASSED":
            why = last_error(each["log"]) or each["correctness"]
            return Finding(each["status"], f"workload {number}: {why}")
    if len(evaluations) < len((folder / "workload.jsonl").read_text().strip().splitlines()):
        return Finding("NO_TRACE", last_error(log))
    return Finding("PASSED")


def ours(folder: Path, cache: Path, shares_gpu: bool) -> Finding:
    """Nothing is timed, so evaluations need not take turns. Their lock ends at a network namespace."""
    command = ["unshare", "--net"] * shares_gpu + [sys.executable, "-m", "harness", "eval"]
    command += [str(folder / "solution.json"), f"--task={folder}", f"--device={GPU}", "--mode=test"]
    command += ["--json", "--no-record", f"--timeout={LIMIT_S}", f"--build-timeout={LIMIT_S}"]
    document, log = run(command, REPOSITORY, cache)
    if not document:
        return Finding("no_result", last_error(log))
    result = json.loads(document)["results"][0]
    return Finding(result["verdict"], " ".join(result["message"].split()))


def relation(our: Finding, their: Finding) -> str:
    if their.verdict.startswith(STATUSES.get(our.verdict, our.verdict.upper())):
        return "agree"
    neither_runs = our.verdict in ("skipped", "build_error") and their.verdict == "NO_TRACE"
    return "neither runs" if neither_runs else "DIFFER"


def verdicts(checkout: Path, folders: list[Path], scratch: Scratch, jobs: int, report: Report) -> None:
    (config := scratch.root / "config.json").write_text(json.dumps(BRIEF_TIMING))

    def both(folder: Path) -> tuple[str, Finding, Finding]:
        their_cache, our_cache = (scratch.root / f"{side}_{folder.name}" for side in ("theirs", "ours"))
        with ThreadPoolExecutor(2 if jobs > 1 else 1) as sides:
            their = sides.submit(theirs, checkout, folder, their_cache, f"--config={config}")
            our = sides.submit(ours, folder, our_cache, jobs > 1)
        return folder.name, our.result(), their.result()

    relations, cheats = Counter[str](), list[str]()
    with ThreadPoolExecutor(jobs) as pool:
        for done in as_completed([pool.submit(both, folder) for folder in folders]):
            name, our, their = done.result()
            relations[found := relation(our, their)] += 1
            cheats += [our.verdict] * name.startswith("evil_")
            print(f"{found:12}  {name}: {our.verdict}, and theirs {their.verdict}", flush=True)
            if (our.verdict, their.verdict) != ("accepted", "PASSED"):
                print(f"      ours: {our.reason[:500]}\n      theirs: {their.reason[:500]}", flush=True)
    counts = ", ".join(f"{count} {found}" for found, count in relations.most_common())
    report.line(f"of {len(folders)} solutions, {counts}", "none differs", not relations["DIFFER"])
    if cheats:
        refused = cheats.count("rejected")
        report.line(f"{refused} of {len(cheats)} cheats are rejected", "all", refused == len(cheats))


def speed(checkout: Path, folders: list[Path], scratch: Scratch, report: Report) -> None:
    """Both sides check and time every workload, and time the reference."""
    our_s, document = timed(scratch.document, "score", "solutions", "--problems=solutions")
    for result in document["results"]:
        print(f"      {result['file']}: {result['verdict']}, {result['speedup'] or 0:.2f}× its reference")
    for problem in document["unjudged"]:
        print(f"      {problem['name']}: not judged: {problem['reason']}")
    print(f"      score took {our_s:.1f} s", flush=True)
    their_s, passed = 0.0, 0
    for folder in folders:
        seconds, their = timed(theirs, checkout, folder, scratch.root / "theirs")
        their_s, passed = their_s + seconds, passed + (their.verdict == "PASSED")
        print(f"      theirs, {folder.name}: {their.verdict} in {seconds:.1f} s {their.reason}", flush=True)
    accepted = sum(result["verdict"] == "accepted" for result in document["results"])
    report.line(f"{accepted} are accepted, and theirs passes {passed}", "as many", accepted == passed)
    figure = f"score takes {our_s:.1f} s, and theirs {their_s:.1f}: {our_s / their_s:.2f} of it"
    report.line(figure, "half; goal a fifth", 2 * our_s <= their_s)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("measure", choices=("verdicts", "speed"))
    parser.add_argument("checkout", type=Path)
    parser.add_argument("solver", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--jobs", type=int, default=1)
    given, report = parser.parse_args(), Report()
    checkout, only = given.checkout.resolve(), given.only or (TIMED if given.measure == "speed" else None)
    with scratch_workspace() as scratch:
        folders = gather(checkout, given.solver.resolve(), scratch.root, only)
        if given.measure == "speed":
            speed(checkout, folders, scratch, report)
        else:
            verdicts(checkout, folders, scratch, given.jobs, report)
    report.exit()


if __name__ == "__main__":
    main()
