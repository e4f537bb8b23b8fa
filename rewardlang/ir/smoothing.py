"""A field that is read smoothly between the centres of its cells, and never through a wall.

Each quarter of a floor cell is one bilinear patch. Its corners hold the cell's value at the centre,
the mean of two cells at the middle of a side, and at the cell's corner the mean of those that can
be walked to round that corner. Patches that touch on the floor share these, so they join up. Away
from walls this is plain bilinear interpolation.
"""

import itertools
from functools import cached_property

import numpy as np

from rewardlang.fields import Grid
from rewardlang.fields._arguments import Floats
from rewardlang.fields._steps import open_steps, shifted
from rewardlang.ir.lookups import Floor, Recipe, Values, built_once, extremes, frozen


class SmoothFloor(Floor):
    """Which patch a position reads."""

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        # Patches agree along an edge, so it needs no slack, and a centre is then exact.
        self.start = grid.origin

    @cached_property
    def faces(self) -> Floats:
        """For each half cell, the flat index of the nearest on the floor, with ties by each axis.

        The corner of a wall has two faces. A body that slides along one must read that one.
        """
        found = map(self.nearest_halves, [(1, 1.001), (1.001, 1)])
        return frozen(np.array([rows * self.shape[1] + columns for rows, columns in found]))


class SmoothValues(Values):
    floor: SmoothFloor

    def __init__(self, grid: Grid, recipe: Recipe) -> None:
        super().__init__(grid, recipe)
        self.floor = built_once(SmoothFloor, grid)

    @cached_property
    def patches(self) -> Floats:
        """a, b, c and d of a + b·u + c·v + d·u·v, each for every half cell.

        u and v run from 0 at a cell's centre to 1 at its sides. Only a is ever infinite.
        """
        grid = self.floor.grid
        steps = open_steps(grid.floor, diagonal=True)
        finite = np.where(np.isfinite(self.array), self.array, 0)
        padded = np.pad(finite, 1)
        patches = np.empty((4, *self.floor.shape))
        for i, j in itertools.product((-1, 1), repeat=2):
            offsets = [(i, 0), (0, j), (i, j)]
            rises = [(padded[shifted(grid.shape, to)] - finite) * steps[to] for to in offsets]
            count = 1 + sum(steps[to].astype(int) for to in offsets)
            along_u, along_v = rises[0] / 2, rises[1] / 2
            twist = sum(rise / count for rise in rises) - along_u - along_v
            patches[:, max(i, 0) :: 2, max(j, 0) :: 2] = self.array, along_u, along_v, twist
        return frozen(patches)

    def extremes_in(self, rows: slice, columns: slice) -> tuple[float, float, float]:
        read = self.floor.faces[:, rows, columns].astype(np.intp)
        centre, along_u, along_v, twist = (table.take(read) for table in self.patches)
        rises = np.array([0 * twist, along_u, along_v, along_u + along_v + twist])
        # Rounding can pass a patch's corners, though never the values of the cells themselves.
        margin = 1e-14 * np.abs(rises).max(axis=0)
        ends = np.array([centre + (rises - margin), centre + (rises + margin)])
        least, finite, _ = self.extremes
        return extremes(np.where(np.isinf(centre), centre, np.clip(ends, least, finite)))

    def at(self, row: float, column: float) -> float:
        if np.isnan(row) or np.isnan(column):
            return np.nan
        floor, position = self.floor, (row, column)
        places = [(position[k] - floor.start[k]) / floor.grid.cell_size * 2 for k in (0, 1)]
        halves = floor.index(0, row), floor.index(1, column)
        u, v = map(_outwards, places, halves)
        halves = divmod(int(floor.faces[int(u < v)][halves]), floor.shape[1])
        u, v = map(_outwards, places, halves)
        centre, along_u, along_v, twist = self.patches[:, halves[0], halves[1]].tolist()
        return float(centre + (u * along_u + v * (along_v + u * twist)))


def _outwards(place: float, half: int) -> float:
    """How far the nearest point of a half cell is from its cell's centre, along one axis."""
    inside = min(max(place - half, 0.0), 1.0)
    return inside if half % 2 else 1 - inside
