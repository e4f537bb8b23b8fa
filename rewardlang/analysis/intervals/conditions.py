"""What the outcome of an expression says about its parts."""

import math
from collections.abc import Callable

from rewardlang.analysis.intervals.arithmetic import EPSILON, negate, operate, padded
from rewardlang.analysis.intervals.interval import (
    FALSE,
    FINITE,
    INF,
    NOT_ZERO,
    TRUE,
    Interval,
    between,
)
from rewardlang.ir.graph import Node

Fact = tuple[Node, Interval]
Lookup = Callable[[Node], Interval]


def alternatives(node: Node, value: Interval) -> list[Fact]:
    """Facts of which at least one holds."""
    is_open_choice = (node.op, value) in (("or", TRUE), ("and", FALSE))
    return [(arg, value) for arg in node.args] if is_open_choice else []


def consequences(node: Node, value: Interval, look: Lookup) -> list[Fact]:
    """Facts that all hold when `node` lies in `value`."""
    if not node.is_bool:
        return [] if value.nan else _of_number(node, value, look)
    if not value.is_point:
        return []
    holds = value == TRUE
    match node.op, holds:
        case ("and", True) | ("or", False):
            return [(arg, value) for arg in node.args]
        case "not", _:
            return [(node.args[0], FALSE if holds else TRUE)]
        case "isfinite", True:
            return [(node.args[0], FINITE)]
        case ("lt" | "le", _):
            return _ordered(node, holds, look)
        case ("eq", True) | ("ne", False):
            a, b = node.args
            return [(a, look(b)._replace(nan=False)), (b, look(a)._replace(nan=False))]
        case ("eq", False) | ("ne", True):
            pairs = node.args, node.args[::-1]
            return [(a, _except(look(a), look(b).low)) for a, b in pairs if look(b).is_point]
    return []


def _ordered(node: Node, holds: bool, look: Lookup) -> list[Fact]:
    small, large = node.args if holds else node.args[::-1]
    floor, ceiling = look(small).low, look(large).high
    if (node.op == "lt") == holds:
        floor, ceiling = math.nextafter(floor, INF), math.nextafter(ceiling, -INF)
    # A comparison also fails when either side is NaN.
    facts = []
    if holds or not look(large).nan:
        facts.append((small, between(-INF, ceiling, not holds)))
    if holds or not look(small).nan:
        facts.append((large, between(floor, INF, not holds)))
    return facts


def _except(x: Interval, value: float) -> Interval:
    if value == 0:
        return NOT_ZERO
    low = math.nextafter(value, INF) if x.low == value else -INF
    return between(low, math.nextafter(value, -INF) if x.high == value else INF, nan=True)


def square_base(node: Node) -> Node | None:
    is_square = (node.op == "mul" and node.args[0] is node.args[1]) or (
        node.op == "pow" and node.args[1].op == "constant" and node.args[1].data == 2
    )
    return node.args[0] if is_square else None


def _of_number(node: Node, value: Interval, look: Lookup) -> list[Fact]:
    if base := square_base(node):
        root = operate("sqrt", padded(value))
        return [(base, _of_size(padded(root)))] + [(base, NOT_ZERO)] * (not value.holds(0))
    match node.op, node.args:
        case "number", [x]:
            return [(x, value)]
        case "neg", [x]:
            return [(x, negate(value))]
        case "abs", [x]:
            return [(x, _of_size(value))]
        case "sqrt", [x]:
            return [(x, padded(operate("mul", value, value)))]
        case "min", _:
            return [(arg, between(value.low, INF)) for arg in node.args]
        case "max", _:
            return [(arg, between(-INF, value.high)) for arg in node.args]
        case (("add" | "sub" | "mul" | "div"), [a, b]) if value.is_finite:
            return _undone(node.op, a, b, value, look)
    return []


def _of_size(size: Interval) -> Interval:
    return between(-size.high, size.high, gap=max(size.low, 0.0))


def _undone(op: str, a: Node, b: Node, value: Interval, look: Lookup) -> list[Fact]:
    """Solve for each operand. The result was rounded, so it is first rounded outwards."""
    exact, left, right = padded(value), look(a), look(b)
    if not (left.is_finite and right.is_finite):
        return []
    if op == "add":
        solved = [(a, operate("sub", exact, right)), (b, operate("sub", exact, left))]
    elif op == "sub":
        solved = [(a, operate("add", exact, right)), (b, operate("sub", left, exact))]
    elif op == "div":
        solved = [(a, operate("mul", exact, right))]
    else:
        factors = (a, right), (b, left)
        solved = [(x, operate("div", exact, by)) for x, by in factors if by.gap > EPSILON]
    facts = [(x, padded(found)) for x, found in solved]
    return facts + [(x, NOT_ZERO) for x in (a, b) if op == "mul" and not value.holds(0)]
