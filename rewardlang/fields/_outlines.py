"""Which cell centres lie in a circle or a polygon, its edge included."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rewardlang.fields._arguments import Floats, Mask, as_point, as_points, positive


def in_circle(axes: Sequence[Floats], circle: tuple[ArrayLike, float], slack: float) -> Mask:
    """`axes` holds the centres' coordinates along each axis, shaped to broadcast."""
    if not isinstance(circle, Sequence) or len(circle) != 2:
        raise ValueError("a circle is a pair: (centre, radius)")
    centre = as_point("the circle's centre", circle[0], len(axes))
    radius = positive("the circle's radius", circle[1])
    distance = np.zeros(())
    for axis, middle in zip(axes, centre, strict=True):
        distance = np.hypot(distance, axis - middle)
    return distance <= radius + slack


def in_polygon(axes: Sequence[Floats], polygon: ArrayLike, slack: float) -> Mask:
    """By the even-odd rule, one row of cells at a time for each side."""
    if len(axes) != 2:
        raise ValueError(f"a polygon needs a 2-D grid, and this is {len(axes)}-D")
    corners = as_points("the polygon", polygon, 2)
    if corners.ndim != 2 or len(corners) < 3:
        raise ValueError("a polygon is a list of 3 or more corners")
    rows, columns = axes
    inside = np.zeros((rows.size, columns.size), dtype=bool)
    edge = inside.copy()
    for (r0, c0), (r1, c1) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        near = np.flatnonzero((rows >= min(r0, r1) - slack) & (rows <= max(r0, r1) + slack))
        row = rows[near]
        if abs(r1 - r0) <= slack:
            edge[near] |= (columns >= min(c0, c1) - slack) & (columns <= max(c0, c1) + slack)
            crossing = np.full_like(row, c0)
        else:
            crossing = c0 + (row - r0) / (r1 - r0) * (c1 - c0)
            edge[near] |= np.abs(columns - crossing) <= slack
        inside[near] ^= ((r0 > row) != (r1 > row)) & (columns < crossing)
    return inside | edge
