"""A floor plan: its rooms, and the ways between them."""

import io
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse.csgraph import shortest_path

from rewardlang.fields import Grid, MapError
from rewardlang.fields._legend import is_note
from rewardlang.loading.imports import read_source
from rewardlang.syntax.diagnostics import nearest_or_all

# In the order that inputs.reward declares them.
KINDS = ("kitchen", "bathroom", "living", "bedroom", "hall")
KITCHEN, BATHROOM, LIVING, BEDROOM, HALL = range(5)
WALL, DOOR = -2, -1
# The air's step is a dense matrix over the floor.
MOST_ROOMS, MOST_CELLS, MOST_SIDE = 32, 1000, 200

_MARKS = "KTLB."
_NOUNS = ("kitchen", "bathroom", "living room", "bedroom", "hall")
_LEGEND = "use K kitchen, T bathroom, L living room, B bedroom, D door, '.' hall and '#' wall"
_BUNDLED = Path(__file__).parent / "layouts"

Integers = NDArray[np.int64]
# The error for a message and a cell.
Fault = Callable[[str, Any], MapError]


@dataclass(frozen=True, eq=False)
class FloorPlan:
    """Rooms are numbered by kind, and within a kind in reading order."""

    rooms: Integers  # For each place on the map: its room, DOOR or WALL.
    kinds: Integers
    moves: Integers  # [from, to]: how many moves the shortest way takes.
    via: Integers  # [from, to]: the next room on that way.

    @property
    def names(self) -> list[str]:
        counts, seen, names = Counter(self.kinds.tolist()), Counter[int](), []
        for kind in self.kinds.tolist():
            seen[kind] += 1
            names.append(f"{KINDS[kind]}{seen[kind] if counts[kind] > 1 else ''}")
        return names

    @property
    def cells(self) -> Integers:
        """The (row, column) of each cell that holds air: room by room, and then the doors."""
        return np.vstack([np.argwhere(self.rooms == n) for n in (*range(len(self.kinds)), DOOR)])

    @property
    def first_cells(self) -> Integers:
        """Where each room begins in `cells`, and where the last one ends."""
        return np.append(0, np.bincount(self.rooms[self.rooms >= 0]).cumsum())

    def bedrooms(self, residents: int) -> Integers:
        """Each resident's, dealt out in turn."""
        return np.resize(np.flatnonzero(self.kinds == BEDROOM), residents)


def load_plan(layout: Grid | str | os.PathLike[str]) -> FloorPlan:
    """From a bundled name, a path, a plan's text or a grid."""
    if isinstance(layout, Grid):
        return _parse(layout.to_ascii())
    name = os.fspath(layout)
    if "\n" in name or "\r" in name or name.startswith("#"):
        return _parse(name)
    bundled = {path.stem: path for path in sorted(_BUNDLED.glob("*.map"))}
    if not (path := bundled.get(name, Path(name))).is_file():
        raise ValueError(f"layout {name!r} is not a file; {nearest_or_all(name, bundled)}")
    try:
        return _parse(read_source(path, name).text)
    except MapError as fault:
        raise MapError(f"{fault.message} (in {name})", fault.line, fault.column) from None


@lru_cache(16)
def _parse(text: str) -> FloorPlan:
    def fault(message: str, cell: Any) -> MapError:
        lines = enumerate(io.StringIO(text.removeprefix("\ufeff"), newline=None), 1)
        number, line = [(number, line) for number, line in lines if line.strip()][cell[0]]
        return MapError(message, number, len(line) - len(line.lstrip()) + int(cell[1]) + 1)

    for row, line in enumerate(filter(None, map(str.strip, text.lstrip("\ufeff").splitlines()))):
        if is_note(line):
            raise fault("a plan holds only its rows, with no named regions or settings", (row, 0))
    marks = _marks(Grid.from_ascii(text), fault)
    rooms, kinds = np.full(marks.shape, WALL), list[int]()
    for kind, mark in enumerate(_MARKS):
        patches, count = ndimage.label(marks == mark)
        if not count and kind != HALL:
            raise fault(f"this plan has no {_NOUNS[kind]}; mark its floor with {mark}", (0, 0))
        rooms = np.where(patches, len(kinds) + patches - 1, rooms)
        kinds += [kind] * count
    if len(kinds) > MOST_ROOMS:
        first_extra = np.argwhere(rooms == MOST_ROOMS)[0]
        raise fault(f"a plan has at most {MOST_ROOMS} rooms, not {len(kinds)}", first_extra)
    moves = shortest_path(_join(rooms, marks == "D", len(kinds)), unweighted=True)
    # The largest connected part is the home, so that the room blamed is the one that is cut off.
    home = int(np.isfinite(moves).sum(axis=1).argmax())
    for room in np.flatnonzero(np.isinf(moves[home])):
        raise fault(
            f"this {_NOUNS[kinds[room]]} cannot be reached from the {_NOUNS[kinds[home]]}; "
            "put a door, D, in a wall between it and another room",
            np.argwhere(rooms == room)[0],
        )
    via = np.where(moves[:, :, None] <= 1, moves[None], np.inf).argmin(axis=1)
    return FloorPlan(rooms, np.array(kinds), moves.astype(np.int64), via)


def _marks(grid: Grid, fault: Fault) -> NDArray[np.str_]:
    if max(grid.shape) > MOST_SIDE or grid.floor.sum() > MOST_CELLS:
        raise fault(
            f"a plan has at most {MOST_CELLS:,} cells of floor and {MOST_SIDE} a side; "
            "draw it smaller, with a larger cell_size",
            (0, 0),
        )
    typed = np.array([list(row) for row in grid.to_ascii().split("\n")])
    marks = np.char.upper(typed)
    for cell in np.argwhere(~np.isin(marks, [*_MARKS, "D", "#"])):
        raise fault(f"unknown letter {str(typed[tuple(cell)])!r}; {_LEGEND}", cell)
    return marks


def _join(rooms: Integers, is_door: NDArray[np.bool_], count: int) -> NDArray[np.bool_]:
    """Which rooms touch or share a door. Marks those doors; any other, as a front door, is wall."""

    def beside(patch: NDArray[np.bool_]) -> Integers:
        return np.unique(rooms[ndimage.binary_dilation(patch) & (rooms >= 0)])

    joined = np.zeros((count, count), np.bool_)
    for room in range(count):
        joined[room, beside(rooms == room)] = True
    doors, door_count = ndimage.label(is_door)
    for door in range(1, door_count + 1):
        if len(sides := beside(doors == door)) > 1:
            joined[np.ix_(sides, sides)] = True
            rooms[doors == door] = DOOR
    return joined
