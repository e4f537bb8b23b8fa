"""One term as bars, a curve or a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis

from rewardlang.fields import Grid
from rewardlang.fields._legend import XY
from rewardlang.ir.components import Input
from rewardlang.plots.bodies import mark_bodies
from rewardlang.plots.fields import draw_climb
from rewardlang.plots.maps import draw_map
from rewardlang.plots.probe import Probe
from rewardlang.plots.sheet import add_colour_bar
from rewardlang.plots.style import BLUE, INK, MUTED, round_ticks, wrapped
from rewardlang.plots.sweeps import Sweep, surface
from rewardlang.runtime.batch import Array

_CURVE_POINTS, _PLANE_POINTS, _MOST_BARS = 601, 201, 16
_SLANT: dict[str, Any] = {"rotation": 25, "ha": "right", "rotation_mode": "anchor"}


def plane_of(sweeps: Sequence[Sweep]) -> Input | None:
    """The input, if the sweeps are the two elements of one vector, in order."""
    if len(sweeps) != 2:
        return None
    place = sweeps[0].place
    whole = place._replace(part=place.part[:-1])
    is_plane = place.declared.type.length == 2 and whole.elements == [s.place for s in sweeps]
    return place.declared if is_plane else None


def map_of(probe: Probe, name: str, sweeps: Sequence[Sweep]) -> Grid | None:
    return probe.map_under(sweeps[0].place, name) if plane_of(sweeps) else None


def draw_term(axes: Axes, probe: Probe, name: str, title: str, sweeps: Sequence[Sweep]) -> None:
    if grid := map_of(probe, name, sweeps):
        axes.set_title(wrapped(title, 36, 2))
        _draw_on_map(axes, probe, name, sweeps, grid)
        return
    values = surface(probe, name, sweeps, _PLANE_POINTS if len(sweeps) == 2 else _CURVE_POINTS)
    gaps = " (blank: not finite)" if np.isnan(values).any() and sweeps else ""
    axes.set_title(wrapped(title, 36, 2) + gaps)
    axes.set_box_aspect(1)
    if not sweeps:
        value = "not finite" if np.isnan(values) else f"{values + 0.0:.4g}"
        text = f"{value}\n\nNo single input changes it.\nSet other inputs with --at."
        axes.text(0.5, 0.5, text, ha="center", va="center", color=MUTED)
        axes.set_axis_off()
    elif len(sweeps) == 1:
        _draw_curve(axes, sweeps[0], values)
    else:
        _draw_heat(axes, probe, sweeps, values)
    for axis, sweep in zip((axes.xaxis, axes.yaxis), sweeps, strict=False):
        _label(axis, sweep)


def draw_scene(axes: Axes, probe: Probe, sweeps: Sequence[Sweep]) -> None:
    across, up = sweeps
    axes.set(title="scene", xlim=(across.low, across.high), ylim=(up.low, up.high), box_aspect=1)
    axes.set(xlabel="position[0]", ylabel="position[1]")
    axes.spines[:].set_visible(True)
    mark_bodies(axes, probe, across.place.declared)


def _draw_on_map(axes: Axes, probe: Probe, name: str, sweeps: Sequence[Sweep], grid: Grid) -> None:
    down, across = sweeps
    cells = np.argwhere(grid.floor)
    # A maze world gives a cell's numbers as its position.
    points = cells if grid is probe.history.maze else grid.center(cells)
    values = np.full(grid.shape, np.nan)
    values[grid.floor] = probe.values(name, {down.place: points[:, 0], across.place: points[:, 1]})
    aims = [aim for field in probe.fields_at(down.place, name) for aim in field.recipe.regions]
    goals = "G" if "G" in grid.regions else [aim for aim in aims if aim in grid.regions]
    xy = grid.axes == XY
    draw_climb(axes, grid, values, goals or None, xy)
    draw_map(axes, grid, values, xy)
    if xy:
        across, down = sweeps
    axes.set(xlabel=wrapped(str(across.place), 36, 2), ylabel=wrapped(str(down.place), 36, 2))
    if across.is_given:
        axes.set_xlim(across.low, across.high)
    if down.is_given:
        axes.set_ylim((down.low, down.high) if xy else (down.high, down.low))


def _draw_curve(axes: Axes, sweep: Sweep, values: Array) -> None:
    points = sweep.points(_CURVE_POINTS)
    axes.grid(axis="y")
    if sweep.is_stepped and len(points) <= _MOST_BARS:
        axes.bar(points, values, 0.6, color=BLUE)
        axes.axhline(0, color=INK, linewidth=0.8)
        axes.use_sticky_edges = False
        axes.autoscale_view()
    else:
        axes.plot(points, values, color=BLUE, drawstyle="steps-mid" if sweep.is_stepped else None)
        axes.set_xlim(sweep.low, sweep.high)


def _draw_heat(axes: Axes, probe: Probe, sweeps: Sequence[Sweep], values: Array) -> None:
    extent: list[float] = []
    for sweep in sweeps:
        points, margin = sweep.points(_PLANE_POINTS), 0.5 * sweep.is_stepped
        extent += [points[0] - margin, points[-1] + margin]
    left, right, bottom, top = extent
    image = axes.imshow(
        values.T,
        origin="lower",
        extent=(left, right, bottom, top),
        aspect="auto",
        interpolation="nearest",
    )
    axes.autoscale(False)
    axes.spines[:].set_visible(False)
    add_colour_bar(axes, image)
    plane = plane_of(sweeps)
    if plane and (plane.table or len(probe.history.kindred(plane)) > 1):
        mark_bodies(axes, probe, plane)


def _label(axis: Axis, sweep: Sweep) -> None:
    axis.set_label_text(wrapped(str(sweep.place), 36, 2))
    if 0 < len(options := sweep.place.options) <= _MOST_BARS:
        is_tight = isinstance(axis, XAxis) and len(options) * max(map(len, options)) > 32
        slant = _SLANT if is_tight else {}
        axis.set_ticks(range(len(options)), [wrapped(name, 16, 2) for name in options], **slant)
    else:
        round_ticks(axis, integer=sweep.is_stepped)
