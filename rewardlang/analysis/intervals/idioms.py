"""Shapes in the graph whose bounds are tighter than those of their parts."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rewardlang.analysis.intervals.arithmetic import EPSILON, padded
from rewardlang.analysis.intervals.conditions import Lookup, square_base
from rewardlang.analysis.intervals.interval import (
    ANYTHING,
    FALSE,
    INF,
    NOT_ZERO,
    TINY,
    TRUE,
    Interval,
    between,
    is_open,
    truth,
)
from rewardlang.ir import graph
from rewardlang.ir.components import Input
from rewardlang.ir.graph import Axis, Node, apply
from rewardlang.ir.operations import REDUCTIONS

_HALF, _ALL_FOUR = graph.constant(0.5), graph.constant((0, 1, 2, 3))
# A value without a range is taken to wrap round no more often than this.
_TURNS = 1e6


class Generator(NamedTuple):
    axes: tuple[Axis, ...]
    kept: Node
    element: Node

    def over_kept(self, op: str) -> Node:
        node = self.kept if op == "any" else graph.as_number(self.kept)
        return graph.reduced(op, node, reversed(self.axes))


def generators(reduction: Node) -> Iterator[Generator]:
    """Each generator that this `sum`, `least` or `greatest` may have been written as."""
    body, axes = reduction, list[Axis]()
    while body.op == reduction.op:
        axes.append(body.data)
        body = body.args[0]
        yield Generator(tuple(axes), graph.TRUE, body)
    if body.op == "where" and body.args[2] is graph.constant(REDUCTIONS[reduction.op].empty):
        yield Generator(tuple(axes), body.args[0], body.args[1])


def wrapped(difference: Node, look: Lookup) -> Interval:
    """`x - size * floor(x / size + 0.5)`, as in `torus_offset`, is within half of `size` of 0."""
    x, whole_turns = difference.args
    if whole_turns.op != "mul" or whole_turns.args[1].op != "floor":
        return ANYTHING
    size, turns = whole_turns.args
    if turns.args[0] is not apply("add", apply("div", x, size), _HALF):
        return ANYTHING
    reach, period = look(x), look(size)
    if not (reach.is_finite and period.is_bounded and period.gap > EPSILON):
        return ANYTHING
    longest = period.magnitude
    furthest = _TURNS * longest if is_open(reach.magnitude) else reach.magnitude
    return padded(between(-longest / 2, longest / 2, True), 4 * EPSILON * (furthest + longest))


def compared(node: Node, facts: Mapping[Node, Interval], look: Lookup) -> Interval:
    """`a - b` or `a / b`, where a condition has compared `a` with `b`."""
    a, b = node.args
    result = ANYTHING
    for small, large in ((a, b), (b, a)):
        is_less = facts.get(apply("lt", small, large)) == TRUE
        is_less |= facts.get(apply("le", large, small)) == FALSE
        is_at_most = is_less or facts.get(apply("le", small, large)) == TRUE
        is_at_most |= facts.get(apply("lt", large, small)) == FALSE
        differ = facts.get(apply("ne", small, large)) == TRUE
        differ |= facts.get(apply("eq", small, large)) == FALSE
        if node.op == "sub" and differ:
            result = result.meet(NOT_ZERO)
        if node.op == "sub" and is_at_most:
            gap = TINY * is_less
            side = between(-INF, -gap, True) if small is a else between(gap, INF, True)
            result = result.meet(side)
        if node.op == "div" and is_at_most and small is a and look(a).low >= 0:
            result = result.meet(between(0.0, 1.0, True))
    return result


def ordered(node: Node, facts: Mapping[Node, Interval], look: Lookup) -> Interval:
    """A comparison or difference of `a` and `b`, where one is known to be at least the other."""
    a, b = node.args
    if look(a).nan or look(b).nan:
        return ANYTHING
    is_below, is_above = _is_at_most(a, b), _is_at_most(b, a)
    if node.op == "sub":
        return between(0.0 if is_above else -INF, 0.0 if is_below else INF, True)
    gap = compared(apply("sub", a, b), facts, look) if facts else ANYTHING
    can_be = {
        "lt": not is_above and gap.low < 0,
        "eq": gap.holds(0),
        "gt": not is_below and gap.high > 0,
    }
    holding = {"le": ("lt", "eq"), "ne": ("lt", "gt")}.get(node.op, (node.op,))
    outcomes = {how in holding for how, is_possible in can_be.items() if is_possible}
    return truth(True in outcomes, False in outcomes)


def _is_at_most(a: Node, b: Node) -> bool:
    return a is b or (b.op == "max" and a in b.args) or (a.op == "min" and b in a.args)


def unit_length(total: Node, inputs: Mapping[str, Input]) -> Interval:
    """The squares of a quaternion's four numbers add up to 1, but for a simulator's rounding."""
    base = square_base(total.args[0]) if total.op == "sum" and total.data.is_lane else None
    if base is None or base.op != "pick" or base.args[1] is not _ALL_FOUR:
        return ANYTHING
    leaf = base.args[0]
    given = inputs.get(leaf.data.name) if leaf.op == "variable" else None
    return between(1 - 1e-6, 1 + 1e-6) if given and given.type.is_quaternion else ANYTHING


def in_right_half(angle: Node, look: Lookup) -> Interval:
    """`atan2(y, x)` where x is not negative."""
    y, x = angle.args
    if not (look(x).low > 0 or (look(x).low == 0 and zero_is_positive(x, look))):
        return ANYTHING
    quarter = padded(between(-math.pi / 2, math.pi / 2, True))
    return quarter.meet(between(0.0, INF, True)) if look(y).low >= 0 else quarter


def zero_is_positive(node: Node, look: Lookup) -> bool:
    """Whether a divisor is never -0.0, which would turn the sign of the result."""
    while node.op in ("sqrt", "sum", "pick"):
        node = node.args[0]
    is_size = node.op in ("abs", "number", "exp") or square_base(node) is not None
    return is_size or (node.op == "variable" and look(node).low >= 0)
