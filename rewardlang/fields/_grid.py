"""A map of square cells: floor, walls and named regions."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rewardlang import limits
from rewardlang.fields import _drawn
from rewardlang.fields._arguments import (
    EDGE_SLACK,
    Cells,
    Floats,
    Mask,
    as_cells,
    as_mask,
    as_point,
    as_points,
    positive,
    written,
)
from rewardlang.fields._goals import Goals, cell_mask, goal_mask
from rewardlang.fields._legend import AXES, ROW_COLUMN, XY
from rewardlang.fields._outlines import in_circle, in_polygon
from rewardlang.fields._samples import visited
from rewardlang.fields._steps import geodesic

SUFFIXES = (".map", ".txt")


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """An immutable map, made by one of the `from_` methods.

    Coordinate k of a position runs along array axis k. Cell (i, j) covers
    origin + [i, i + 1) × [j, j + 1) · cell_size. `axes` says how that is drawn, in text and in
    plots: "row_column" runs down and then right, and "xy" right and then up.
    """

    floor: Mask
    regions: Mapping[str, Mask]
    cell_size: float
    diagonal: bool
    origin: tuple[float, ...]
    axes: str = ROW_COLUMN

    def __post_init__(self) -> None:
        floor = as_mask("the mask", self.floor)
        if not floor.any():
            raise ValueError("the grid has no floor: a mask is True where one can stand")
        if self.diagonal not in (True, False):
            raise ValueError(f"diagonal must be True or False, not {self.diagonal!r}")
        if self.axes not in AXES:
            raise ValueError(f"axes must be {XY!r} or {ROW_COLUMN!r}, not {self.axes!r}")
        if self.axes == XY and floor.ndim != 2:
            raise ValueError(f"axes={XY!r} needs a 2-D grid, and this is {floor.ndim}-D")
        if len(self.regions) > limits.GRID_REGIONS:
            raise ValueError(f"a grid has at most {limits.GRID_REGIONS} regions")
        regions = dict(_region(name, mask, floor) for name, mask in self.regions.items())
        origin = np.zeros(floor.ndim) if self.origin is None else self.origin
        self.__dict__.update(
            floor=floor,
            regions=MappingProxyType(dict(sorted(regions.items()))),
            cell_size=positive("cell_size", self.cell_size),
            diagonal=bool(self.diagonal),
            origin=tuple((as_point("origin", origin, floor.ndim) + 0.0).tolist()),
        )

    @classmethod
    def from_ascii(
        cls,
        text: str,
        cell_size: float = 1.0,
        diagonal: bool = True,
        *,
        origin: ArrayLike | None = None,
    ) -> "Grid":
        """`#` is a wall, `.` is floor, and a letter marks a region of that name.

        Above or below the rows, a line such as `goal: G g` names the region of those letters,
        and one such as `cell_size 5` or `axes xy` is a setting, which comes before an argument.
        """
        if not isinstance(text, str):
            raise TypeError(f"from_ascii takes a map's text, not {type(text).__name__}")
        parts = _drawn.read(text, cell_size=cell_size, diagonal=diagonal, origin=origin)
        return cls.from_mask(**parts)

    @classmethod
    def from_mask(
        cls,
        mask: ArrayLike,
        cell_size: float = 1.0,
        diagonal: bool = True,
        *,
        origin: ArrayLike | None = None,
        regions: Mapping[str, ArrayLike] | None = None,
        axes: str = ROW_COLUMN,
    ) -> "Grid":
        """`mask` is True on the floor, and each of `regions` is a mask of the same shape."""
        unchecked: tuple[Any, ...] = (mask, regions or {}, cell_size, diagonal, origin, axes)
        return cls(*unchecked)

    @classmethod
    def from_positions(
        cls, positions: ArrayLike, bin_size: float, diagonal: bool = True, *, min_samples: int = 1
    ) -> "Grid":
        """The floor is the bins that hold `min_samples` positions. Rows with NaN are skipped.

        Positions of two numbers are drawn as x and y.
        """
        bin_size = positive("bin_size", bin_size)
        floor, origin = visited(positions, bin_size, positive("min_samples", min_samples))
        axes = XY if floor.ndim == 2 else ROW_COLUMN
        return cls.from_mask(floor, bin_size, diagonal, origin=origin, axes=axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.floor.shape

    def to_ascii(self) -> str:
        """The array's rows, with each region as its letter and nothing else. See also `save`."""
        lines = _drawn.write(self.floor, self.regions)
        if legend := lines[self.shape[0] :]:
            names = [line.partition(":")[0] for line in legend]
            name = next((name for name in names if len(name) > 1 or not name.isalpha()), None)
            reason = "its name is not one letter" if name else "it overlaps another"
            raise ValueError(
                f"region {name or names[0]!r} cannot be written as a bare letter: {reason}; "
                "`save` writes any map"
            )
        return "\n".join(lines)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a map file that holds the whole grid, for a spec or `from_ascii` to read."""
        if Path(path).suffix.lower() not in SUFFIXES:
            raise ValueError(f"a map file ends in {' or '.join(SUFFIXES)}, unlike {str(path)!r}")
        lines = [f"cell_size {self.cell_size}", f"origin {list(self.origin)}", f"axes {self.axes}"]
        lines += ["diagonal False"] * (not self.diagonal)
        lines += ["", *_drawn.write(self.floor, self.regions, self.axes), ""]
        Path(path).write_text("\n".join(lines), encoding="utf-8")

    def with_region(
        self,
        name: str,
        *,
        cells: ArrayLike | None = None,
        point: ArrayLike | None = None,
        circle: tuple[ArrayLike, float] | None = None,
        polygon: ArrayLike | None = None,
    ) -> "Grid":
        """A grid with this region added, or replaced.

        Give `cells` (a list or a mask), a `point`, a `circle` as (centre, radius), or a
        `polygon`'s corners. The last two take the floor cells whose centres they cover.
        """
        if sum(form is not None for form in (cells, point, circle, polygon)) != 1:
            raise ValueError("a region needs exactly one of cells, point, circle and polygon")
        centres = [
            start + (index + 0.5) * self.cell_size
            for start, index in zip(self.origin, np.indices(self.shape, sparse=True), strict=True)
        ]
        slack = 1e-9 * self.cell_size
        if circle is not None:
            region = self.floor & in_circle(centres, circle, slack)
        elif polygon is not None:
            region = self.floor & in_polygon(centres, polygon, slack)
        else:
            region = cell_mask(self.floor, cells if point is None else self.cell(point))
        return replace(self, regions={**self.regions, name: region})

    def cell(self, position: ArrayLike) -> Cells:
        """The cell under each position, shape (..., dimensions). Off the map is an error."""
        points = as_points("position", position, len(self.shape))
        with np.errstate(over="ignore"):
            cells = np.floor((points - self.origin) / self.cell_size + EDGE_SLACK)
        outside = ((cells < 0) | (cells >= self.shape)).any(axis=-1)
        if outside.any():
            end = np.multiply(self.shape, self.cell_size) + self.origin
            raise ValueError(
                f"position {written(points[outside][0])} is outside the grid, which runs from "
                f"{written(self.origin)} up to {written(end)}"
            )
        return np.asarray(cells, dtype=np.int64)

    def center(self, cell: ArrayLike) -> Floats:
        """The position at the middle of each cell, shape (..., dimensions)."""
        return np.asarray((as_cells(cell, self.shape) + 0.5) * self.cell_size + self.origin)

    def distance(self, goals: Goals) -> Floats:
        """The way round the walls to the nearest goal: inf where there is none, NaN at walls.

        `goals` is a region's name, a list of names or cells, or a mask.
        """
        sources = goal_mask(self.floor, self.regions, goals)
        return geodesic(self.floor, sources, self.diagonal) * self.cell_size

    @cached_property
    def _digest(self) -> bytes:
        settings = (self.shape, self.cell_size, self.diagonal, self.origin, list(self.regions))
        digest = hashlib.sha256(ascii(settings).encode())
        for mask in (self.floor, *self.regions.values()):
            digest.update(np.packbits(mask).tobytes())
        return digest.digest()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grid):
            return NotImplemented
        return (self._digest, self.axes) == (other._digest, other.axes)

    def __hash__(self) -> int:
        return int.from_bytes(self._digest[:7])

    def __reduce__(self) -> tuple[type["Grid"], Iterable[Any]]:
        settings = (self.cell_size, self.diagonal, self.origin, self.axes)
        return Grid, (self.floor, dict(self.regions), *settings)

    def __repr__(self) -> str:
        return (
            f"Grid(shape={self.shape}, regions={list(self.regions)}, cell_size={self.cell_size}, "
            f"diagonal={self.diagonal}, origin={self.origin}, axes={self.axes!r})"
        )


# Pickles then name the public module, and outlive a move of this file.
Grid.__module__ = "rewardlang.fields"


def _region(name: str, values: ArrayLike, floor: Mask) -> tuple[str, Mask]:
    if not isinstance(name, str) or not name:
        raise ValueError(f"a region's name must be text, not {name!r}")
    mask = as_mask(f"region {name!r}", values)
    if mask.shape != floor.shape:
        raise ValueError(f"region {name!r} has shape {mask.shape}, and the grid {floor.shape}")
    if not mask.any():
        raise ValueError(f"region {name!r} covers the centre of no floor cell")
    cell_mask(floor, mask)
    return unicodedata.normalize("NFC", name), mask
