"""A nest of loops, to which statements can be added at any depth and in any order."""

from collections.abc import Iterator
from typing import NamedTuple

from rewardlang.backends.numba.library import PARTIALS, operation

# Over the pairs of a table this short, vectorising costs more than it saves.
_FEW_ROWS = 11


class Range(NamedTuple):
    stop: str
    start: str = "0"
    # Of a loop over the rows before or after another: the length of their table.
    rows: str = ""


class Reduction(NamedTuple):
    """After its loop, `name` is `op` over `initial` and each pass's `element`."""

    name: str
    op: str
    initial: str
    element: str


class Scope:
    """The body of a loop, or of the kernel.

    It runs stage by stage: first the loops of a stage, then the statements that may read them.
    """

    def __init__(self, depth: int = 0) -> None:
        self.depth = depth
        self.index = Value(f"i{depth}", self)
        self.reductions: list[Reduction] = []
        self._loops: dict[int, dict[tuple[Range, bool], Scope]] = {}
        self._statements: dict[int, list[str]] = {}

    def add(self, stage: int, statement: str) -> None:
        self._statements.setdefault(stage, []).append(statement)

    def loop(self, stage: int, over: Range, reduces: bool = False) -> "Scope":
        """Loops of one stage cannot read each other, so those over one range are one loop."""
        return self._loops.setdefault(stage, {}).setdefault((over, reduces), Scope(self.depth + 1))

    def lines(self) -> Iterator[str]:
        for stage in sorted({*self._loops, *self._statements}):
            for (over, reduces), loop in self._loops.get(stage, {}).items():
                if over.rows:
                    yield f"if {over.rows} <= {_FEW_ROWS}:"
                    yield from _indented(loop.one_by_one(over))
                    yield "else:"
                    yield from _indented(loop.in_blocks(over))
                else:
                    yield from loop.in_blocks(over) if reduces else loop.one_by_one(over)
            yield from self._statements.get(stage, ())

    def one_by_one(self, over: Range) -> Iterator[str]:
        for name, _, initial, _ in self.reductions:
            yield f"{name} = {initial}"
        yield f"for {self.index.code} in range({over.start}, {over.stop}):"
        yield from _indented(self.lines())
        for name, op, _, element in self.reductions:
            yield f"    {name} = {operation(op, name, element)}"

    def in_blocks(self, over: Range) -> Iterator[str]:
        """Each pass of a block adds to a partial result of its own, so the block vectorises."""
        first, slot = f"j{self.depth}", f"k{self.depth}"
        for name, _, initial, _ in self.reductions:
            yield f"{name}_parts = partials({initial})"
        yield f"for {first} in range({over.start}, {over.stop}, {PARTIALS}):"
        yield f"    for {slot} in range(min({PARTIALS}, {over.stop} - {first})):"
        yield f"        {self.index.code} = {first} + {slot}"
        yield from _indented(_indented(self.lines()))
        for name, op, _, element in self.reductions:
            part = f"{name}_parts[{slot}]"
            yield f"        {part} = {operation(op, part, element)}"
        for name, op, _, _ in self.reductions:
            yield f"{name} = combine_{op}({name}_parts)"


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)


class Value(NamedTuple):
    """A name or a literal, and the scope and stage from which it is known."""

    code: str
    scope: Scope
    stage: int = 0


def innermost(*scopes: Scope) -> Scope:
    return max(scopes, key=lambda scope: scope.depth)
