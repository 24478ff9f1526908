"""What one window on the judge's clock says of a claimed time. docs/trust.md gives the reasoning."""

from dataclasses import dataclass

from harness.devices.base import AuditMargins
from harness.judge.batches import Window
from harness.model import Audit

LOOSEST_USEFUL_BOUND = 1.25  # times the claim. On a short kernel the margin alone would allow more.
UNGATED_CALL_US = 2000.0  # the Python that a timed call's sleep kernel hides, and a launch after it
UNGATED_BATCH_US = 5000.0  # waking the worker and hearing from it


@dataclass(frozen=True)
class Finding:
    audit: Audit
    contradicts: bool


def weigh(claim_us: float, window: Window, handover_us: float, margins: AuditMargins) -> Finding:
    bound_us = round(max(window.total_us - handover_us, 0.0) / window.calls, 3)
    margin_us = margins.relative * claim_us + margins.per_call_us + margins.per_batch_us / window.calls
    if bound_us <= claim_us + margin_us:
        useful = bound_us <= LOOSEST_USEFUL_BOUND * claim_us
        return Finding(Audit(useful, bound_us, "" if useful else "too short for the judge's clock"), False)

    # A forger could plead these too, so they spare an accusation but confirm nothing.
    excuse_us, reason = 0.0, "the judge's clock disagrees"
    if window.copy_us:
        # Gathering a strided view can cost as much as the kernel that wrote it.
        excuse_us += 2 * window.copy_us / window.calls + claim_us
        reason = "it returns tensors of its own, and copying them cannot be told from its work"
    if not window.gated:
        excuse_us += UNGATED_CALL_US + UNGATED_BATCH_US / window.calls + margins.ungated_relative * claim_us
        reason = "it runs in step with the host, whose time cannot be told from its work"
    return Finding(Audit(False, bound_us, reason), bound_us > claim_us + margin_us + excuse_us)


def byte_floor_us(least_bytes: int | None, cache_bytes: int, peak_bytes_per_s: float | None) -> float:
    """No kernel is faster. A cache's worth of its writes may not have reached memory when it ends."""
    if not least_bytes or not peak_bytes_per_s:
        return 0.0
    return 1e6 * max(least_bytes - cache_bytes, 0) / peak_bytes_per_s
