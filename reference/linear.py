"""gelu(x·Wᵀ + b) on Python's floats, with GELU's tanh approximation."""

import math
from collections.abc import Sequence

Matrix = Sequence[Sequence[float]]


def gelu(z: float) -> float:
    return z / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3)))


def linear(x: Matrix, weight: Matrix, bias: Sequence[float]) -> list[list[float]]:
    def element(token: Sequence[float], column: int) -> float:
        return gelu(math.fsum(a * b for a, b in zip(token, weight[column], strict=True)) + bias[column])

    return [[element(token, column) for column in range(len(weight))] for token in x]
