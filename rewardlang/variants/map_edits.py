"""Another map in the place of a declared one, as the text that says so."""

import os
import re
from typing import Any

from rewardlang.fields import Grid
from rewardlang.fields._drawn import write
from rewardlang.fields._legend import XY
from rewardlang.loading.map_rows import given_grid, given_rows, rows_text
from rewardlang.semantics.settings import literal
from rewardlang.syntax.diagnostics import SpecError, error


def map_text(name: str, given: Any) -> str:
    """A list of rows; for a `Grid`, all that follows the map's name."""
    try:
        if isinstance(given, Grid):
            drawing = rows_text(write(given.floor, given.regions, given.axes))
            return f"{_options_text(given)} = {drawing}"
        if rows := given_rows(given):
            return rows_text(rows)
    except SpecError:
        raise
    except ValueError as failure:
        raise error("map", f"this cannot be the map `{name}`: {failure}", None) from None
    message = f"`{name}` is a map, and cannot be a {type(given).__name__}"
    raise error("type", message, None, "give a Grid, a path, a name in the library, or rows")


def map_summary(grid: Grid) -> str:
    regions = f" with {', '.join(grid.regions)}" if grid.regions else ""
    return f"{grid.shape[0]} × {grid.shape[1]} cells{regions}"


def _options_text(grid: Grid) -> str:
    """Those that are not at their defaults, each after a space."""
    return (
        f" cell_size {literal(grid.cell_size)}" * (grid.cell_size != 1)
        + " diagonal False" * (not grid.diagonal)
        + f" origin {literal(grid.origin)}" * any(grid.origin)
        + f" axes {XY}" * (grid.axes == XY)
    )


def map_label(given: Any) -> str:
    """For the name of a variant, which may become that of a file."""
    if isinstance(given, os.PathLike | str) and "\n" not in os.fspath(given):
        return re.sub(r"[^\w.-]+", "_", os.fspath(given).removesuffix(".map"))
    grid = given_grid(given)
    assert grid is not None
    return f"{grid.shape[0]}x{grid.shape[1]}_{hash(grid) % 16**8:08x}"
