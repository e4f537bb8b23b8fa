"""`self-pair`: two loops over the same rows compare each row with itself, and that counts."""

import math
from collections.abc import Iterator

from rewardlang.analysis.intervals.interval import point
from rewardlang.analysis.lints.subject import Finding, Subject, figure
from rewardlang.ir import graph
from rewardlang.ir.graph import Axis, Node, apply
from rewardlang.ir.operations import OPERATIONS, REDUCTIONS
from rewardlang.ir.unrolling import static_value


def self_pairs(subject: Subject) -> Iterator[Finding]:
    written = subject.written
    for node in written.nodes:
        if node.op not in REDUCTIONS or node.data.is_lane:
            continue
        is_test = node.op == "any" and any(up.op == "where" for up in written.parents[node])
        if is_test and node not in written.spans:
            continue  # The test for a `default=`.
        inner = node.data
        for outer in (axis for axis in node.axes if axis[1:] == inner[1:] and not axis.is_lane):
            subject.deadline.enforce()
            same = _on_diagonal(node.args[0], outer, inner)
            if not _compares_like_rows(same, outer, inner) or _is_allowed_for(subject, node):
                continue
            anywhere, own = subject.ranges.of([node.args[0], same[node.args[0]]])
            is_harmless = own == point(REDUCTIONS[node.op].empty) or (
                (node.op == "least" and own.low > anywhere.low)
                or (node.op == "greatest" and own.high < anywhere.high)
            )
            if not is_harmless and (part := written.enclosing(node)):
                rows = f"row of `{inner.table}`" if inner.table else "element"
                message = f"this pairs every {rows} with itself"
                if own.is_point and not node.is_bool:
                    message += f", which counts as {figure(own.low)}"
                hint = "keep the two apart with `if a != b`, or take each pair once with `if a < b`"
                if not inner.table:
                    hint = "loop over positions with `range`, and keep them apart with `if i != j`"
                yield Finding(message, written.spans[part][0], hint, written.terms(node))


def _on_diagonal(body: Node, outer: Axis, inner: Axis) -> dict[Node, Node]:
    """Each part, where the inner loop is at the row of the outer one."""
    same: dict[Node, Node] = {}
    for node in graph.walk([body]):
        if inner not in node.axes:
            same[node] = node
        elif node.op == "position":
            same[node] = graph.position(outer)
        elif node.op == "variable" and outer not in node.axes:
            axes = [outer if axis == inner else axis for axis in node.axes]
            same[node] = graph.variable(node.data.name, node.data.lag, axes, node.is_bool)
        elif not node.args or node.data in (outer, inner):
            same[node] = graph.pick(node, inner, graph.position(outer))
        else:
            same[node] = apply(node.op, *map(same.__getitem__, node.args), data=node.data)
    return same


def _compares_like_rows(same: dict[Node, Node], outer: Axis, inner: Axis) -> bool:
    """Not if tests give the two rows different roles, or if a matrix says which pairs count."""
    pairs = [node for node in same if {outer, inner} <= set(node.axes)]
    tests = [node for node in same if node.is_bool and node not in pairs]
    first, second = ({same[t] for t in tests if axis in t.axes} for axis in (outer, inner))
    has_matrix = any(node.op == "pick" and node.args[0] not in pairs for node in pairs)
    return not (has_matrix or (first - second and second - first)) and any(
        node.op in ("sub", "eq", "ne") and same[node.args[0]] is same[node.args[1]]
        for node in pairs
    )


def _is_allowed_for(subject: Subject, total: Node) -> bool:
    """As in `count(…) - count(robots)` or `count(…) > 1`. A weighted mean rightly has them."""
    written, pending = subject.written, [total] if total.op == "sum" else []
    while pending:
        node = pending.pop()
        for up in written.parents[node]:
            others = [arg for arg in up.args if arg is not node]
            if not written.varying.isdisjoint(others):
                if up.op == "div" and all(other.op == "sum" for other in others):
                    return True
            elif up.op == "sub":
                amount = static_value(up.args[0], subject.model.param_values)
                if up.args[0] is node or amount in (None, _rows(subject, total.data)):
                    return True
            elif up.op in ("lt", "le", "eq", "ne"):
                if _tells_one_from_many(subject, up, node):
                    return True
            elif up.op in ("sum", "div", "mul", "pick"):
                pending.append(up)
    return False


def _rows(subject: Subject, axis: Axis) -> int | None:
    columns = (given for given in subject.model.inputs.values() if given.table == axis.table)
    return axis.size or next(columns).rows


def _tells_one_from_many(subject: Subject, test: Node, count: Node) -> bool:
    params, compare = subject.model.param_values, OPERATIONS[test.op].numpy
    sides = [[1, math.inf] if arg is count else static_value(arg, params) for arg in test.args]
    return not any(isinstance(side, float) for side in sides) or len({*compare(*sides)}) > 1
