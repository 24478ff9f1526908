"""Whether `harness compare` sees 1% more work, and sees nothing between a kernel and its copy.

python -m benchmarks.compare    (needs a GPU and nvcc)
"""

from collections import Counter

from benchmarks.scratch import RUNGS, Report, scratch_workspace, timed

SIZE = 4096  # about 85 µs on an H100
COMPARISONS = 20
TARGET_S = 10.0

# The grid goes on for another 1%, over the first pixels again. They have left L2 by then.
MORE_WORK = {
    "quad = int64_t(blockIdx.x) * THREADS + threadIdx.x;": "quad = int64_t(block) * THREADS + threadIdx.x;",
    "int64_t quads) {\n": "int64_t quads) {\n"
    "    const unsigned own = (quads + THREADS - 1) / THREADS;\n"
    "    const unsigned block = blockIdx.x < own ? blockIdx.x : blockIdx.x - own;\n",
    "<<<blocks,": "<<<blocks + blocks * EXTRA_PERCENT / 100,",
}


def with_extra_work(percent: int) -> str:
    source = (RUNGS / "cuda_float4.py").read_text()
    for old, new in MORE_WORK.items():
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source.replace("EXTRA_PERCENT", str(percent))


def main() -> None:
    report = Report()
    findings: dict[str, Counter[str]] = {"copy": Counter(), "more": Counter()}
    with scratch_workspace([SIZE]) as scratch:
        for name, percent in (("plain", 0), ("copy", 0), ("more", 1)):
            scratch.add(name, f"{with_extra_work(percent)}# {name}\n")
        with scratch.evaluator() as evaluator:
            for other in list(findings) * COMPARISONS:  # each has new workers
                (case,) = evaluator.compare("plain", other)[0].cases
                print(f"      {other}: {case.ratio:.4f}, {case.finding}", flush=True)
                findings[other][case.finding] += 1
        seconds, _ = timed(scratch.document, "compare", "plain", "more")
    copy, more = findings.values()
    report.line(
        f"a copy: {dict(copy)}", "faster or slower at most once", copy["faster"] + copy["slower"] <= 1
    )
    report.line(f"1% more work: {dict(more)}", "slower in 19 or more", more["slower"] >= COMPARISONS - 1)
    report.line(f"one from the shell: {seconds:.1f} s", f"{TARGET_S:g} s", seconds <= TARGET_S)
    report.exit()


if __name__ == "__main__":
    main()
