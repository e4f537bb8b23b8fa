"""Which way a field rises, and where an agent that climbs it would stop."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from rewardlang.fields._arguments import Cells, Floats, Mask, as_floats
from rewardlang.fields._goals import Goals, goal_mask
from rewardlang.fields._grid import Grid
from rewardlang.fields._steps import Offset, open_steps, shifted, step_graph

# Neighbours this close, relative to their size, differ only by rounding.
_TIE = 1e-12


def field_gradient(grid: Grid, field: ArrayLike) -> Floats:
    """The rise per unit of distance along each axis, shape (*grid.shape, dimensions).

    Differences are central, one-sided beside a wall and 0 between two. The result is NaN at
    walls and wherever the field is not finite.
    """
    values = _on_floor(grid, field)
    values[np.isinf(values)] = np.nan
    padded = np.pad(values, 1, constant_values=np.nan)
    slopes = []
    for ahead in np.eye(values.ndim, dtype=int):
        sides = np.stack(
            [sign * (padded[shifted(grid.shape, tuple(sign * ahead))] - values) for sign in (1, -1)]
        )
        known = np.maximum(np.isfinite(sides).sum(axis=0), 1)
        slopes.append(np.nansum(sides, axis=0) / (known * grid.cell_size))
    return np.where(np.isnan(values)[..., None], np.nan, np.stack(slopes, axis=-1))


def local_maxima(
    grid: Grid, field: ArrayLike, goals: Goals | None = None, *, plateaus: bool = False
) -> Mask:
    """A mask of the cells from which no walk leads higher without first going down.

    With `goals`, the peaks that hold a goal are left out, so that the traps remain. With
    `plateaus`, level ground counts too: every cell that has no higher neighbour.
    """
    from scipy.sparse.csgraph import connected_components

    values = _on_floor(grid, field)
    known = ~np.isnan(values)
    rises = np.zeros(grid.shape, dtype=bool)
    level = {}
    for offset, is_level, is_higher, _ in _neighbours(grid, values):
        level[offset] = is_level
        rises |= is_higher
    if goals is not None:
        rises |= goal_mask(grid.floor, grid.regions, goals)
    if plateaus:
        return known & ~rises
    terraces = connected_components(step_graph(level), directed=False)[1].reshape(grid.shape)
    return known & ~np.isin(terraces, terraces[rises])


def steepest_steps(grid: Grid, field: ArrayLike) -> Cells:
    """From each cell, the offset that rises most per unit of distance; zeros where none rises."""
    values = _on_floor(grid, field)
    steps, best = np.zeros((*grid.shape, values.ndim), dtype=np.int64), np.zeros(grid.shape)
    for offset, _, is_higher, beside in _neighbours(grid, values):
        with np.errstate(invalid="ignore", over="ignore"):
            slope = (beside - values) / np.linalg.norm(offset)
        is_better = is_higher & (slope > best)
        steps[is_better], best[is_better] = offset, slope[is_better]
    return steps


def _neighbours(grid: Grid, values: Floats) -> Iterator[tuple[Offset, Mask, Mask, Floats]]:
    """For each offset: where that step is level, where it rises, and the values it leads to."""
    padded = np.pad(values, 1)
    for offset, is_open in open_steps(grid.floor, grid.diagonal).items():
        beside = padded[shifted(grid.shape, offset)]
        is_level = is_open & np.isclose(beside, values, rtol=_TIE, atol=0)
        yield offset, is_level, is_open & ~is_level & (beside > values), beside


def _on_floor(grid: Grid, field: ArrayLike) -> Floats:
    values = as_floats("the field", field)
    if values.shape != grid.shape:
        raise ValueError(f"the field has shape {values.shape}, and the grid {grid.shape}")
    return np.where(grid.floor, values, np.nan)
