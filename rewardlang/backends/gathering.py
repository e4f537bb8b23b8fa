"""Turns each `lookup` into arithmetic and `gather`, the one operation that a backend needs for it.

`gather` takes an element of the flat float64 array `params[node.data]`. Its argument is always
a whole number that lies within the array. A map's size and place become params too, so no
generated code depends on a field or its map.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from rewardlang.backends.program import Output, replaced
from rewardlang.ir import graph
from rewardlang.ir.graph import NAN, ZERO, Node, apply
from rewardlang.ir.lookups import Field

_TWO = graph.constant(2)


def with_gathers(
    outputs: Sequence[Output], params: Mapping[str, Any]
) -> tuple[list[Output], dict[str, Any]]:
    """The outputs without any `lookup`, and the params with all that they then read."""
    values = dict(params)
    numbers: dict[object, int] = {}

    def named(owner: object, what: str, value: Any) -> str:
        name = f"({what} {numbers.setdefault(owner, len(numbers))})"
        values[name] = value
        return name

    def lower(node: Node) -> Node:
        if node.op != "lookup":
            return node
        field: Field = node.data
        grid, floor = field.grid, field.values.floor

        def number(what: str, value: float) -> Node:
            return graph.param(named(grid, what, float(value)))

        halves = []
        for axis, coordinate in enumerate(node.args):
            offset = apply("sub", coordinate, number(f"origin {axis}", floor.start[axis]))
            half = apply("mul", apply("div", offset, number("cell", grid.cell_size)), _TWO)
            last = number(f"last {axis}", floor.shape[axis] - 1)
            halves.append(apply("floor", apply("min", apply("max", half, ZERO), last)))
        index = apply("add", apply("mul", halves[0], number("width", floor.shape[1])), halves[1])
        is_number = apply("eq", index, index)
        value = apply("where", is_number, index, ZERO)
        for owner, table in ((grid, floor.nearest), (field, field.values.array)):
            value = apply("gather", value, data=named(owner, "table", table.ravel()))
        return apply("where", is_number, value, NAN)

    roots = graph.rewrite([output.node for output in outputs], lower)
    return replaced(outputs, roots), values
