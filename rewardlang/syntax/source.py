"""The text of a spec, and places in it."""

import unicodedata
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, eq=False)
class Source:
    text: str = field(repr=False)
    name: str = "<spec>"
    path: Path | None = None
    # Only its lines and columns are known, since it may be a file that must not be quoted.
    is_withheld: bool = False

    @classmethod
    def from_text(cls, text: str, name: str = "<spec>", path: Path | None = None) -> "Source":
        """Remove the differences between editors: BOM, line ends, decomposed accents."""
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        return cls(unicodedata.normalize("NFC", text), name, path)


@dataclass(frozen=True, slots=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def line_text(self) -> str:
        """The whole of the line on which the span starts."""
        return self.source.text[self.start - self.column + 1 :].partition("\n")[0]

    @property
    def excerpt(self) -> str:
        """The text on one short line, to quote in a message."""
        text = " ".join(self.text.split())
        return text if len(text) <= 60 else text[:59] + "…"

    def to(self, other: "Span") -> "Span":
        return Span(self.source, self.start, other.end)

    def contains(self, other: "Span") -> bool:
        return self.source is other.source and self.start <= other.start and other.end <= self.end

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"


def printable(text: str) -> str:
    """Replace control characters, so that a user's text cannot steer the terminal."""
    return "".join(
        character
        if character.isprintable() or (character.isspace() and character in "\n\t\xa0")
        else "\ufffd"
        for character in text
    )


def replace_spans(text: str, replacements: list[tuple[Span, str]]) -> str:
    """Apply replacements that do not overlap."""
    pieces, position = [], 0
    for span, new in sorted(replacements, key=lambda replacement: replacement[0].start):
        pieces += [text[position : span.start], new]
        position = span.end
    return "".join([*pieces, text[position:]])
