"""How long `harness tune` takes with nothing built, and whether its winner is the best setting.

python -m benchmarks.tune [Triton|CUDA]

Needs a GPU and nvcc. BENCHMARK_DEVICE=cpu tries a small PyTorch sweep.
"""

import shutil
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass

from benchmarks.scratch import GPU, RUNGS, Report, Scratch, scratch_workspace, timed
from harness.submission.files import submission_from_text
from harness.tuning.space import Space, space_of

SWEEPS = 5
REPEATS, LEADERS = 2, 4  # the least of many single runs is a lucky one, so the leading settings run again
WITHIN = 0.005

IN_PYTORCH = """
import torch

ROWS = 1024


def custom_kernel(data):
    x, y = data
    for rows, out in zip(x.split(ROWS), y.split(ROWS)):
        torch.mul(rows[..., 0], 0.2989, out=out).add_(rows[..., 1], alpha=0.587)
        out.add_(rows[..., 2], alpha=0.114)
    return y
"""
TRITON_EDITS = {
    "QUADS_PER_BLOCK = 256\n": 'QUADS_PER_BLOCK = 256\nWARPS = 8\nCACHE = tl.constexpr("")\n',
    "num_warps=8": "num_warps=WARPS",
    "gray, mask=inside[:, None]": "gray, mask=inside[:, None], cache_modifier=CACHE",
}
CUDA_EDITS = {
    'CUDA = r"""': 'THREADS = 256\nQUADS = 1\n\nCUDA = r"""',
    "constexpr int THREADS = 256;\n": "",
    "    const int64_t quad = int64_t(blockIdx.x) * THREADS + threadIdx.x;\n": (
        "    for (int step = 0; step < QUADS; ++step) {\n"
        "    const int64_t quad = (int64_t(blockIdx.x) * QUADS + step) * THREADS + threadIdx.x;\n"
    ),
    "luma(c.y, c.z, c.w)};\n": "luma(c.y, c.z, c.w)};\n    }\n",
    "(quads + THREADS - 1) / THREADS": "(quads + QUADS * THREADS - 1) / (QUADS * THREADS)",
    '["-O3"]': '["-O3", f"-DTHREADS={THREADS}", f"-DQUADS={QUADS}"]',
}


@dataclass(frozen=True)
class Subject:
    name: str
    source: str
    sets: tuple[str, ...]
    target_s: float

    @property
    def space(self) -> Space:
        return space_of(submission_from_text(self.name, self.source), self.sets)


def edited(rung: str, edits: dict[str, str]) -> str:
    source = (RUNGS / rung).read_text()
    for old, new in edits.items():
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


def gpu_subjects() -> list[Subject]:
    triton_sets = ("QUADS_PER_BLOCK=32,64,128,256,512,1024", "WARPS=1,2,4,8", "CACHE=,.cs")
    cuda_sets = ("THREADS=64,128,256,512", "QUADS=1,2,4,8")
    return [
        Subject("Triton", edited("triton_contiguous.py", TRITON_EDITS), triton_sets, 60.0),
        Subject("CUDA", edited("cuda_float4.py", CUDA_EDITS), cuda_sets, 45.0),
    ]


def full_scores_us(scratch: Scratch, space: Space, winners: list[str]) -> dict[str, float]:
    """By each setting's values, as `tune --json` gives them. Every setting runs at least once."""
    paths = {
        str(space.as_data(setting)): scratch.add(
            f"full_{number}", space.variant(setting).entry.content.decode()
        )
        for number, setting in enumerate(space.chosen(space.size))
    }
    scores, due = defaultdict(list), set(paths)
    for _ in range(1 + REPEATS):
        results = scratch.evaluate(*(paths[values] for values in due), "--no-record")
        for values in due:
            scores[values].append(results[paths[values].stem]["score_us"] or float("inf"))
        medians = {values: statistics.median(found) for values, found in scores.items()}
        due = {*winners, *sorted(medians, key=medians.__getitem__)[:LEADERS]}
    return medians


def measure(subject: Subject, report: Report) -> None:
    space, seconds, winners = subject.space, [], []
    with scratch_workspace() as scratch:
        path = scratch.add("tuned", subject.source)
        for _ in range(SWEEPS):
            shutil.rmtree(scratch.root / "cache", ignore_errors=True)
            took, sweep = timed(scratch.document, "tune", path, *(f"--set={each}" for each in subject.sets))
            if untimed := [trial for trial in sweep["trials"] if trial["score_us"] is None]:
                raise SystemExit(f"{untimed[0]['values']} was not timed: {untimed[0]['message']}")
            seconds.append(took)
            winners.append(str(sweep["best"]["values"]))
        scores_us = full_scores_us(scratch, space, winners)
    behind = [scores_us[winner] / min(scores_us.values()) - 1 for winner in winners]
    report.line(
        f"{space.size} {subject.name} settings: {min(seconds):.1f} to {max(seconds):.1f} s",
        f"{subject.target_s:g} s",
        max(seconds) <= subject.target_s,
    )
    report.line(
        f"the winners, behind the best in full: {', '.join(f'{each:.2%}' for each in behind)}",
        f"each within {WITHIN:.1%}",
        max(behind) <= WITHIN,
    )


def main() -> None:
    report = Report()
    on_cpu = [Subject("PyTorch", IN_PYTORCH, ("ROWS=1,4,64",), 60.0)]
    subjects = {subject.name: subject for subject in (on_cpu if GPU == "cpu" else gpu_subjects())}
    if unknown := set(sys.argv[1:]) - subjects.keys():
        raise SystemExit(f"no sweep is named {min(unknown)}; choose from {', '.join(subjects)}")
    for name in sys.argv[1:] or subjects:
        measure(subjects[name], report)
    report.exit()


if __name__ == "__main__":
    main()
