"""Grayscale, one pixel at a time, in double precision."""

from collections.abc import Sequence

Pixel = Sequence[float]


def grayscale(image: Sequence[Sequence[Pixel]]) -> list[list[float]]:
    return [[0.2989 * red + 0.5870 * green + 0.1140 * blue for red, green, blue in row] for row in image]
