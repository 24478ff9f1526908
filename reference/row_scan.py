"""Running sums of each row and of its squares, on Python's integers."""

from collections.abc import Sequence
from itertools import accumulate

Rows = list[list[int]]


def row_scan(image: Sequence[Sequence[int]]) -> tuple[Rows, Rows, list[int]]:
    pixels = [pixel for row in image for pixel in row]
    return (
        [list(accumulate(row)) for row in image],
        [list(accumulate(pixel * pixel for pixel in row)) for row in image],
        [len(pixels), sum(pixels), sum(pixel * pixel for pixel in pixels)],
    )
