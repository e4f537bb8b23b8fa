"""Checks on the numbers and arrays that callers give."""

import math
from contextlib import suppress
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rewardlang import limits

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Cells = NDArray[np.int64]

# In cells. 0.3 / 0.1 is a little under 3, yet a position on an edge belongs to the later cell.
EDGE_SLACK = 1e-9


def positive(name: str, value: object) -> float:
    with suppress(OverflowError):
        if value is not True and isinstance(value, Real) and 0 < float(value) < math.inf:
            return float(value)
    raise ValueError(f"{name} must be a finite, positive number, not {value!r}")


def check_shape(shape: tuple[float, ...]) -> None:
    if not 1 <= len(shape) <= 3:
        raise ValueError(f"a grid has 1 to 3 dimensions, not {len(shape)}")
    if math.prod(shape) > limits.GRID_CELLS:
        size = " × ".join(f"{length:,.10g}" for length in shape)
        raise ValueError(f"a grid of {size} is past the limit of {limits.GRID_CELLS:,} cells")


def as_mask(name: str, values: ArrayLike) -> Mask:
    """A copy that can never be made writable."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must have rows of one length") from None
    check_shape(array.shape)
    if array.dtype != bool and (array.dtype.kind not in "iuf" or not np.isin(array, (0, 1)).all()):
        raise ValueError(f"{name} must hold only True and False, or 1 and 0")
    return np.frombuffer((array != 0).tobytes(), dtype=bool).reshape(array.shape)


def as_floats(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, in rows of one length") from None


def as_points(name: str, values: ArrayLike, dimensions: int) -> Floats:
    """Finite coordinates along the last axis, which a line's points may leave out."""
    points = as_floats(name, values)
    if dimensions == 1 and points.shape[-1:] != (1,):
        points = points[..., None]
    if points.shape[-1:] != (dimensions,):
        raise ValueError(f"{name} must have shape (..., {dimensions}), not {points.shape}")
    if not np.isfinite(points).all():
        raise ValueError(f"{name} must be finite")
    return points


def as_point(name: str, values: ArrayLike, dimensions: int) -> Floats:
    point = as_points(name, values, dimensions)
    if point.ndim != 1:
        raise ValueError(f"{name} must have shape ({dimensions},), not {point.shape}")
    return point


def as_cells(values: ArrayLike, shape: tuple[int, ...]) -> Cells:
    cells = as_points("cells", values, len(shape))
    if (cells != np.floor(cells)).any():
        raise ValueError("cells are whole numbers; grid.cell(position) gives a position's cell")
    outside = ((cells < 0) | (cells >= shape)).any(axis=-1)
    if outside.any():
        raise ValueError(f"cell {written(cells[outside][0])} is outside a grid of shape {shape}")
    return cells.astype(np.int64)


def written(point: ArrayLike) -> str:
    return f"({', '.join(f'{coordinate:.12g}' for coordinate in np.ravel(point))})"
