"""Turns each `lookup` into arithmetic and `gather`, the one operation that a backend needs for it.

`gather` takes an element of the flat float64 array `params[node.data]`. Its argument is always
a whole number that lies within the array. A map's size and place become params too, so no
generated code depends on a field or its map.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from rewardlang.backends.program import Output, replaced
from rewardlang.fields._arguments import Floats
from rewardlang.ir import graph
from rewardlang.ir.graph import NAN, ONE, ZERO, Node, apply
from rewardlang.ir.lookups import Field
from rewardlang.ir.smoothing import SmoothValues

_TWO = graph.constant(2)


def with_gathers(
    outputs: Sequence[Output], params: Mapping[str, Any]
) -> tuple[list[Output], dict[str, Any]]:
    """The outputs without any `lookup`, and the params with all that they then read."""
    lowering = _Lowering(params)
    roots = graph.rewrite([output.node for output in outputs], lowering.lower)
    return replaced(outputs, roots), lowering.params


class _Lowering:
    def __init__(self, params: Mapping[str, Any]) -> None:
        self.params = dict(params)
        self._numbers: dict[object, int] = {}

    def lower(self, node: Node) -> Node:
        if node.op != "lookup":
            return node
        field: Field = node.data
        values, floor = field.values, field.values.floor
        # In half cells: where the position is, and the half cell of the map that is nearest to it.
        places, halves = [], []
        for axis, coordinate in enumerate(node.args):
            start = self._number(floor, f"origin {axis}", floor.start[axis])
            size = self._number(floor, "cell", field.grid.cell_size)
            places.append(apply("mul", apply("div", apply("sub", coordinate, start), size), _TWO))
            last = self._number(floor, f"last {axis}", floor.shape[axis] - 1)
            halves.append(apply("floor", apply("min", apply("max", places[axis], ZERO), last)))
        width = self._number(floor, "width", floor.shape[1])
        index = apply("add", apply("mul", halves[0], width), halves[1])
        is_number = apply("eq", index, index)
        index = apply("where", is_number, index, ZERO)
        if isinstance(values, SmoothValues):
            value = self._smooth(values, places, halves, index, width)
        else:
            cell = self._gather(floor, "table", floor.nearest, index)
            value = self._gather(field, "table", values.array, cell)
        return apply("where", is_number, value, NAN)

    def _smooth(
        self, values: SmoothValues, places: list[Node], halves: list[Node], index: Node, width: Node
    ) -> Node:
        """As `SmoothValues.at`."""
        floor = values.floor
        first, second = (
            self._gather(floor, f"face {axis}", floor.faces[axis], index) for axis in (0, 1)
        )
        index = apply("where", apply("lt", *map(_outwards, places, halves)), second, first)
        u, v = map(_outwards, places, (apply(op, index, width) for op in ("floordiv", "mod")))
        centre, along_u, along_v, twist = (
            self._gather(values, f"patch {number}", table, index)
            for number, table in enumerate(values.patches)
        )
        across = apply("mul", v, apply("add", along_v, apply("mul", u, twist)))
        return apply("add", centre, apply("add", apply("mul", u, along_u), across))

    def _number(self, owner: object, what: str, value: float) -> Node:
        return graph.param(self._named(owner, what, float(value)))

    def _gather(self, owner: object, what: str, table: Floats, index: Node) -> Node:
        return apply("gather", index, data=self._named(owner, what, table.ravel()))

    def _named(self, owner: object, what: str, value: Any) -> str:
        name = f"({what} {self._numbers.setdefault(owner, len(self._numbers))})"
        self.params[name] = value
        return name


def _outwards(place: Node, half: Node) -> Node:
    """Clipped with `where`, since at a tie `min` and `max` pass on only part of a gradient."""
    inside = apply("sub", place, half)
    capped = apply("where", apply("lt", ONE, inside), ONE, inside)
    inside = apply("where", apply("lt", inside, ZERO), ZERO, capped)
    is_later = apply("eq", apply("mod", half, _TWO), ONE)
    return apply("where", is_later, inside, apply("sub", ONE, inside))
