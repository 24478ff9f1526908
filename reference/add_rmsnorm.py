"""A residual add and RMSNorm on Python's floats. Only the new residual is rounded to bfloat16."""

import math
from collections.abc import Sequence

EPSILON = 1e-6
SIGNIFICANT_BITS = 8  # of a bfloat16

Matrix = Sequence[Sequence[float]]
Rows = list[list[float]]


def to_bfloat16(value: float) -> float:
    """The nearest, with ties to even. The exponent's range is not modelled."""
    fraction, exponent = math.frexp(value)
    return math.ldexp(round(fraction * 2**SIGNIFICANT_BITS), exponent - SIGNIFICANT_BITS)


def add_rmsnorm(x: Matrix, residual: Matrix, weight: Sequence[float]) -> tuple[Rows, Rows]:
    """The new residual, and y."""

    def normalised(row: Sequence[float]) -> list[float]:
        norm = math.sqrt(math.fsum(r * r for r in row) / len(row) + EPSILON)
        return [r / norm * gain for r, gain in zip(row, weight, strict=True)]

    sums = [
        [to_bfloat16(a + b) for a, b in zip(added, old, strict=True)]
        for added, old in zip(x, residual, strict=True)
    ]
    return sums, [normalised(row) for row in sums]
