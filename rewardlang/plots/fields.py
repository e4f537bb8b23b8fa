"""Fields as heat maps, with the step that a greedy agent takes and the places where it stops."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from rewardlang.fields import Grid, local_maxima
from rewardlang.fields._goals import Goals
from rewardlang.fields._legend import XY
from rewardlang.fields._slopes import steepest_steps
from rewardlang.ir.lookups import Field
from rewardlang.plots.maps import aspect_of, draw_arrows, draw_map, mark_cells, thinning
from rewardlang.plots.sheet import Sheet, check_count
from rewardlang.plots.style import MUTED, ORANGE, wrapped
from rewardlang.spec import Spec


def plot_field(
    grid: Grid, field: ArrayLike, goals: Goals | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a field on a 2-D grid, by default on pyplot's current axes.

    Arrows are the steepest step up. Crosses are the local maxima that hold none of the `goals`,
    and dots are other level ground.
    """
    if len(grid.shape) != 2:
        raise ValueError(f"only a 2-D grid can be drawn, and this is {len(grid.shape)}-D")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    draw_climb(ax, grid, field, goals, grid.axes == XY)
    draw_map(ax, grid, np.asarray(field, np.float64), grid.axes == XY)
    return ax


def draw_climb(
    axes: Axes, grid: Grid, field: ArrayLike, goals: Goals | None, xy: bool = False
) -> None:
    steps, traps = steepest_steps(grid, field), local_maxima(grid, field, goals)
    level = local_maxima(grid, field, goals, plateaus=True) & ~traps
    draw_arrows(axes, grid, np.asarray(steps.any(axis=-1)), steps, pivot="middle", xy=xy)
    mark_cells(axes, grid, level, 0.2, xy, color=MUTED, linewidths=0, label="level ground")
    mark_cells(axes, grid, traps, 0.7, xy, color=ORANGE, linewidths=0, marker="X", label="trap")


def climb_caption(grids: Sequence[Grid]) -> str:
    words = "Arrows are the steepest step up. A trap is a local maximum that is not a goal."
    return " ".join(dict.fromkeys([words, *map(thinning, grids)])).strip()


def field_sheet(specs: Mapping[str, Spec]) -> Sheet:
    fields = {
        f"{name}: {key}" if len(specs) > 1 else key: field
        for name, spec in specs.items()
        for key, field in spec.model.fields.items()
    }
    for name, spec in specs.items():
        if not spec.fields:
            raise ValueError(f"{name} declares no `field`; without --fields, its terms are drawn")
    check_count(len(fields), "--term and --over to draw a term on its map")
    grids = [field.grid for field in fields.values()]
    caption = climb_caption(grids)
    if any(map(_is_distance, fields.values())):
        caption += " On a distance, arrows lead down, and white is out of reach."
    panels = [partial(_draw_declared, title=title, field=field) for title, field in fields.items()]
    aspect = max(aspect_of(grid, grid.axes == XY) for grid in grids)
    return Sheet(", ".join(specs), panels, caption, aspect, 2)


def _draw_declared(axes: Axes, title: str, field: Field) -> None:
    values, recipe, xy = field.values.array, field.recipe, field.grid.axes == XY
    draw_climb(axes, field.grid, -values if _is_distance(field) else values, recipe.regions, xy)
    draw_map(axes, field.grid, values, xy)
    options = dict(recipe.options)
    made = [f"{options.pop('decay', 'distance')} from {', '.join(recipe.regions)}"]
    made += [f"{name} {value:g}" for name, value in options.items() if value not in (None, 1)]
    made += ["smooth"] * recipe.is_smooth
    axes.set_title(f"{wrapped(title, 38, 2)}\n{wrapped(', '.join(made), 38, 2)}")


def _is_distance(field: Field) -> bool:
    return field.recipe.builder == "distance_field"
