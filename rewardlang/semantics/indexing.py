"""Fields of records, elements and slices of vectors, rows of tables."""

from typing import TYPE_CHECKING

from rewardlang.ir import graph
from rewardlang.ir.graph import Axis, Node
from rewardlang.ir.unrolling import static_value
from rewardlang.semantics.values import Operand, Record, Table, Typed, Value, detached, map_nodes
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error, nearest_or_all
from rewardlang.syntax.names import Scope

if TYPE_CHECKING:
    from rewardlang.semantics.expressions import Evaluator


def field(base: Operand, name: tree.Name | tree.Text) -> Value:
    text = base.span.excerpt
    if isinstance(base.value, Table):
        raise base.mismatch("a record", f"loop over it: `sum(row.{name.value} for row in {text})`")
    if not isinstance(base.value, Record):
        hint = "take an element with `[0]`" if name.value in ("x", "y", "z") else None
        raise error("type", f"{base.describe()}, and has no fields", name.span, hint)
    if name.value not in base.value.fields:
        hint = nearest_or_all(name.value, base.value.fields)
        raise error("unknown-field", f"`{text}` has no field `{name.value}`", name.span, hint)
    return base.value.fields[name.value]


def index(evaluator: "Evaluator", expression: tree.Index, scope: Scope) -> Value:
    base = evaluator.evaluate(expression.base, scope)
    for subscript in expression.subscripts:
        if isinstance(base.value, Record):
            value = field(base, _key(evaluator, subscript, scope))
        elif isinstance(base.value, Table):
            value = _row(evaluator, base.value, subscript, scope)
        else:
            value = _elements(evaluator, base, subscript, scope)
        base = Operand(value, expression.span)
    return base.value


def _key(evaluator: "Evaluator", subscript: tree.Expr, scope: Scope) -> tree.Text:
    """`obs["a key"]` in a Dict space and `obs[0]` in a Tuple space are fields too."""
    if isinstance(subscript, tree.Slice):
        raise error("type", "a record cannot be sliced", subscript.span)
    key = evaluator.evaluate(subscript, scope)
    name = key.value if isinstance(key.value, str) else str(evaluator.integer(key, "a key"))
    return tree.Text(subscript.span, name)


def _row(evaluator: "Evaluator", table: Table, subscript: tree.Expr, scope: Scope) -> Value:
    if isinstance(subscript, tree.Slice):
        hint = "loop over it with a filter, or declare the slice as an input with `from`"
        raise error("type", "a table cannot be sliced", subscript.span, hint)
    operand = evaluator.evaluate(subscript, scope)
    where = _checked(operand, operand.number(), table.rows)
    axis = Axis(0, table=table.name)
    return detached(map_nodes(table.row_at(axis), lambda column: graph.pick(column, axis, where)))


def _elements(evaluator: "Evaluator", base: Operand, subscript: tree.Expr, scope: Scope) -> Typed:
    vector = base.value
    if not isinstance(vector, Typed) or vector.type.length is None:
        raise base.mismatch("a vector")
    length = vector.type.length
    if isinstance(subscript, tree.Slice):
        ends = [
            evaluator.integer(evaluator.evaluate(end, scope), "a slice's bound") if end else None
            for end in (subscript.start, subscript.stop, subscript.step)
        ]
        if ends[2] == 0:
            raise error("index", "the step of a slice cannot be 0", subscript.span)
        chosen = range(length)[slice(*ends)]
        if not chosen or any(end is not None and abs(end) > length for end in ends[:2]):
            problem = "reaches past the end" if chosen else "is empty"
            raise error("index", f"this slice {problem}: {base.describe()}", subscript.span)
        indices = Typed.of(graph.constant(tuple(map(float, chosen))), len(chosen))
    else:
        operand = evaluator.evaluate(subscript, scope)
        indices = _positions(operand)
        _checked(operand, indices.node, length)
    return Typed.of(graph.pick(vector.node, graph.lane(length), indices.node), indices.type.length)


def _positions(operand: Operand) -> Typed:
    value = operand.value
    if isinstance(value, Typed) and value.type.kind == "enum":
        return Typed.of(graph.apply("number", value.node))
    if isinstance(value, Typed) and value.type.kind == "bool" and value.type.length:
        raise operand.mismatch("an index", "filter in a generator: `sum(x for x in v if x > 0)`")
    return operand.numeric("an index")


def _checked(operand: Operand, node: Node, size: int | None) -> Node:
    known = static_value(node, {})
    for value in known if isinstance(known, tuple) else [] if known is None else [known]:
        if not value.is_integer():
            raise error("index", f"an index must be a whole number, not {value:g}", operand.span)
        if size is not None and not -size <= value < size:
            message = f"index {value:g} is out of range for a length of {size}"
            raise error("index", message, operand.span, f"indices run from 0 to {size - 1}")
    return node
