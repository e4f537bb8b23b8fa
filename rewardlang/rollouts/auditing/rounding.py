"""Whether a condition is false only through the rounding of what it reads."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.folding import fold
from rewardlang.ir.graph import FALSE, ZERO, Node
from rewardlang.ir.operations import OPERATIONS
from rewardlang.runtime.batch import Array

# Relative errors: of a float64 that has been through some arithmetic, and of a float32.
ROUNDING, _SINGLE = 1e-12, 2.0**-22
COMPARISONS = ("lt", "le", "eq", "ne")


def precision(values: Array) -> float:
    """Told by the values, since a float32 is often widened on its way. Whole numbers are exact."""
    values = values[np.isfinite(values)]
    if values.dtype.kind != "f" or (values == np.floor(values)).all():
        return 0.0
    with np.errstate(over="ignore"):
        return _SINGLE if (values == values.astype(np.float32)).all() else ROUNDING


def forgiving(condition: Node, precisions: Mapping[str, float]) -> Node:
    """True also where it would be, were each variable off by its relative error.

    The doubt of a number bounds its error, and that of a bool says that it could be the other.
    """
    doubts: dict[Node, Node] = {}
    of_memory = max([ROUNDING, *precisions.values()])
    for node in graph.walk([condition]):
        own = [doubts[arg] for arg in node.args]
        if node.op == "variable" and not node.is_bool:
            doubts[node] = _relative(node, precisions.get(node.data.name, of_memory))
        elif node.op in ("constant", "param") and not node.is_bool:
            is_whole = node.op == "constant" and not precision(np.array(node.data))
            doubts[node] = ZERO if is_whole else _relative(node, ROUNDING)
        elif all(doubt in (ZERO, FALSE) for doubt in own):
            doubts[node] = FALSE if node.is_bool else ZERO
        else:
            doubts[node] = (_of_bool if node.is_bool else _of_number)(node, own)
    return _op("or", condition, doubts[condition])


def _op(op: str, *args: Node) -> Node:
    return fold(graph.apply(op, *args))


def _finite(error: Node) -> Node:
    return _op("where", _op("isfinite", error), error, ZERO)


def _relative(node: Node, share: float) -> Node:
    return _finite(_op("mul", _op("abs", node), graph.constant(share))) if share else ZERO


def _gap(a: Node, b: Node) -> Node:
    return _op("abs", _op("sub", graph.as_number(a), graph.as_number(b)))


def _of_bool(node: Node, doubts: list[Node]) -> Node:
    op, args = node.op, node.args
    if op in COMPARISONS:
        # Equal sides are taken as equal, so that `x < 1` is broken by 1.
        gap, error = _gap(*args), graph.total(map(graph.as_number, doubts))
        return _op("and", _op("lt", ZERO, gap), _op("le", gap, error))
    if op in ("and", "or", "all", "any"):
        # One part that is sure to be false settles an `and`, and one that is true an `or`.
        leaning = args if op in ("and", "all") else [_op("not", arg) for arg in args]
        undecided = [_op("or", *pair) for pair in zip(leaning, doubts, strict=True)]
        if op in ("and", "or"):
            return _op("and", _op("or", *doubts), _op("and", *undecided))
        some, every = ("any", doubts[0]), ("all", undecided[0])
        return _op("and", *(graph.reduced(*part, [node.data]) for part in (some, every)))
    if op == "where":
        differ = _op("lt", ZERO, _gap(*args[1:]))
        return _op("or", _op("where", args[0], *doubts[1:]), _op("and", doubts[0], differ))
    if op == "stack":
        return graph.apply(op, *doubts, data=node.data)
    return doubts[0] if op == "not" else FALSE


def _of_number(node: Node, doubts: list[Node]) -> Node:
    op, args = node.op, node.args
    if op == "number":
        return graph.as_number(doubts[0])
    if op == "where":
        other = _op("where", doubts[0], _finite(_gap(*args[1:])), ZERO)
        return _op("add", _op("where", args[0], *doubts[1:]), other)
    if op == "pick":
        return (
            graph.pick(doubts[0], node.data, args[1]) if node.data in doubts[0].axes else doubts[0]
        )
    if op == "stack":
        return graph.apply(op, *doubts, data=node.data)
    if op == "lookup" or (op in OPERATIONS and OPERATIONS[op].whole == "always"):
        return ZERO

    def moved(index: int) -> Node:
        nudged = *args[:index], _op("add", args[index], doubts[index]), *args[index + 1 :]
        return _finite(_gap(graph.apply(op, *nudged, data=node.data), node))

    errors = (moved(index) for index, doubt in enumerate(doubts) if doubt is not ZERO)
    return reduce(lambda a, b: _op("add", a, b), errors)
