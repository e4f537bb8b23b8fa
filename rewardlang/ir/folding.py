"""Constant folding, and the identities that hold for every float, NaN and infinity included."""

import numpy as np

from rewardlang.ir.graph import FALSE, ONE, TRUE, ZERO, Node, apply, constant
from rewardlang.ir.operations import OPERATIONS

_IDENTITY = {"add": ZERO, "mul": ONE, "and": TRUE, "or": FALSE}
_RIGHT_IDENTITY = {**_IDENTITY, "sub": ZERO, "div": ONE, "pow": ONE}
_DECIDING = {"and": FALSE, "or": TRUE}
_TWO, _HALF = constant(2), constant(0.5)


def fold(node: Node) -> Node:
    """Simplify one node whose arguments are already folded."""
    op, args = node.op, node.args
    if args and all(arg.op == "constant" for arg in args):
        if op in OPERATIONS and not (node.is_bool and node.axes):
            with np.errstate(all="ignore"):
                value = OPERATIONS[op].numpy(*(arg.data for arg in args)).tolist()
            return constant(tuple(value) if node.axes else value)
        if op == "lookup":
            return constant(node.data.values.at(args[0].data, args[1].data))
        if op == "stack" and node.data.is_lane and not node.is_bool:
            return constant(tuple(arg.data for arg in args))
    if op == "where" and (args[0] in (TRUE, FALSE) or args[1] is args[2]):
        return args[2] if args[0] is FALSE else args[1]
    if op in _RIGHT_IDENTITY and args[1] is _RIGHT_IDENTITY[op]:
        return args[0]
    if op in _IDENTITY and args[0] is _IDENTITY[op]:
        return args[1]
    if op in _DECIDING and _DECIDING[op] in args:
        return _DECIDING[op]
    if op == "pow" and args[1] is _TWO:
        return apply("mul", args[0], args[0])
    if op == "pow" and args[1] is _HALF:
        return apply("sqrt", args[0])
    return node
