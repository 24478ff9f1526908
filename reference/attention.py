"""One head of causal attention, a query at a time, on Python's floats."""

import math
from collections.abc import Sequence

Matrix = Sequence[Sequence[float]]


def attention(q: Matrix, k: Matrix, v: Matrix) -> list[list[float]]:
    return [_attend(query, k[: place + 1], v[: place + 1]) for place, query in enumerate(q)]


def _attend(query: Sequence[float], keys: Matrix, values: Matrix) -> list[float]:
    scores = [_dot(query, key) / math.sqrt(len(query)) for key in keys]
    largest = max(scores)
    weights = [math.exp(score - largest) for score in scores]
    total = math.fsum(weights)
    return [_dot(weights, column) / total for column in zip(*values, strict=True)]


def _dot(first: Sequence[float], second: Sequence[float]) -> float:
    return math.fsum(a * b for a, b in zip(first, second, strict=True))
