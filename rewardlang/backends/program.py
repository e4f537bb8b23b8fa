"""What a backend is asked to compute."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from rewardlang.ir import graph
from rewardlang.ir.graph import Axis, Node, Variable

Axes = tuple[Axis, ...]
Compute = Callable[[Sequence[Any]], Sequence[Any]]
# The results, and whether all those with no axes are finite.
Guarded = Callable[[Sequence[Any]], tuple[Sequence[Any], bool]]


class Output(NamedTuple):
    """A node, and the axes that its array must have after the batch axis."""

    node: Node
    axes: Axes = ()


def replaced(outputs: Iterable[Output], nodes: Iterable[Node]) -> list[Output]:
    return [Output(node, output.axes) for output, node in zip(outputs, nodes, strict=True)]


class Interface(NamedTuple):
    """What some outputs read. Of the leaves that stand for one variable, any gives its shape."""

    tables: list[str]
    variables: dict[Variable, Node]
    # Params and constant vectors.
    numbers: list[Node]
    # The params that are arrays to gather from.
    gathered: list[str]
    # The axes of every value on the way, and of every loop.
    shapes: set[Axes]

    @classmethod
    def of(cls, outputs: Sequence[Output]) -> "Interface":
        nodes = graph.walk(output.node for output in outputs)
        shapes = {node.axes for node in nodes} | {output.axes for output in outputs}
        shapes |= {(node.data,) for node in nodes if isinstance(node.data, Axis)}
        return cls(
            sorted({axis.table for shape in shapes for axis in shape} - {""}),
            {node.data: node for node in nodes if node.op == "variable"},
            [node for node in nodes if node.op == "param" or (node.op == "constant" and node.axes)],
            list(dict.fromkeys(node.data for node in nodes if node.op == "gather")),
            shapes,
        )

    def widths(self, lengths: Sequence[int]) -> dict[Axes, int]:
        """The elements that each shape has in one transition, given the length of each table."""
        rows = dict(zip(self.tables, lengths, strict=True))
        return {s: math.prod(axis.size or rows[axis.table] for axis in s) for s in self.shapes}


class Program(Protocol):
    """Outputs compiled, with the params filled in.

    Each array has the batch axis, of length `batch` or 1, and then its variable's axes.
    `rows` gives the length of each table. The results share memory with nothing.
    """

    variables: list[Variable]

    def prepared(self, batch: int, rows: Mapping[str, int], arrays: Sequence[Any]) -> Compute:
        """A function of these arrays, or of others with the same shapes, dtypes and layouts."""

    def guarded(
        self, batch: int, rows: Mapping[str, int], arrays: Sequence[Any], options: Sequence[int]
    ) -> Guarded | None:
        """The same, but it raises if given anything else, or a value past an enum's `options`.

        None unless the backend can tell that sooner than its caller could.
        """
        return None
