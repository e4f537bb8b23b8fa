"""A file as an editor holds it, and the way between its positions and the checker's spans."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from rewardlang.semantics.checker import Survey
from rewardlang.syntax.diagnostics import SpecError
from rewardlang.syntax.formatter import format_source
from rewardlang.syntax.source import Source, Span

# Not `str.splitlines`, which also breaks at form feeds and U+2028.
_LINE_END = re.compile(r"\r\n|\r|\n")
_BOM = "\ufeff"


class Document:
    """The editor counts code units of `text`. The checker counts characters of `source`, which
    has no BOM, one kind of line end and composed accents."""

    def __init__(self, uri: str, path: Path, text: str, encoding: str) -> None:
        self.uri, self.path, self.text, self.encoding = uri, path, text, encoding
        self.source = Source.from_text(text, str(path), path)
        self._units = PositionCodec(encoding).client_num_units
        self._lines = _LINE_END.split(text)
        self._starts = [0, *(found.end() for found in re.finditer("\n", self.source.text))]
        self._surveys: dict[str, Survey] = {}

    def survey(self, text: str | None = None) -> Survey:
        """Of the source, or of a text with the same offsets in its place."""
        text = self.source.text if text is None else text
        if text not in self._surveys:
            self._surveys[text] = Survey(Source(text, self.source.name, self.path))
        return self._surveys[text]

    def offset(self, position: types.Position) -> int:
        if position.line >= len(self._lines):
            return len(self.source.text)
        line = self._lines[position.line]
        column = bisect_left(
            range(len(line)), position.character, key=lambda end: self._units(line[:end])
        )
        return self._starts[position.line] + self._composed(position.line, column)

    def position(self, offset: int) -> types.Position:
        row = bisect_right(self._starts, offset) - 1
        line, column = self._lines[row], offset - self._starts[row]
        ends = range(len(line) + 1)
        end = bisect_right(ends, column, key=lambda end: self._composed(row, end)) - 1
        return types.Position(row, self._units(line[:end]))

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))

    def location(self, span: Span) -> types.Location | None:
        """Of a span in this file or another."""
        source = span.source
        if source.path == self.path:
            return types.Location(self.uri, self.range(span.start, span.end))
        # A map with an error has only its name, and blanks for its text.
        path = Path(source.name) if source.is_withheld else source.path
        if path is None:
            return None
        text = source.text
        if text and source.path:
            # Its accents may be decomposed. Editors do not show its BOM.
            with suppress(OSError, UnicodeError):
                text = path.read_text("utf-8-sig")
        other = Document(path.resolve().as_uri(), path, text, self.encoding)
        return types.Location(other.uri, other.range(span.start, span.end))

    @cached_property
    def formatting(self) -> list[types.TextEdit]:
        """As `fmt` does it, but with the BOM and the line ends left to the editor."""
        try:
            text = format_source(self.source)
        except SpecError:
            return []
        if text == self.source.text:
            return []
        line_end = found[0] if (found := _LINE_END.search(self.text)) else "\n"
        return [types.TextEdit(self.range(0, len(self.source.text)), text.replace("\n", line_end))]

    def _composed(self, row: int, end: int) -> int:
        """The length in the source of the beginning of a line."""
        text = self._lines[row][:end]
        return len(unicodedata.normalize("NFC", text if row else text.removeprefix(_BOM)))
