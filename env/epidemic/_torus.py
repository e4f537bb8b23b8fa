"""Geometry on the torus, for kernels. Comparisons stand in for the far slower float modulo."""

import numpy as np

from .._kernels import inlined
from ._state import Rules


@inlined
def offset(start: float, end: float, grid: float) -> float:
    """The shortest way along one axis, in [-grid/2, grid/2)."""
    way = end - start
    way = way - grid if way >= grid / 2 else way
    return way + grid if way < -grid / 2 else way


@inlined
def squared_distance(x0: float, y0: float, x1: float, y1: float, grid: float) -> float:
    dx, dy = offset(x0, x1, grid), offset(y0, y1, grid)
    return dx * dx + dy * dy


@inlined
def wrap(coordinate: float, grid: float) -> float:
    """Bring a coordinate that is at most one lap out into [0, grid)."""
    coordinate = coordinate + grid if coordinate < 0 else coordinate
    return coordinate - grid if coordinate >= grid else coordinate


@inlined
def settle(coordinate: float, rules: Rules) -> float:
    """Where a human comes to stand: wrapped, then rounded to `rounding_digits`."""
    rounded: float = np.rint(wrap(coordinate, rules.grid) * rules.rounding) / rules.rounding
    return rounded if rounded < rules.grid else 0.0
