"""A map, drawn as it is typed: rows run down and columns right, or with `xy`, x right and y up."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator, MultipleLocator
from scipy import ndimage

from rewardlang.fields import Grid
from rewardlang.plots.sheet import add_colour_bar
from rewardlang.plots.style import INK, round_ticks, wrapped
from rewardlang.runtime.batch import Array

_WALL = "#4b5160"
# Pale throughout, so that dark arrows and walls stand out.
_HEAT = ListedColormap(colormaps["YlGnBu"](np.linspace(0.03, 0.6, 256))).with_extremes(bad="white")
_MOST_MARKS_A_SIDE, _MOST_LABELS = 32, 16
# A panel's side in points, near enough to size what is drawn in a cell.
_SIDE = 190


def aspect_of(grid: Grid, xy: bool = False) -> float:
    width, height = _on_page(grid.shape, xy)
    return float(height / width)


def draw_map(axes: Axes, grid: Grid, values: Array, xy: bool = False) -> None:
    """Values as heat between the walls, white where they are not finite; and the regions."""
    left, start = _on_page(grid.origin, xy)
    width, height = _on_page(np.multiply(grid.shape, grid.cell_size), xy)
    ends = (start, start + height) if xy else (start + height, start)
    frame: dict[str, Any] = {"extent": (left, left + width, *ends), "origin": "upper"}
    floor, values = (np.rot90(array, int(xy)) for array in (grid.floor, values))
    frame["interpolation"] = "nearest" if max(grid.shape) <= 300 else "antialiased"
    heat = axes.imshow(np.where(floor, values, np.nan), _HEAT, **frame)
    axes.imshow(np.where(floor, np.nan, 0), ListedColormap([_WALL]), **frame)
    axes.autoscale(False)
    axes.spines[:].set_visible(True)
    axes.set(xlabel="x" if xy else "column", ylabel="y" if xy else "row")
    for axis, length in ((axes.xaxis, width), (axes.yaxis, height)):
        most = max(1, round(5 * length / max(width, height)))
        if grid.cell_size == 1 and not (xy or any(grid.origin)):
            # Cells are counted, so each number stands at the middle of its own.
            every = np.diff(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(0, length))[0]
            axis.set_major_locator(MultipleLocator(max(every, 1), offset=0.5))
            axis.set_major_formatter(lambda place, _: f"{place - 0.5:.0f}")
        else:
            round_ticks(axis, most)
    add_colour_bar(axes, heat)
    for name, region in grid.regions.items():
        _name_region(axes, grid, name, region, xy)


def draw_arrows(
    axes: Axes,
    grid: Grid,
    cells: Array,
    moves: Array,
    colour: str = INK,
    pivot: str = "tail",
    xy: bool = False,
) -> None:
    """An arrow in each of `cells`, a mask. `moves` has an offset for each, or for all."""
    shown = _thinned(grid, cells)
    if not shown.any():
        return
    moves = np.broadcast_to(moves, (*grid.shape, 2))[shown]
    size = _stride(grid) * grid.cell_size
    length = size * (0.46 if pivot == "tail" else 0.62)
    steps = _on_page((length * moves / np.linalg.norm(moves, axis=1, keepdims=True)).T, xy)
    places = _on_page(grid.center(np.argwhere(shown)).T, xy)
    look: dict[str, Any] = dict.fromkeys(["angles", "scale_units", "units"], "xy")
    look |= {"width": size / 16, "headwidth": 4, "headlength": 3.6, "headaxislength": 3.2}
    axes.quiver(*places, *steps, scale=1, color=colour, pivot=pivot, zorder=3, **look)


def mark_cells(
    axes: Axes, grid: Grid, cells: Array, share: float, xy: bool = False, **look: Any
) -> None:
    """A marker that spans this `share` of a cell, on each of `cells`."""
    if cells.any():
        across, along = _on_page(grid.center(np.argwhere(_thinned(grid, cells))).T, xy)
        axes.scatter(across, along, (share * _points(grid)) ** 2, zorder=3, **look)


def thinning(grid: Grid) -> str:
    side = _stride(grid)
    return f"There is at most one mark of a kind in each {side} × {side} cells." * (side > 1)


def _on_page(pair: Any, xy: bool) -> tuple[Any, Any]:
    """The horizontal one first."""
    return (pair[0], pair[1]) if xy else (pair[1], pair[0])


def _stride(grid: Grid) -> int:
    return math.ceil(max(grid.shape) / _MOST_MARKS_A_SIDE)


def _points(grid: Grid) -> float:
    return float(np.clip(_SIDE * _stride(grid) / max(grid.shape), 8, 18))


def _thinned(grid: Grid, cells: Array) -> Array:
    """In each block, the cell nearest its middle, so that a lone cell is never lost."""
    found, side = np.argwhere(cells), _stride(grid)
    found = found[np.abs(found % side - side // 2).sum(axis=1).argsort(kind="stable")]
    blocks = np.ravel_multi_index(tuple((found // side).T), grid.shape)
    kept = np.zeros(grid.shape, np.bool_)
    kept[tuple(found[np.unique(blocks, return_index=True)[1]].T)] = True
    return kept


def _name_region(axes: Axes, grid: Grid, name: str, region: Array, xy: bool) -> None:
    """In the top left of each cell if they are few, or else once inside an outline."""
    cells = np.argwhere(region)
    if len(cells) > _MOST_LABELS or (max(_stride(grid), len(name)) > 1 and len(cells) > 1):
        # Padded, so that the outline closes along the edge of the map.
        ticks = [
            start + (np.arange(length + 2) - 0.5) * grid.cell_size
            for start, length in zip(grid.origin, grid.shape, strict=True)
        ]
        padded = np.pad(region, 1)
        outline = padded.T if xy else padded
        axes.contour(*_on_page(ticks, xy), outline, [0.5], colors=INK, linewidths=0.8)
        # Away from the regions within it, whose own names go there.
        inner = [other for other in grid.regions.values() if other.sum() < len(cells)]
        own = region & ~np.any(inner, axis=0)
        depths = ndimage.distance_transform_cdt(np.pad(own if own.any() else region, 1))
        cells = np.array([ndimage.maximum_position(depths)]) - 1
    for place in grid.center(cells) + np.multiply([-0.2, 0.2 if xy else -0.2], grid.cell_size):
        across, along = _on_page(place, xy)
        label = axes.text(across, along, wrapped(name, 12, 2), ha="center", va="center", zorder=4)
        label.set(size=0.6 * max(_points(grid), 12), weight="bold", color=INK, in_layout=False)
        label.set(parse_math=False, usetex=False, clip_on=True)
        if len(name) > 1:
            # A whole name runs over arrows and walls.
            label.set_bbox({"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1})
