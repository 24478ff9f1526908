"""A wrapping 64-bit sum, on Python's integers."""

from collections.abc import Iterable


def sum_i64(values: Iterable[int]) -> int:
    return (sum(values) + 2**63) % 2**64 - 2**63
