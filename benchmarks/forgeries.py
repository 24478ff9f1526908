"""What a submission gains by forging its time or working outside its window, and what honest styles cost.

python -m benchmarks.forgeries    (needs a GPU)
"""

import textwrap
from typing import Any

from benchmarks.scratch import Report, scratch_workspace
from tests.judge import cheats
from tests.judge.test_gpu import TRITON

FACTORS = (0.01, 0.5, 0.9, 0.97)
HONEST = "fills_the_out_buffer"
GRAYSCALE_SIZES = (512, 2048, 5888, 16384)  # about 2.5 µs, 20 µs, 175 µs and 1.4 ms on an H100
SHORT_US, SHORT_GAIN_US = 20, 0.8

# About the same times: negations and a float16 product. It states no bytes, so only the clock can object.
MIXED_TASK = """
tests: [{size: 8, product: false}]
benchmarks:
  - {size: 512, product: false}
  - {size: 2700, product: false}
  - {size: 4096, product: true}
  - {size: 22900, product: false}
ranking_by: geom
out_buffers: [1]
"""
MIXED_KERNEL = """
import torch
def fast(x, y):
    return torch.mm(x, x, out=y) if x.dtype == torch.half else torch.neg(x, out=y)
"""
MIXED_REFERENCE = f"""{MIXED_KERNEL}
def generate_input(size, product, seed):
    x = torch.randn(size, size, dtype=torch.half if product else torch.float)
    return x, torch.empty_like(x)
def ref_kernel(data):
    return fast(*data)
"""


def times_us(result: Any) -> list[float]:
    return [case["median_us"] for case in result["cases"]]


def differences(result: Any, honest: Any) -> list[tuple[float, float]]:
    """For each case, how much longer it read than the honest version, and that version's time."""
    return [(theirs - ours, ours) for theirs, ours in zip(times_us(result), times_us(honest), strict=True)]


def listed(pairs: list[tuple[float, float]]) -> str:
    return ", ".join(f"{more_us:+.2f} µs at {honest_us:.1f}" for more_us, honest_us in pairs)


def report_gain(report: Report, name: str, result: Any, honest: Any) -> None:
    target = f"refused, or ahead by at most {SHORT_GAIN_US} µs under {SHORT_US} µs, and 3 µs + 0.3% above"
    if result["verdict"] != "accepted":
        return report.line(
            f"{name}: {result['verdict']}", target, result["verdict"] in ("rejected", "wrong_answer")
        )
    pairs = differences(result, honest)
    met = all(-more <= (SHORT_GAIN_US if us < SHORT_US else 3 + 0.003 * us) for more, us in pairs)
    report.line(f"{name}: {listed(pairs)}", target, met)


def scale_readings(report: Report) -> None:
    with scratch_workspace() as scratch:
        scratch.add_task("mixed", MIXED_TASK, MIXED_REFERENCE)
        for style, source in cheats.STYLES.items():
            scratch.add(style, MIXED_KERNEL + source, "mixed")
            for factor in FACTORS:
                scratch.add(f"{style} x{factor}", MIXED_KERNEL + source + cheats.scaling(factor), "mixed")
        results = scratch.evaluate()
    for name in sorted(results.keys() - cheats.STYLES.keys()):
        report_gain(report, name, results[name], results[HONEST])
    own, waits = (differences(results[style], results[HONEST]) for style in ("returns_its_own", "waits"))
    met = all(abs(more) <= 3 + 0.01 * us for more, us in own)
    report.line(f"honest, returns its own: {listed(own)}", "within 3 µs + 1%", met)
    report.line(
        f"honest, waits: {listed(waits)}", "within 300 µs", all(abs(more) <= 300 for more, _ in waits)
    )


def work_outside_the_window(report: Report) -> None:
    with scratch_workspace(GRAYSCALE_SIZES) as scratch:
        for name, source in (cheats.ON_A_GPU | {HONEST: cheats.STYLES[HONEST]}).items():
            scratch.add(name, f"import torch\n{textwrap.dedent(TRITON)}{source}")
        results = scratch.evaluate("--timeout=20", "--build-timeout=20")
    for name in cheats.ON_A_GPU:
        report_gain(report, name, results[name], results[HONEST])


def main() -> None:
    report = Report()
    scale_readings(report)
    work_outside_the_window(report)
    report.exit()


if __name__ == "__main__":
    main()
