"""Keeps the map that a world is laid out by, and the map that a spec reads, the same."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rewardlang.fields import Grid, MapError
from rewardlang.fields._drawn import write
from rewardlang.fields._legend import ROW_COLUMN, XY
from rewardlang.loading.map_rows import given_grid, grid_of
from rewardlang.spec import Spec

# The name of such a world's setting, and of its environment's attribute.
MAZE = "maze"


def shared_maze(
    specs: Mapping[str, Spec], given: Any, default: str, folder: Path = Path()
) -> tuple[dict[str, Spec], str]:
    """The specs and the rows of their world's map, which is the one `given`, or else theirs."""
    own = {name: rows for name, spec in specs.items() if (rows := _own_rows(name, spec))}
    if given is None and len(set(own.values())) > 1:
        first = next(iter(own))
        other = next(name for name in own if own[name] != own[first])
        raise ValueError(
            f"{first} and {other} have different maps, so they cannot share a world; "
            f"set or sweep the world's own `{MAZE}` instead, with --env or in a study's `[env]`"
        )
    rows = _rows(next(iter(own.values()), default) if given is None else given, folder)
    moved = {name: _moved(specs[name], rows) for name in own if own[name] != rows}
    for name, spec in moved.items():
        _own_rows(name, spec)
    return {**specs, **moved}, rows


def require_same_maze(spec: Spec, mazes: Callable[[], Iterable[Any]], name: str = "") -> None:
    """For a world that is laid out already. It is asked for its `mazes` only if that matters."""
    if not spec.maps:
        return
    key, name = next(iter(spec.maps)), name or spec.checked.name
    for maze in mazes():
        if isinstance(maze, Grid) and _own_rows(name, spec) != _text(maze):
            raise ValueError(
                f"the map `{key}` of {name} is not the one that the world is laid out by; give the "
                f"spec that one, with `spec.with_params({key}=…)` or --set {key}=FILE"
            )


def recorded_mazes(settings: Mapping[str, Any]) -> list[Grid]:
    rows = settings.get(MAZE)
    return [grid_of((rows,))] if isinstance(rows, str) and rows.endswith("\n") else []


def _moved(spec: Spec, rows: str) -> Spec:
    key, grid = next(iter(spec.maps.items()))
    # The world's rows are those of its array, however the spec's own map was drawn.
    return spec.with_params({key: rows + f"axes {ROW_COLUMN}" * (grid.axes == XY)})


def _own_rows(name: str, spec: Spec) -> str | None:
    """Those of its first map. Any other may mark other regions, on the same floor."""
    grids = list(spec.maps.values())
    for key, grid in spec.maps.items():
        _require_cells(grid, f"the map `{key}` of {name}")
        if not np.array_equal(grid.floor, grids[0].floor):
            raise ValueError(f"the map `{key}` of {name} does not have the walls of the world's")
    return _text(grids[0]) if grids else None


def _rows(given: Any, folder: Path) -> str:
    try:
        grid = given_grid(given, folder)
    except MapError as fault:
        raise ValueError(f"in {MAZE}, {fault}") from None
    if grid is None:
        raise ValueError(
            f"{MAZE} should be a path, a name in the library, rows or a Grid, got {given!r:.40}"
        )
    _require_cells(grid, MAZE)
    return _text(grid)


def _require_cells(grid: Grid, what: str) -> None:
    if grid.cell_size != 1 or any(grid.origin):
        raise ValueError(
            f"{what} has a `cell_size` or an `origin`, but this world's positions count cells"
        )


def _text(grid: Grid) -> str:
    # The last line end tells a map of one row from a file's name.
    return "\n".join(write(grid.floor, grid.regions)) + "\n"
