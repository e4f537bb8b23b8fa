"""`changed(EXPR, NAME=VALUE, …)`: an expression on the same transition with other inputs."""

from dataclasses import replace

from rewardlang.ir import graph
from rewardlang.ir.changes import Changes, Target, outer_loops, row_order
from rewardlang.ir.components import ValueType
from rewardlang.ir.graph import Axis, Node, Origins
from rewardlang.semantics.expressions import Evaluator
from rewardlang.semantics.values import Operand, Record, Table, Typed, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error, nearest_or_all
from rewardlang.syntax.names import Scope, refuse_repeats
from rewardlang.syntax.source import Span


def changed(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    if len(call.arguments) != 1 or not call.keywords:
        message = "`changed` takes one expression, and then at least one NAME=VALUE"
        raise error("arguments", message, call.span, "as in `changed(reward, speed=speed + 1)`")
    operand = evaluator.evaluate(call.arguments[0], scope)
    body = operand.value if isinstance(operand.value, Typed) else operand.numeric()
    tables = {given.table for given in evaluator.inputs.values()}
    values: dict[Target, Node] = {}
    shuffled = []
    refuse_repeats((keyword.name for keyword in call.keywords), "arguments", "given")
    for keyword in call.keywords:
        name = keyword.name.value
        if name in tables and "".join(keyword.value.span.text.split()) == row_order(name).name:
            shuffled.append(name)
        else:
            target, value = _assignment(evaluator, keyword, scope)
            values[target] = value
    loops = (axis for target, value in values.items() for axis in outer_loops(value, target))
    changes = Changes(tuple({*body.node.axes, *loops}), tuple(values), tuple(shuffled))
    return Typed(graph.apply("changed", body.node, *values.values(), data=changes), body.type)


def misplaced_shuffle(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    message = "`shuffled` can only give a table its own rows, inside `changed`"
    raise error("arguments", message, call.span, "as in `changed(reward, cars=shuffled(cars))`")


def refuse_changes(node: Node, origins: Origins, within: Span, place: str) -> None:
    for inner in graph.walk([node]):
        if inner.op == "changed":
            span = next(filter(within.contains, origins.get(inner, ())), within)
            raise error("unusable", f"`changed` cannot be used {place}", span)


def _assignment(evaluator: Evaluator, keyword: tree.Keyword, scope: Scope) -> tuple[Target, Node]:
    written, span = keyword.name.value, keyword.name.span
    name = written.removeprefix("prev(").removesuffix(")")
    given = evaluator.inputs.get(name)
    if given is None and name not in evaluator.params:
        fields = [other for other in evaluator.inputs if other.startswith(f"{name}.")]
        hint = nearest_or_all(name, [*evaluator.inputs, *evaluator.params])
        if fields:
            hint = f"change its fields one by one, such as `{fields[0]}`"
            if evaluator.inputs[fields[0]].table == name:
                hint += f", or reorder it with `{name}=shuffled({name})`"
        message = f"only an input's field or a param can be changed, and `{name}` is neither"
        raise error("unknown-name", message, span, hint)
    lag = int(name != written) if given and not given.constant else None
    if lag is None and name != written:
        raise error("time", f"`{name}` is the same at every step", span, f"change `{name}` itself")
    if built := next((f.name for f in evaluator.fields.values() if name in f.settings), None):
        message = f"`{name}` cannot be changed here, since the field `{built}` is built from it"
        raise error("unusable", message, span, "declare a second field, and compare the two")
    if given is None:
        default = evaluator.params[name]
        kind = ValueType("number", len(default) if isinstance(default, tuple) else None)
        return Target("param", name), _as(kind, evaluator.evaluate(keyword.value, scope))
    if not given.table:
        value = _as(given.type, evaluator.evaluate(keyword.value, scope))
        return Target("variable", name, lag), value
    with evaluator.loop(keyword.span, given.table) as row:
        root = name.partition(".")[0]
        if root in scope:
            scope = {**scope, root: _at_row(scope[root], row)}
        value = _as(given.type, evaluator.evaluate(keyword.value, scope))
    return Target("variable", name, lag, row), value


def _at_row(value: Value, row: Axis) -> Value:
    """With the table that is being changed standing for one of its rows."""
    if isinstance(value, Table) and value.name == row.table:
        return value.row_at(row)
    if isinstance(value, Record):
        return replace(value, fields={k: _at_row(v, row) for k, v in value.fields.items()})
    return value


def _as(kind: ValueType, operand: Operand) -> Node:
    is_rotation = isinstance(operand.value, Typed) and operand.value.type.is_quaternion
    if kind.kind == "enum" or (kind.is_quaternion and is_rotation):
        return operand.of_type(kind).node
    value = operand.logical() if kind.kind == "bool" else operand.numeric()
    if value.type.length not in (None, kind.length):
        raise operand.mismatch(f"a {kind}")
    return value.node
