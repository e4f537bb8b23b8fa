"""What a benchmark finds, as Markdown that reads well in a terminal too."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple


class Table(NamedTuple):
    """`name` marks its place in the docs. The first column is text, and the rest are figures."""

    name: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        widths = [max(3, *map(len, cells)) for cells in zip(self.heading, *self.rows, strict=True)]
        rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
        lines = (
            [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
            for first, *rest in (self.heading, rule, *self.rows)
        )
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


class Target(NamedTuple):
    claim: str
    measured: float
    least: float = -inf
    most: float = inf
    unit: str = "×"

    def row(self) -> list[str]:
        bound = f"≥ {self.least:g}" if self.most == inf else f"≤ {self.most:g}"
        is_met = self.least <= self.measured <= self.most
        measured = figure(self.measured) + self.unit
        return [self.claim, bound + self.unit, measured, "met" if is_met else "**missed**"]


Findings = Iterator[Table | Target]


def figure(value: float) -> str:
    """To about three digits."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def ratio(value: float) -> str:
    return f"{figure(value)}×"
