"""Maps drawn as text: `#` is a wall, `.` is floor, and a letter is floor in a region."""

import io
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rewardlang import limits
from rewardlang.fields._arguments import Mask
from rewardlang.fields._legend import REGION_FORM, XY, is_note, lettered, read_note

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


def read(text: str, **settings: Any) -> dict[str, Any]:
    """The arguments of `Grid.from_mask`. What the text states comes before the `settings`."""
    rows, notes = _lines(text.removeprefix("\ufeff"))
    if len(rows) == 1 and rows[0].cells.endswith((".map", ".txt")):
        raise rows[0].fault("this is the name of a file, where a map's own text is needed")
    _check_characters(rows)
    _check_outline(rows)
    joined = "".join(row.cells for row in rows)
    legend, stated = _read_notes(notes, set(joined) - set("#."))
    if len(legend) > limits.GRID_REGIONS:
        raise rows[0].fault(f"a map has at most {limits.GRID_REGIONS} regions, not {len(legend)}")
    settings |= stated
    codes = np.frombuffer(joined.encode("utf-32-le"), dtype="<u4").reshape(len(rows), -1)
    if settings.get("axes") == XY:
        codes = np.rot90(codes, -1)
    floor = codes != ord("#")
    if not floor.any():
        raise rows[0].fault(f"the map is all wall; {_LEGEND}")
    regions = {name: np.isin(codes, [*map(ord, letters)]) for name, letters in legend.items()}
    return {"mask": floor, "regions": regions, **settings}


def write(floor: Mask, regions: Mapping[str, Mask], axes: str = "") -> list[str]:
    """The rows, and then the legend if one is needed. Without `axes`, they are the array's rows."""
    if floor.ndim != 2:
        raise ValueError(f"only a 2-D grid can be written as text, and this is {floor.ndim}-D")
    cells, legend = lettered(floor, regions)
    return [*map("".join, (np.rot90(cells) if axes == XY else cells).tolist()), *legend]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _lines(text: str) -> tuple[list[_Row], list[_Row]]:
    """The rows of cells, and the lines above and below them."""
    rows: list[_Row] = []
    notes: list[_Row] = []
    for line, whole in enumerate(io.StringIO(text, newline=None), start=1):
        if not (typed := whole.strip()):
            continue
        row = _Row(line, whole[: whole.index(typed[0])], typed, _composed(typed))
        if is_note(row.cells):
            notes.append(row)
            if len(notes) > 2 * limits.GRID_REGIONS:
                raise row.fault(f"a map has at most {limits.GRID_REGIONS} regions")
            continue
        if rows and line > rows[-1].line + 1:
            _check_characters([row])
            if notes and notes[-1].line > rows[-1].line:
                raise notes[-1].fault("this stands between two rows; put it above or below the map")
            raise MapError("a blank line inside the map; remove it", rows[-1].line + 1)
        rows.append(row)
        if len(rows) * len(rows[0].cells) > limits.GRID_CELLS:
            raise row.fault(f"the map is past the limit of {limits.GRID_CELLS:,} cells")
    if not rows:
        raise MapError(f"the map is empty; {_LEGEND}", notes[0].line if notes else 1)
    return rows, notes


def _read_notes(
    notes: list[_Row], letters: set[str]
) -> tuple[dict[str, frozenset[str]], dict[str, Any]]:
    """The letters of each region, and the settings. A letter that no line takes names itself."""
    legend: dict[str, frozenset[str]] = {}
    settings: dict[str, Any] = {}
    places = {}
    for note in notes:
        try:
            name, value = read_note(note.cells)
        except ValueError as failure:
            raise note.fault(str(failure)) from None
        is_region = isinstance(value, frozenset)
        if name in (legend if is_region else settings):
            raise note.fault("this is given twice; keep one line for it")
        if is_region and not value <= letters:
            start = note.cells.index(":")
            cell = min(note.cells.index(letter, start) for letter in value - letters)
            hint = "a setting takes no colon" if name in ("axes", "diagonal") else REGION_FORM
            raise note.fault(f"no cell of the map has this letter; {hint}", cell)
        (legend if is_region else settings)[name], places[name] = value, note
    for letter in sorted(letters.difference(*legend.values())):
        if letter in legend:
            raise places[letter].fault(
                "a letter of the map has this name already; list it here too"
            )
        legend[letter] = frozenset(letter)
    return legend, settings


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
