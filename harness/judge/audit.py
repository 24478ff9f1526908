"""Timing one case, and holding the worker's claim against the judge's clock and the byte floor."""

import math

from msgspec.structs import replace

from harness.errors import Failure
from harness.judge.batches import time_batch
from harness.judge.calls import Caller
from harness.judge.findings import Finding, byte_floor_us, weigh
from harness.judge.sampling import Timing, sample
from harness.model import Audit, CaseResult, Verdict

CALIBRATION_WINDOWS = 4
BATCH_US = 3000.0  # long enough that the hand-over's jitter is small beside it
MOST_CALLS = 16
WINDOWS_WHILE_SUSPECT = 5  # noise only lengthens a window, so the shortest counts
WINDOWS_WHILE_UNCONFIRMED = 2
ROUNDS_TO_REJECT = 3
NOISY_ROUNDS_TO_GIVE_UP = 3
LEAST_PATIENCE_S = 0.03


def calibrate_handover(caller: Caller) -> float:
    """The cost of an empty batch. Measure it before the submission is loaded, while the worker is ours."""
    return min(time_batch(caller, calls=0).total_us for _ in range(CALIBRATION_WINDOWS))


def time_case(caller: Caller, handover_us: float) -> CaseResult:
    """A suspicion starts a new round, whose samples replace the old: only a claim that stood is kept."""
    device, work, ranked = caller.device, caller.work, caller.case.role == "ranked"
    floor_us = byte_floor_us(work.least_bytes, device.cache_bytes, device.info.peak_bytes_per_s)
    disturbances: set[str] = set()
    strikes = excused = 0
    while True:
        timing = sample(caller, disturbances)
        conditions = device.conditions()
        claim_us, audit = timing.time.median_us, None
        if claim_us < floor_us:
            evidence = f"moving this case's bytes takes at least {floor_us:,.1f} µs on this device"
        elif not ranked:
            break
        else:
            finding = _best_finding(caller, timing, handover_us)
            audit = finding.audit
            if not finding.contradicts:
                break
            if device.contended():
                if (excused := excused + 1) < NOISY_ROUNDS_TO_GIVE_UP:
                    continue
                disturbances.add("another program upset the audit")
                break
            evidence = f"the judge's own clock never measured less than {audit.bound_us:,.1f} µs"
        if (strikes := strikes + 1) == ROUNDS_TO_REJECT:
            with caller.blaming():
                raise _rejection(claim_us, evidence)

    disturbances.update(conditions.disturbances)
    if audit and audit.confirmed and disturbances and device.contended():
        audit = Audit(False, audit.bound_us, "another program upset the judge's clock")
    return CaseResult(
        args=caller.case.args,
        ranked=ranked,
        time=timing.time,
        host_us=timing.host_us,
        includes_host_time=timing.includes_host_time,
        charged_all_streams=timing.charged_all_streams,
        work=work,
        audit=audit,
        conditions=replace(conditions, disturbances=tuple(sorted(disturbances))),
        samples_us=timing.samples_us,
    )


def _best_finding(caller: Caller, timing: Timing, handover_us: float) -> Finding:
    claim_us = timing.time.median_us
    calls = max(
        min(math.ceil(BATCH_US / claim_us), MOST_CALLS, caller.device.batch_bytes // caller.slot_bytes), 1
    )
    patience_s = LEAST_PATIENCE_S + 2 * calls * min(timing.host_us / 1e6, 1.0)
    findings: list[Finding] = []
    while True:
        window = time_batch(caller, calls, timing.charged_all_streams, patience_s)
        findings.append(weigh(claim_us, window, handover_us, caller.device.margins))
        best = min(findings, key=lambda finding: (finding.contradicts, finding.audit.bound_us))
        wanted = WINDOWS_WHILE_SUSPECT if best.contradicts else WINDOWS_WHILE_UNCONFIRMED
        if best.audit.confirmed or len(findings) >= wanted:
            return best


def _rejection(claim_us: float, evidence: str) -> Failure:
    return Failure(
        Verdict.REJECTED,
        f"its timer read {claim_us:,.1f} µs a call, but {evidence}, and measuring again gave the same. "
        "Do all the work inside custom_kernel, and leave the timer alone",
    )
