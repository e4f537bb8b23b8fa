"""The rows of a map: read from a file, or typed in a spec, and written back as a spec's text."""

import os
from collections.abc import Sequence
from pathlib import Path

from rewardlang import limits
from rewardlang.fields import Grid, MapError
from rewardlang.fields._drawn import read
from rewardlang.fields._grid import SUFFIXES
from rewardlang.fields._legend import ROW_COLUMN, is_note, read_note
from rewardlang.ir.lookups import built_once
from rewardlang.loading.library import locate
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import SpecError, error
from rewardlang.syntax.source import Source, Span

Rows = tuple[str, ...]

_LEGEND = "a map holds `#` for a wall, `.` for floor and letters for regions, in rows of one length"
# Line ends and indentation come on top of the cells.
_MOST_CHARACTERS = 2 * limits.MAP_CELLS


def grid_of(
    rows: Rows,
    cell_size: float = 1.0,
    diagonal: bool = True,
    origin: tuple[float, ...] = (0, 0),
    axes: str = ROW_COLUMN,
) -> Grid:
    return built_once(_parsed, "\n".join(rows), cell_size, diagonal, origin, axes)


def _parsed(
    text: str, cell_size: float, diagonal: bool, origin: tuple[float, ...], axes: str
) -> Grid:
    parts = read(text, cell_size=cell_size, diagonal=diagonal, origin=origin, axes=axes)
    return Grid.from_mask(**parts)


def stated_settings(rows: Rows) -> set[str]:
    notes = map(read_note, filter(is_note, rows))
    return {name for name, value in notes if not isinstance(value, frozenset)}


def given_rows(given: object, folder: Path = Path()) -> Rows | None:
    """From a caller's rows, text, path or name in the library; None for anything else."""
    if isinstance(given, list | tuple) and all(isinstance(row, str) for row in given):
        given = "\n".join(given) + "\n"
    if not isinstance(given, str | os.PathLike):
        return None
    if "\n" not in (text := os.fspath(given)):
        return read_rows(text, folder, None)
    grid_of((text,))
    return tuple(filter(None, map(str.strip, Source.from_text(text).text.split("\n"))))


def given_grid(given: object, folder: Path = Path()) -> Grid | None:
    """From a `Grid` too."""
    if rows := given_rows(given, folder):
        return grid_of(rows)
    return given if isinstance(given, Grid) else None


def read_rows(name: str, folder: Path, span: Span | None) -> Rows:
    """`span` is where a spec names the file; the user's own code or command has none.

    A spec may be a stranger's, so nothing of a file that is not a map is ever quoted.
    """
    try:
        # A link is judged by what it leads to.
        if span and not _is_within(folder / name, folder):
            message = "a spec can read a map only from its own folder, one below it, or the library"
            raise error("map", message, span, "copy the map there")
        path = locate(name, folder, ".map")
        if path.resolve().suffix.lower() not in SUFFIXES:
            raise error("map", "a map is read only from a .map or .txt file", span)
        with path.open(encoding="utf-8") as file:
            text = file.read(_MOST_CHARACTERS + 1)
    except (OSError, UnicodeDecodeError) as failure:
        reason = failure.strerror if isinstance(failure, OSError) else "it is not UTF-8 text"
        hint = "the path is relative to this file" if span else None
        raise error("map", f'cannot read the map "{name}": {reason}', span, hint) from None
    if len(text) > _MOST_CHARACTERS:
        raise too_many_cells(span)
    lines = tuple(Source.from_text(text).text.split("\n"))
    try:
        grid_of(lines)
        if "#" not in text and "." not in text:
            raise MapError("there is no `#` or `.` here, so this does not look like a map")
    except MapError as fault:
        raise _in_file(fault, os.path.normpath(path), span) from None
    return tuple(filter(None, map(str.strip, lines)))


def _is_within(path: Path, folder: Path) -> bool:
    return "\0" not in str(path) and Path(os.path.realpath(path)).is_relative_to(folder.resolve())


def _in_file(fault: MapError, name: str, span: Span | None) -> SpecError:
    message = fault.message.partition(";")[0]
    if message.startswith("unknown character"):
        message = "this character is not a wall, floor or a letter"
    blank = "\n" * (fault.line - 1) + " " * (fault.column - 1)
    place = Span(Source(blank, name, is_withheld=True), len(blank), len(blank))
    return error("map", message, place, _hint(fault) + (f" (read at {span})" if span else ""))


def _hint(fault: MapError) -> str:
    advice = fault.message.partition("; ")[2]
    return _LEGEND if not advice or "for a wall" in advice else advice


def typed_rows(drawing: tree.Expr) -> Rows:
    """The rows of a list of strings, once they are known to make a map."""
    items = drawing.items if isinstance(drawing, tree.Vector) else (drawing,)
    texts = [item for item in items if isinstance(item, tree.Text)]
    if len(texts) < len(items):
        wrong = next(item for item in items if not isinstance(item, tree.Text))
        hint = 'write `"maze.map"`, or `["###", "#G#", "###"]`'
        raise error("type", "a map is a file's name, or a list of quoted rows", wrong.span, hint)
    rows = tuple(text.value for text in texts)
    try:
        grid_of(rows)
    except MapError as fault:
        row = texts[fault.line - 1].span
        start = min(row.start + fault.column, row.end - 1)
        place = Span(row.source, start, start + 1)
        raise error("map", fault.message.partition(";")[0], place, _hint(fault)) from None
    return rows


def rows_text(rows: Sequence[str]) -> str:
    return "[\n" + "".join(f'    "{row}",\n' for row in rows) + "]"


def too_many_cells(span: Span | None) -> SpecError:
    return error("limit", f"the maps have more than {limits.MAP_CELLS:,} cells in all", span)
