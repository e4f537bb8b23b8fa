"""The steps between neighbouring floor cells, and the shortest ways along them."""

import itertools
import math
from typing import Any

import numpy as np

from rewardlang.fields._arguments import Floats, Mask

Offset = tuple[int, ...]


def open_steps(floor: Mask, diagonal: bool) -> dict[Offset, Mask]:
    """For each offset, the cells from which that step can be taken.

    A diagonal step is open where straight steps could make it in some order: so it may pass
    the end of a wall, but not squeeze between two.
    """
    steps = {(0,) * floor.ndim: floor}
    padded = np.pad(floor, 1)
    for offset in sorted(itertools.product((-1, 0, 1), repeat=floor.ndim), key=np.count_nonzero):
        axes = np.flatnonzero(offset).tolist()
        if len(axes) == 1 or (axes and diagonal):
            ways = [steps[(*offset[:axis], 0, *offset[axis + 1 :])] for axis in axes]
            steps[offset] = np.logical_or.reduce(ways) & padded[shifted(floor.shape, offset)]
    return {offset: steps[offset] for offset in sorted(steps) if any(offset)}


def shifted(shape: tuple[int, ...], offset: Offset) -> tuple[slice, ...]:
    """Reads each cell's neighbour at `offset` from an array padded by one cell all round."""
    return tuple(slice(1 + by, 1 + by + size) for by, size in zip(offset, shape, strict=True))


def step_graph(steps: dict[Offset, Mask]) -> Any:
    """A sparse matrix of step lengths, in cells, between flat cell indices."""
    from scipy.sparse import csr_array

    shape = next(iter(steps.values())).shape
    size = math.prod(shape)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    jumps = (np.array(list(steps)) @ strides).astype(np.int32)
    lengths = np.linalg.norm(list(steps), axis=1)
    # Laid out by cell, the open steps are already the matrix's rows, so nothing is sorted.
    is_open = np.stack([step.ravel() for step in steps.values()], axis=1)
    starts = np.zeros(size + 1, dtype=np.int32)
    np.cumsum(sum(step.ravel().view(np.uint8) for step in steps.values()), out=starts[1:])
    ends = (np.arange(size, dtype=np.int32)[:, None] + jumps)[is_open]
    costs = np.broadcast_to(lengths, is_open.shape)[is_open]
    return csr_array((costs, ends, starts), shape=(size, size))


def geodesic(floor: Mask, goals: Mask, diagonal: bool) -> Floats:
    """Distance in cells to the nearest goal: inf where there is no way, NaN at walls."""
    from scipy.sparse.csgraph import dijkstra

    graph = step_graph(open_steps(floor, diagonal))
    distance = dijkstra(graph, indices=np.flatnonzero(goals), min_only=True)
    return np.where(floor, distance.reshape(floor.shape), np.nan)
