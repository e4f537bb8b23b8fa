"""Splits short vectors into one node per component, folding constants on the way."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

from rewardlang import limits
from rewardlang.ir import graph
from rewardlang.ir.folding import fold
from rewardlang.ir.graph import Axis, Node, apply
from rewardlang.ir.operations import REDUCTIONS

Numbers = float | tuple[float, ...]


def as_numbers(array: Any) -> Numbers:
    return tuple(map(float, array)) if array.ndim else float(array)


class TooLarge(Exception):
    """Unrolling would make more nodes than the limit."""


def unroll(
    roots: Sequence[Node], width: float, simplify: Callable[[Node], Node] = fold
) -> list[Node]:
    """Equivalent nodes in which nothing is computed along a vector of at most `width`."""
    unroller = _Unroller(width, simplify)
    nodes = graph.walk(roots)
    copies = sum(math.prod(axis.size for axis in unroller.short(node)) for node in nodes)
    if copies > len(nodes) + limits.EXPANDED_EXPRESSIONS:
        raise TooLarge
    for node in nodes:
        unroller.add(node)
    # A variable that is only handed on need not be taken apart.
    return [root if root.op == "variable" else unroller.whole(root, {}) for root in roots]


def unroll_if_small(
    roots: Sequence[Node], width: float, simplify: Callable[[Node], Node] = fold
) -> list[Node]:
    """As `unroll`, but only simplified if that would be too large."""
    try:
        return unroll(roots, width, simplify)
    except TooLarge:
        return graph.rewrite(roots, simplify)


def static_value(node: Node, params: Mapping[str, Numbers]) -> Numbers | None:
    """The value of an expression of constants and the given params; None if it reads more."""
    if node.op != "constant":
        if any(leaf.op in ("variable", "reference") for leaf in graph.walk([node])):
            return None
        try:
            [node] = unroll(graph.with_params([graph.as_number(node)], params), math.inf)
        except TooLarge:
            return None
    if node.op != "constant":
        return None
    return node.data if node.axes else float(node.data)


class _Unroller:
    def __init__(self, width: float, simplify: Callable[[Node], Node]) -> None:
        self._width, self._simplify = width, simplify
        self._copies: dict[Node, dict[tuple[int, ...], Node]] = {}

    def short(self, node: Node) -> list[Axis]:
        return [axis for axis in node.axes if self._is_short(axis)]

    def add(self, node: Node) -> None:
        axes = self.short(node)
        self._copies[node] = {
            indices: self._copy(node, dict(zip(axes, indices, strict=True)))
            for indices in itertools.product(*(range(axis.size) for axis in axes))
        }

    def whole(self, node: Node, place: dict[Axis, int]) -> Node:
        """Put the copies together again, along the axes that `place` leaves open."""
        for axis in self.short(node):
            if axis not in place:
                parts = (self.whole(node, place | {axis: i}) for i in range(axis.size))
                return self._simplify(apply("stack", *parts, data=axis))
        return self._at(node, place)

    def _is_short(self, axis: Axis) -> bool:
        return not axis.table and axis.size <= self._width

    def _at(self, node: Node, place: dict[Axis, int]) -> Node:
        return self._copies[node][tuple(place[axis] for axis in self.short(node))]

    def _along(self, node: Node, axis: Axis, place: dict[Axis, int]) -> list[Node]:
        return [self._at(node, place | {axis: i}) for i in range(axis.size)]

    def _copy(self, node: Node, place: dict[Axis, int]) -> Node:
        if not node.args:
            return _leaf_at(node, place)
        axis = node.data
        if isinstance(axis, Axis) and self._is_short(axis):
            if node.op == "stack":
                return self._at(node.args[place[axis]], place)
            if node.op == "pick":
                return self._pick(node.args[0], axis, self._at(node.args[1], place), place)
            op = REDUCTIONS[node.op].repeats
            parts = self._along(node.args[0], axis, place)
            return reduce(lambda left, right: self._simplify(apply(op, left, right)), parts)
        args = (self._at(arg, place) for arg in node.args)
        return self._simplify(apply(node.op, *args, data=axis))

    def _pick(self, body: Node, axis: Axis, index: Node, place: dict[Axis, int]) -> Node:
        if index.op == "constant" and not index.axes:
            if not graph.is_position(index.data, axis.size):
                return graph.NAN
            return self._at(body, place | {axis: int(index.data) % axis.size})
        stacked = self._simplify(apply("stack", *self._along(body, axis, place), data=axis))
        return apply("pick", stacked, index, data=axis)


def _leaf_at(leaf: Node, place: dict[Axis, int]) -> Node:
    for axis, index in place.items():
        if leaf.op == "constant":
            return graph.constant(leaf.data[index])
        if leaf.op == "position":
            return graph.constant(index)
        leaf = graph.pick(leaf, axis, graph.constant(index))
    return leaf
