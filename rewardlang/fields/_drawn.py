"""Maps drawn as text: `#` is a wall, `.` is floor, and a letter is floor in a region."""

import io
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rewardlang import limits
from rewardlang.fields._arguments import Mask

_LEGEND = "use '#' for a wall, '.' for floor and a letter for a region"


class MapError(ValueError):
    """A fault in a map's text. `line` and `column` count from 1; `message` leaves them out."""

    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message, line, column)
        self.message, self.line, self.column = message, line, column

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}: {self.message}"


class _Row(NamedTuple):
    line: int
    indent: str
    typed: str
    cells: str

    def fault(self, message: str, cell: int = 0) -> MapError:
        # A decomposed accent takes a column of the text but no cell of the map.
        before = cell
        while len(_composed(self.typed[: before + 1])) <= cell and before < len(self.typed):
            before += 1
        return MapError(message, self.line, len(self.indent) + before + 1)


def read(text: str) -> tuple[Mask, dict[str, Mask]]:
    """The floor, and the regions by letter."""
    rows = _rows(text.removeprefix("\ufeff"))
    if len(rows) == 1 and rows[0].cells.endswith((".map", ".txt")):
        raise rows[0].fault("this is the name of a file, where a map's own text is needed")
    _check_characters(rows)
    _check_outline(rows)
    joined = "".join(row.cells for row in rows)
    codes = np.frombuffer(joined.encode("utf-32-le"), dtype="<u4").reshape(len(rows), -1)
    letters = sorted(set(joined) - set("#."))
    if len(letters) > limits.GRID_REGIONS:
        raise rows[0].fault(f"a map has at most {limits.GRID_REGIONS} regions, not {len(letters)}")
    floor = codes != ord("#")
    if not floor.any():
        raise rows[0].fault(f"the map is all wall; {_LEGEND}")
    return floor, {letter: codes == ord(letter) for letter in letters}


def write(floor: Mask, regions: Mapping[str, Mask]) -> str:
    if floor.ndim != 2:
        raise ValueError(f"only a 2-D grid can be written as text, and this is {floor.ndim}-D")
    cells = np.where(floor, ".", "#")
    for name, region in regions.items():
        if len(name) != 1 or not name.isalpha():
            raise ValueError(f"region {name!r} cannot be written as text: name it by one letter")
        if (cells[region] != ".").any():
            raise ValueError(f"region {name!r} cannot be written as text: it overlaps another")
        cells[region] = name
    return "\n".join("".join(row) for row in cells.tolist())


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _rows(text: str) -> list[_Row]:
    rows: list[_Row] = []
    for line, whole in enumerate(io.StringIO(text, newline=None), start=1):
        if not (typed := whole.strip()):
            continue
        if rows and line > rows[-1].line + 1:
            raise MapError("a blank line inside the map; remove it", rows[-1].line + 1)
        rows.append(_Row(line, whole[: whole.index(typed[0])], typed, _composed(typed)))
        if len(rows) * len(rows[0].cells) > limits.GRID_CELLS:
            raise rows[-1].fault(f"the map is past the limit of {limits.GRID_CELLS:,} cells")
    if not rows:
        raise MapError(f"the map is empty; {_LEGEND}")
    return rows


def _check_characters(rows: list[_Row]) -> None:
    for row in rows:
        unknown = [mark for mark in set(row.cells) if mark not in "#." and not mark.isalpha()]
        if unknown:
            cell = min(map(row.cells.index, unknown))
            mark = row.cells[cell]
            if mark.isspace():
                what = f"a {'tab' if mark == chr(9) else 'space'} inside the map"
            else:
                what = f"unknown character {mark!r}"
            raise row.fault(f"{what}; {_LEGEND}", cell)


def _check_outline(rows: list[_Row]) -> None:
    # The first row of a triple-quoted string may follow the quotes, with no indentation.
    aligned = rows[1:] if rows[0].line == 1 and not rows[0].indent else rows
    width = len(rows[0].cells)
    for row in aligned:
        first = aligned[0]
        if all(row.indent.expandtabs(n) != first.indent.expandtabs(n) for n in (4, 8)):
            raise row.fault(
                f"this row is not indented like line {first.line}, and a space is not a cell; "
                + _LEGEND
            )
        if len(row.cells) != width:
            raise row.fault(
                f"this row has {len(row.cells)} cells, but the first has {width}",
                min(len(row.cells), width),
            )
