"""The types and nodes of arithmetic, comparisons, logic and conditionals."""

from collections.abc import Sequence
from functools import reduce

from rewardlang import limits
from rewardlang.ir import graph
from rewardlang.ir.components import ValueType
from rewardlang.ir.graph import apply
from rewardlang.ir.operations import OPERATIONS
from rewardlang.semantics.values import Operand, Record, Typed
from rewardlang.syntax.diagnostics import error
from rewardlang.syntax.source import Span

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


def common_names(operands: Sequence[Operand]) -> tuple[str, ...]:
    """The names of the elements, unless they differ, as those of a left and a right side do."""
    named = {o.value.type.names: o for o in operands if isinstance(o.value, Typed)}
    named.pop((), None)
    if len(named) > 1 and len(set(map(frozenset, named))) == 1:
        (names, first), (_, second), *_ = named.items()
        message = f"the order of the elements differs: {first.describe()} and {second.describe()}"
        listed = ", ".join(f'"{name}"' for name in names)
        raise error("shape", message, second.span, f"reorder one: `…[[{listed}]]`")
    return next(iter(named)) if len(named) == 1 else ()


def _shaped_like(node: graph.Node, operands: Sequence[Operand]) -> Typed:
    return Typed.of(node, common_length(operands), common_names(operands))


def elementwise(op: str, *operands: Operand) -> Typed:
    is_logic = op in ("and", "or", "not")
    nodes = [(item.logical() if is_logic else item.numeric()).node for item in operands]
    return _shaped_like(apply(op, *nodes), operands)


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
    return Typed.of(apply(op, left.of_type(enum).node, right.of_type(enum).node))


def member(item: Operand, choices: Sequence[Operand]) -> Typed:
    matches = [compare("==", item, choice).node for choice in choices]
    either = reduce(lambda left, right: apply("or", left, right), matches)
    return _shaped_like(either, [item, *choices])


def choose(condition: Operand, then: Operand, otherwise: Operand) -> Typed:
    test = condition.logical().node
    rotations = (kind for kind in _types(then, otherwise) if kind.is_quaternion)
    if kind := _enum_among(then, otherwise) or next(rotations, None):
        branches = then.of_type(kind).node, otherwise.of_type(kind).node
        return Typed(apply("where", condition.condition(), *branches), kind)
    operands = [then, condition, otherwise]
    common_length(operands)
    return _shaped_like(apply("where", test, *_alike([then, otherwise])), operands)


def vector(items: Sequence[Operand]) -> Typed:
    for item in items:
        if item.numeric("a number").type.length is not None:
            raise item.mismatch("one number", "vectors do not nest; join them with `[*a, *b]`")
    return Typed.of(apply("stack", *_alike(items), data=graph.lane(len(items))), len(items))


def joined(parts: Sequence[Operand]) -> Typed:
    """Vectors end to end. Each half is taken at every position, and the right one is kept."""
    if len(parts) == 1:
        return parts[0].vector("a vector", "leave out the `*`")
    middle = len(parts) // 2
    left, right = joined(parts[:middle]), joined(parts[middle:])
    split, span = left.type.axes[0].size, parts[0].span.to(parts[-1].span)
    length = checked_length(split + right.type.axes[0].size, span)
    places = graph.constant(tuple(range(length)))
    halves = [
        Operand(left.take(min(place, split - 1) for place in range(length)), span),
        Operand(right.take(max(place - split, 0) for place in range(length)), span),
    ]
    node = apply("where", apply("lt", places, graph.constant(split)), *_alike(halves))
    names = left.type.names + right.type.names
    return Typed.of(node, length, names if len(set(names)) == length else ())


def checked_length(length: int, span: Span) -> int:
    if not 1 <= length <= limits.VECTOR_LENGTH:
        message = f"a length must be from 1 to {limits.VECTOR_LENGTH:,}, not {length:,}"
        raise error("limit" if length > 0 else "shape", message, span)
    return length


def _alike(operands: Sequence[Operand]) -> list[graph.Node]:
    """The nodes as bools if all are bools, else as numbers."""
    values = [operand.value for operand in operands]
    bools = [value.node for value in values if isinstance(value, Typed) and value.node.is_bool]
    return bools if len(bools) == len(values) else [item.numeric().node for item in operands]


def _types(*operands: Operand) -> list[ValueType]:
    return [operand.value.type for operand in operands if isinstance(operand.value, Typed)]


def _enum_among(*operands: Operand) -> ValueType | None:
    """The one with the most options, since another may have only some of them."""
    enums = [kind for kind in _types(*operands) if kind.kind == "enum"]
    return max(enums, key=lambda kind: len(kind.options), default=None)
