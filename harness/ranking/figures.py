"""Figures derived from a run, the same in every view."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from harness.core.model import OLDER_METHODS, CaseResult, Estimate, Run, Timing
from harness.core.peaks import at_peak
from harness.core.text import case_label
from harness.ranking.ratios import indistinguishable
from harness.task.task import Task

TIME_IN_DOUBT = "time in doubt"
OVER_PEAK = (
    "The peak is for the task's own arithmetic and least bytes. A kernel can pass it by doing the work in "
    "cheaper arithmetic, such as int8 on tensor cores, in fewer operations, or partly in the cache."
)
MOST_CASES_NAMED = 4  # after a remark that holds for them all
_PREFIXES = ((1e12, "T "), (1e9, "G "), (1e6, "M "), (1e3, "k "))
_WAITED = (
    "Your kernel waited for the GPU, or made more launches than can be queued, so its device time cannot be "
    "measured and its whole call is charged. Remove .item(), .cpu(), synchronize() and any test of a "
    "tensor's value"
)
_OTHER_STREAMS = (
    "The GPU stayed busy after your kernel's own timer stopped, and that counts toward your time. "
    "If you use other streams, make the current one wait for them"
)


def gigabytes_per_s(case: CaseResult) -> float | None:
    return case.work.least_bytes / case.time.median_us / 1e3 if case.work.least_bytes else None


def teraflops(case: CaseResult) -> float | None:
    return case.work.operations / case.time.median_us / 1e6 if case.work.operations else None


def items_per_s(case: CaseResult) -> float | None:
    return 1e6 * case.work.items / case.time.median_us if case.work.items else None


def at_present_peak(run: Run, task: Task | None) -> Run:
    """The run with its peak by the task's `arithmetic` of today, which is not part of the task's version."""
    if not (task and run.task_version == task.version and any(case.work.operations for case in run.cases)):
        return run
    cases = (replace(case, work=at_peak(case.work, run.device, task.spec.arithmetic)) for case in run.cases)
    return replace(run, cases=tuple(cases))


def percent_of_peak(case: CaseResult) -> float | None:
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
    """The distance from the median to the farther end of its interval, in percent."""
    reach = max(time.high_us - time.median_us, time.median_us - time.low_us)
    return f"±{100 * reach / time.median_us:.2f}%"


def change(before: Estimate, after: Estimate) -> str:
    """A phrase such as "3.0% less time than". The caller appends the name of `before`."""
    if indistinguishable(before, after):
        return "cannot be told from"
    percent = 100 * abs(after.median_us / before.median_us - 1)
    return f"{percent:.1f}% {'less' if after.median_us < before.median_us else 'more'} time than"


def host_note(case: CaseResult) -> str:
    note = f"host {case.host_us:.0f} µs a call"
    if case.device_us:
        note += f", device {case.device_us:.0f} µs"
    return (
        note
        + {"device": "; the GPU limits it", "launching": "; launching limits it", None: ""}[case.limited_by]
    )


def tolerance_share(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def tolerance_note(share: float) -> str:
    return f"used {tolerance_share(share)} of the tolerance"


def untelling(why: str) -> str:
    """The rest of a sentence that the caller starts with a case's name."""
    return f"cannot tell answers apart, so no speed-up on it counts: {why}"


def timing_label(method: str) -> str:
    """What a board ranks, in words. Empty on the CPU, which has one kind of time."""
    if method in OLDER_METHODS:
        return "timed by an earlier release"
    kind = next((f"{timing} time" for timing in Timing if method.startswith(f"{timing}-time")), "")
    return kind + ", on one stream" * ("one-stream" in method)


def passes_peak(cases: Iterable[CaseResult]) -> bool:
    return any((percent_of_peak(case) or 0) > 100 for case in cases)


def left_out_note(labels: Sequence[str]) -> str:
    return f"Left out, to fit the card's memory: {'; '.join(labels)}."


def differences(runs: Sequence[Run]) -> list[str]:
    """The GPUs, drivers and libraries that differ among one board's runs. Older records name no GPU."""
    cards = {run.card for run in runs if run.card}
    versions = {"driver": {run.device.driver for run in runs}}
    for name in sorted({name for run in runs for name in run.libraries}):
        versions[name] = {run.libraries.get(name) for run in runs}
    known = {name: sorted(filter(None, found)) for name, found in versions.items()}
    many = (
        [f"{len(cards)} {'cards' if runs[0].device.kind == 'cuda' else 'machines'}"] if len(cards) > 1 else []
    )
    return many + [f"{name} {' and '.join(found)}" for name, found in known.items() if len(found) > 1]


def mixed_note(found: Sequence[str]) -> str:
    return (
        f"These entries were not all measured alike ({'; '.join(found)}). Cards of one model differ by up to "
        "1.5%. Rejudging them all measures them again on one."
    )


def marks(run: Run) -> list[str]:
    found = {
        TIME_IN_DOUBT: not run.audited,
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
        # The old CPU method, host-clock/1, never confirmed a time, so its audits are not worth a remark.
        if case.audit and not case.audit.confirmed and run.device.method != "host-clock/1":
            said.append(f"{TIME_IN_DOUBT}: {case.audit.reason}")
        if case.cannot_tell:
            said.append(f"This case {untelling(case.cannot_tell)}")
        if case.includes_host_time:
            said.append(_WAITED)
        if case.charged_all_streams:
            said.append(_OTHER_STREAMS)
        for remark in said:
            cases.setdefault(remark, []).append(case_label(case.args))
    return [f"{remark} ({_named(labels, len(run.cases))})" for remark, labels in cases.items()]


def _named(labels: list[str], case_count: int) -> str:
    return "every case" if len(labels) == case_count > MOST_CASES_NAMED else "; ".join(labels)
