"""Figures derived from a run, the same in every view."""

from harness.model import CaseResult, Estimate, Run
from harness.ranking.estimates import indistinguishable
from harness.text import case_label

_PREFIXES = ((1e12, "T "), (1e9, "G "), (1e6, "M "), (1e3, "k "))


def gigabytes_per_s(case: CaseResult) -> float | None:
    return case.work.least_bytes / case.time.median_us / 1e3 if case.work.least_bytes else None


def teraflops(case: CaseResult) -> float | None:
    return case.work.operations / case.time.median_us / 1e6 if case.work.operations else None


def items_per_s(case: CaseResult) -> float | None:
    return 1e6 * case.work.items / case.time.median_us if case.work.items else None


def percent_of_light(case: CaseResult) -> float | None:
    return 100 * case.work.light_us / case.time.median_us if case.work.light_us else None


def rate(case: CaseResult) -> str:
    if (items := items_per_s(case)) is not None:
        scale, prefix = next((unit for unit in _PREFIXES if items >= unit[0]), (1.0, ""))
        return f"{items / scale:.1f} {prefix}{case.work.item_name}/s"
    if (arithmetic := teraflops(case)) is not None:
        return f"{arithmetic:.1f} TFLOP/s" if arithmetic >= 1 else f"{1e3 * arithmetic:.1f} GFLOP/s"
    traffic = gigabytes_per_s(case)
    return "" if traffic is None else f"{traffic:.{0 if traffic >= 100 else 1}f} GB/s"


def microseconds(value: float) -> str:
    """Enough digits to show a tenth of a percent."""
    return f"{value:.{2 if value < 1000 else 1}f}"


def plus_minus(time: Estimate) -> str:
    """The farther end of the interval."""
    reach = max(time.high_us - time.median_us, time.median_us - time.low_us)
    return f"±{100 * reach / time.median_us:.2f}%"


def change(before: Estimate, after: Estimate) -> str:
    """Reads on into "the previous version"."""
    faster, slower = sorted((before, after), key=lambda time: time.median_us)
    if indistinguishable(faster, slower):
        return "cannot be told from"
    percent = 100 * abs(after.median_us / before.median_us - 1)
    return f"{percent:.1f}% {'less' if after is faster else 'more'} time than"


def marks(run: Run) -> list[str]:
    found = {
        "unaudited": not run.audited,
        "unstable": run.unstable,
        "host time": any(case.includes_host_time for case in run.cases if case.ranked),
        "side streams": any(case.charged_all_streams for case in run.cases if case.ranked),
    }
    return [mark for mark, applies in found.items() if applies]


def remarks(run: Run) -> list[str]:
    """What the marks mean for this run, each with the cases that it holds for."""
    cases: dict[str, list[str]] = {}
    for case in run.cases:
        said = [f"unstable: {disturbance}" for disturbance in case.conditions.disturbances]
        # On the CPU that is the rule, and nothing the user can change.
        if case.audit and not case.audit.confirmed and run.device.kind != "cpu":
            said.append(f"unaudited: {case.audit.reason}")
        if case.includes_host_time:
            said.append("host time is in the samples: it waits for the GPU, or its Python takes over 1 ms")
        if case.charged_all_streams:
            said.append(
                "it leaves work on another stream, which is charged; join the streams to time it exactly"
            )
        for remark in said:
            cases.setdefault(remark, []).append(case_label(case.args))
    return [f"{remark} ({'; '.join(labels)})" for remark, labels in cases.items()]
