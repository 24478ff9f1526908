"""α·A·B + β·C in exact fractions, with one rounding at the end."""

from collections.abc import Sequence
from fractions import Fraction

Matrix = Sequence[Sequence[float]]


def dgemm(a: Matrix, b: Matrix, c: Matrix, alpha: float, beta: float) -> list[list[float]]:
    def element(row: int, column: int) -> float:
        product = sum(Fraction(a[row][inner]) * Fraction(b[inner][column]) for inner in range(len(b)))
        kept = Fraction(beta) * Fraction(c[row][column]) if beta else 0
        return float(Fraction(alpha) * product + kept)

    return [[element(row, column) for column in range(len(b[0]))] for row in range(len(a))]
