"""A nest of loops, to which statements can be added at any depth and in any order."""

from collections.abc import Iterator
from typing import NamedTuple

from rewardlang.backends.numba_kernels import PARTIALS


class Scope:
    """The body of a loop, or of the kernel.

    It runs stage by stage: first the loops of a stage, then the statements that may read them.
    """

    def __init__(self, depth: int = 0, size: str = "", in_blocks: bool = False) -> None:
        self.depth, self.in_blocks, self._size = depth, in_blocks, size
        self.index = Value(f"i{depth}", self)
        # Which partial result this pass of a loop in blocks adds to.
        self.slot = f"k{depth}"
        # Statements that run just ahead of this loop.
        self.before: list[str] = []
        self._loops: dict[int, dict[tuple[str, bool], Scope]] = {}
        self._statements: dict[int, list[str]] = {}

    def add(self, stage: int, statement: str) -> None:
        self._statements.setdefault(stage, []).append(statement)

    def loop(self, stage: int, size: str, in_blocks: bool = False) -> "Scope":
        """Loops of one stage cannot read each other, so those of equal length are one loop."""
        loops = self._loops.setdefault(stage, {})
        return loops.setdefault((size, in_blocks), Scope(self.depth + 1, size, in_blocks))

    def lines(self) -> Iterator[str]:
        for stage in sorted({*self._loops, *self._statements}):
            for loop in self._loops.get(stage, {}).values():
                yield from loop.before
                yield from loop._as_loop()
            yield from self._statements.get(stage, ())

    def _as_loop(self) -> Iterator[str]:
        index, start, size = self.index.code, f"j{self.depth}", self._size
        if not self.in_blocks:
            yield f"for {index} in range({size}):"
            yield from (f"    {line}" for line in self.lines())
            return
        yield f"for {start} in range(0, {size}, {PARTIALS}):"
        yield f"    for {self.slot} in range(min({PARTIALS}, {size} - {start})):"
        yield f"        {index} = {start} + {self.slot}"
        yield from (f"        {line}" for line in self.lines())


class Value(NamedTuple):
    """A name or a literal, and the scope and stage from which it is known."""

    code: str
    scope: Scope
    stage: int = 0


def innermost(*scopes: Scope) -> Scope:
    return max(scopes, key=lambda scope: scope.depth)
