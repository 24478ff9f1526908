"""Whether `harness compare` sees a little more work, and sees nothing between a kernel and its copy.

python -m benchmarks.compare [short|long]    (needs a GPU, and nvcc for the long one)
"""

import runpy
import sys
from collections import Counter
from functools import partial

from benchmarks.cold_trace import cold_trace_us
from benchmarks.scratch import RUNGS, Report, Scratch, scratch_workspace, timed
from benchmarks.timing import REFERENCE, new_call, task_file

SIZE = 4096  # about 85 µs on an H100
COMPARISONS = 20
TARGET_S = 10.0
SHORT_US, SHORT_PERCENT = 3.0, 3
SHORT_CASE = {"kind": "elementwise", "n": 2**16}

# It idles between its load and its store, so that its time can be set to the nanosecond.
IDLES = '''
import triton, triton.language as tl

@triton.jit(do_not_specialize=["cycles"])
def add_one(x, y, cycles):
    at = tl.program_id(0) * 512 + tl.arange(0, 512)
    ptx: tl.constexpr = """{
        .reg .b32 began, now; .reg .pred waits;
        setp.eq.f32 waits, $1, $1; @waits mov.u32 began, %clock;
        IDLE: mov.u32 now, %clock; sub.u32 now, now, began; setp.lt.u32 waits, now, $2; @waits bra IDLE;
        add.f32 $0, $1, 0f3F800000;
    }"""
    sums = tl.inline_asm_elementwise(ptx, "=f,f,r", [tl.load(x + at), cycles], tl.float32, False, 1)
    tl.store(y + at, sums)

def custom_kernel(data):
    add_one[(len(data[1]) // 512,)](data[1], data[3], CYCLES, num_warps=16)
    return data[3]
'''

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


def compare_many(scratch: Scratch, report: Report, what: str) -> None:
    findings: dict[str, Counter[str]] = {"copy": Counter(), "more": Counter()}
    with scratch.evaluator() as evaluator:
        for other in list(findings) * COMPARISONS:  # each has new workers
            (case,) = evaluator.compare("plain", other)[0].cases
            print(f"      {other}: {case.ratio:.4f} at {case.baseline_us:.2f} µs, {case.finding}", flush=True)
            findings[other][case.finding] += 1
    copy, more = findings.values()
    report.line(
        f"a copy: {dict(copy)}", "faster or slower at most once", copy["faster"] + copy["slower"] <= 1
    )
    report.line(f"{what}: {dict(more)}", "slower in 19 or more", more["slower"] >= COMPARISONS - 1)


def short_kernels(report: Report) -> None:
    with scratch_workspace() as scratch:
        scratch.add_task("kinds", task_file([SHORT_CASE]), REFERENCE)
        generate_input = runpy.run_path(str(scratch.root / "tasks/kinds/reference.py"))["generate_input"]

        def traced_us(name: str, cycles: float) -> float:
            path = scratch.add(name, f"{IDLES}CYCLES = {round(cycles)}  # {name}\n", "kinds")
            kernel = runpy.run_path(str(path))["custom_kernel"]
            return cold_trace_us(partial(new_call, generate_input, kernel, **SHORT_CASE))

        first_us, second_us = traced_us("plain", 2000), traced_us("plain", 22_000)
        cycles_per_us = 20_000 / (second_us - first_us)
        cycles = 2000 + (SHORT_US - first_us) * cycles_per_us
        more_cycles = cycles + SHORT_PERCENT / 100 * SHORT_US * cycles_per_us
        for name, count in (("plain", cycles), ("copy", cycles), ("more", more_cycles)):
            print(f"      {name}: {count:.0f} idle cycles, {traced_us(name, count):.3f} µs in a cold trace")
        compare_many(scratch, report, f"{SHORT_PERCENT}% more at {SHORT_US:g} µs")


def long_kernels(report: Report) -> None:
    with scratch_workspace([SIZE]) as scratch:
        for name, percent in (("plain", 0), ("copy", 0), ("more", 1)):
            scratch.add(name, f"{with_extra_work(percent)}# {name}\n")
        compare_many(scratch, report, "1% more work")
        seconds, _ = timed(scratch.document, "compare", "plain", "more")
    report.line(f"one from the shell: {seconds:.1f} s", f"{TARGET_S:g} s", seconds <= TARGET_S)


def main() -> None:
    report = Report()
    for name, part in (("short", short_kernels), ("long", long_kernels)):
        if sys.argv[1:] in ([], [name]):
            part(report)
    report.exit()


if __name__ == "__main__":
    main()
