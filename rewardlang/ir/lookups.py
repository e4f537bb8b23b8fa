"""A field as the graph sees it: a table of values, built once, that is read at a position."""

import hashlib
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from rewardlang.fields import Grid, goal_reward_field, region_reward_field
from rewardlang.fields._arguments import EDGE_SLACK, Floats

_Built = TypeVar("_Built")

SMOOTH = "smooth"
BUILDERS: dict[str, Callable[..., Floats]] = {
    "goal_reward_field": goal_reward_field,
    "region_reward_field": region_reward_field,
    "distance_field": lambda grid, goals: grid.distance(goals),
}

# Whatever a living spec holds is found again, and so are the last few things that were built.
_alive: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
_recent: deque[Any] = deque(maxlen=16)


def built_once(make: Callable[..., _Built], *arguments: Hashable) -> _Built:
    key = (make, *arguments)
    found: _Built | None = _alive.get(key)
    if found is None:
        found = _alive[key] = make(*arguments)
        _recent.append(found)
    return found


class Recipe(NamedTuple):
    builder: str
    regions: tuple[str, ...]
    options: tuple[tuple[str, str | float], ...]

    @property
    def is_smooth(self) -> bool:
        return (SMOOTH, True) in self.options


class Floor:
    """Which cell a position reads. Cells are halved, so each side of a thin wall reads its own."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.shape = (2 * grid.shape[0], 2 * grid.shape[1])
        self.start = tuple(low - EDGE_SLACK * grid.cell_size for low in grid.origin)

    @cached_property
    def nearest(self) -> Floats:
        """For each half cell, the flat index of the nearest floor cell."""
        rows, columns = self.nearest_halves()
        return frozen(rows // 2 * self.grid.shape[1] + columns // 2)

    def nearest_halves(self, spacing: tuple[float, float] | None = None) -> Any:
        from scipy import ndimage

        walls = ~self.grid.floor.repeat(2, axis=0).repeat(2, axis=1)
        return ndimage.distance_transform_edt(
            walls, spacing, return_distances=False, return_indices=True
        )

    def index(self, axis: int, coordinate: float) -> int:
        """The half cell along one axis, for a coordinate that is not NaN."""
        halves = (coordinate - self.start[axis]) / self.grid.cell_size * 2
        return int(min(max(halves, 0), self.shape[axis] - 1))


class Values:
    """A field's array, and the floor on which it is read."""

    def __init__(self, grid: Grid, recipe: Recipe) -> None:
        self.floor = built_once(Floor, grid)
        options = {name: value for name, value in recipe.options if name != SMOOTH}
        with np.errstate(all="ignore"):
            self.array = frozen(BUILDERS[recipe.builder](grid, recipe.regions, **options))

    @cached_property
    def digest(self) -> bytes:
        """The same for two fields that read the same everywhere, however they are written."""
        grid = self.floor.grid
        geometry = repr((type(self), grid.shape, grid.cell_size, grid.origin)).encode()
        return hashlib.sha256(geometry + np.where(grid.floor, self.array, -1).tobytes()).digest()

    @cached_property
    def extremes(self) -> tuple[float, float, float]:
        return extremes(self.array[self.floor.grid.floor])

    def extremes_in(self, rows: slice, columns: slice) -> tuple[float, float, float]:
        """Of all that is read in these half cells."""
        return extremes(self.array.take(self.floor.nearest[rows, columns].astype(np.intp)))

    def at(self, row: float, column: float) -> float:
        if np.isnan(row) or np.isnan(column):
            return np.nan
        cell = self.floor.nearest[self.floor.index(0, row), self.floor.index(1, column)]
        return float(self.array.flat[int(cell)])


@dataclass(frozen=True)
class Field:
    """The data of a `lookup` node, whose arguments are a position's two coordinates."""

    name: str
    grid: Grid
    recipe: Recipe
    # The map and the params that it was built from.
    settings: frozenset[str]
    values: Values = field(compare=False, repr=False)


def extremes(values: Floats) -> tuple[float, float, float]:
    """The least value, the greatest finite one, and the greatest."""
    finite = values.max(where=np.isfinite(values), initial=-np.inf)
    return float(values.min()), float(finite), float(values.max())


def frozen(array: Any) -> Floats:
    """Specs share these, so they can never be made writable."""
    return np.frombuffer(np.asarray(array, np.float64).tobytes()).reshape(array.shape)
