"""The types and nodes of arithmetic, comparisons, logic and conditionals."""

from collections.abc import Sequence
from functools import reduce

from rewardlang.ir import graph
from rewardlang.ir.components import ValueType
from rewardlang.ir.graph import apply
from rewardlang.ir.operations import OPERATIONS
from rewardlang.semantics.values import Operand, Record, Typed
from rewardlang.syntax.diagnostics import error

_INFIX = {each.symbol.split()[1]: op for op, each in OPERATIONS.items() if "{1}" in each.symbol}
_INFIX |= {"**": "pow", "and": "and", "or": "or"}
_MIRRORED = {">": "<", ">=": "<="}


def common_length(operands: Sequence[Operand]) -> int | None:
    """The length that the vectors among the operands share. Only scalars broadcast."""
    first, length = operands[0], None
    for operand in operands:
        own = operand.value.type.length if isinstance(operand.value, Typed) else None
        if length is None:
            first, length = operand, own
        elif own not in (None, length):
            message = f"the lengths differ: {first.describe()} and {operand.describe()}"
            hint = "take the element of a vector[1] with `[0]`" if 1 in (own, length) else None
            raise error("shape", message, operand.span, hint)
    return length


def elementwise(op: str, *operands: Operand) -> Typed:
    is_logic = op in ("and", "or", "not")
    nodes = [(item.logical() if is_logic else item.numeric()).node for item in operands]
    return Typed.of(apply(op, *nodes), common_length(operands))


def unary(symbol: str, operand: Operand) -> Typed:
    if symbol == "+":
        return operand.numeric()
    return elementwise("neg" if symbol == "-" else "not", operand)


def binary(symbol: str, left: Operand, right: Operand) -> Typed:
    return elementwise(_INFIX[symbol], left, right)


def compare(symbol: str, left: Operand, right: Operand) -> Typed:
    if symbol in _MIRRORED:
        symbol, left, right = _MIRRORED[symbol], right, left
    op = _INFIX[symbol]
    rows = getattr(left.value, "row", None), getattr(right.value, "row", None)
    if rows[0] and rows[1] and rows[0].table == rows[1].table:
        return Typed.of(apply(op, graph.position(rows[0]), graph.position(rows[1])))
    if rows[0] and rows[1] and isinstance(left.value, Record):
        raise error("type", "rows of different tables do not compare", right.span)
    enum = _enum_among(left, right)
    if enum is None:
        return elementwise(op, left, right)
    if op not in ("eq", "ne"):
        side = left if isinstance(left.value, Typed) else right
        message = "the values of an enum have no order"
        raise error("type", message, side.span, "use `==`, `!=` or `in (…)`")
    return Typed.of(apply(op, left.option_of(enum).node, right.option_of(enum).node))


def member(item: Operand, choices: Sequence[Operand]) -> Typed:
    matches = [compare("==", item, choice).node for choice in choices]
    either = reduce(lambda left, right: apply("or", left, right), matches)
    return Typed.of(either, common_length([item, *choices]))


def choose(condition: Operand, then: Operand, otherwise: Operand) -> Typed:
    test = condition.logical().node
    if enum := _enum_among(then, otherwise):
        branches = then.option_of(enum).node, otherwise.option_of(enum).node
        return Typed(apply("where", condition.condition(), *branches), enum)
    length = common_length([then, condition, otherwise])
    return Typed.of(apply("where", test, *_alike([then, otherwise])), length)


def vector(items: Sequence[Operand]) -> Typed:
    for item in items:
        if item.numeric("a number").type.length is not None:
            raise item.mismatch("one number", "vectors do not nest")
    return Typed.of(apply("stack", *_alike(items), data=graph.lane(len(items))), len(items))


def _alike(operands: Sequence[Operand]) -> list[graph.Node]:
    """The nodes as bools if all are bools, else as numbers."""
    values = [operand.value for operand in operands]
    bools = [value.node for value in values if isinstance(value, Typed) and value.node.is_bool]
    return bools if len(bools) == len(values) else [item.numeric().node for item in operands]


def _enum_among(*operands: Operand) -> ValueType | None:
    types = (operand.value.type for operand in operands if isinstance(operand.value, Typed))
    return next((kind for kind in types if kind.kind == "enum"), None)
