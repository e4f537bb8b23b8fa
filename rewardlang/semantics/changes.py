"""`changed(EXPR, NAME=VALUE, …)`: an expression on the same transition with other inputs.

It stays a node of its own while checking, because EXPR may read `reward`, whose formula depends on
the terms that are dropped. `write_out` then replaces it by ordinary nodes.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from rewardlang.semantics import graph
from rewardlang.semantics.components import NUMBER, Input, Memory, ValueType
from rewardlang.semantics.expressions import Evaluator
from rewardlang.semantics.graph import Axis, Node, Origins
from rewardlang.semantics.names import Scope
from rewardlang.semantics.values import Operand, Record, Table, Typed, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error, nearest_or_all
from rewardlang.syntax.source import Span


class _Target(NamedTuple):
    """A `lag` of None means at every step. The value of a column runs along `row`."""

    op: str
    name: str
    lag: int | None = None
    row: Axis | None = None


class _Changes(NamedTuple):
    """The data of a `changed` node, whose arguments are EXPR and one value for each target."""

    axes: tuple[Axis, ...]
    targets: tuple[_Target, ...]
    shuffled: tuple[str, ...]


def row_order(table: str) -> Input:
    """The permutation behind `shuffled(table)`, which the tester supplies."""
    return Input(name=f"shuffled({table})", type=NUMBER, table=table, constant=True)


def changed(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    if len(call.arguments) != 1 or not call.keywords:
        message = "`changed` takes one expression, and then at least one NAME=VALUE"
        raise error("arguments", message, call.span, "as in `changed(reward, speed=speed + 1)`")
    operand = evaluator.evaluate(call.arguments[0], scope)
    body = operand.value if isinstance(operand.value, Typed) else operand.numeric()
    tables = {given.table for given in evaluator.inputs.values()}
    values: dict[_Target, Node] = {}
    shuffled, seen = [], set()
    for keyword in call.keywords:
        name = keyword.name.value
        if name in seen:
            raise error("arguments", f"`{name}` is given twice", keyword.name.span)
        seen.add(name)
        if name in tables and "".join(keyword.value.span.text.split()) == row_order(name).name:
            shuffled.append(name)
        else:
            target, value = _assignment(evaluator, keyword, scope)
            values[target] = value
    loops = (axis for target, value in values.items() for axis in _outer_loops(value, target))
    changes = _Changes(tuple({*body.node.axes, *loops}), tuple(values), tuple(shuffled))
    return Typed(graph.apply("changed", body.node, *values.values(), data=changes), body.type)


def misplaced_shuffle(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    message = "`shuffled` can only give a table its own rows, inside `changed`"
    raise error("arguments", message, call.span, "as in `changed(reward, cars=shuffled(cars))`")


def refuse_changes(node: Node, origins: Origins, within: Span, place: str) -> None:
    for inner in graph.walk([node]):
        if inner.op == "changed":
            span = next(filter(within.contains, origins.get(inner, ())), within)
            raise error("unusable", f"`changed` cannot be used {place}", span)


def _assignment(evaluator: Evaluator, keyword: tree.Keyword, scope: Scope) -> tuple[_Target, Node]:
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
        return _Target("param", name), _as(kind, evaluator.evaluate(keyword.value, scope))
    if not given.table:
        value = _as(given.type, evaluator.evaluate(keyword.value, scope))
        return _Target("variable", name, lag), value
    with evaluator.loop(keyword.span, table=given.table) as row:
        root = name.partition(".")[0]
        if root in scope:
            scope = {**scope, root: _at_row(scope[root], row)}
        value = _as(given.type, evaluator.evaluate(keyword.value, scope))
    return _Target("variable", name, lag, row), value


def _at_row(value: Value, row: Axis) -> Value:
    """With the table that is being changed standing for one of its rows."""
    if isinstance(value, Table) and value.name == row.table:
        return value.row_at(row)
    if isinstance(value, Record):
        return replace(value, fields={k: _at_row(v, row) for k, v in value.fields.items()})
    return value


def _as(kind: ValueType, operand: Operand) -> Node:
    if kind.kind == "enum":
        return operand.option_of(kind).node
    value = operand.logical() if kind.kind == "bool" else operand.numeric()
    if value.type.length not in (None, kind.length):
        raise operand.mismatch(f"a {kind}")
    return value.node


def _outer_loops(value: Node, target: _Target) -> list[Axis]:
    return [axis for axis in value.axes if not axis.is_lane and axis != target.row]


def write_out(node: Node, memories: Mapping[str, Memory], origins: Origins | None) -> Node:
    """A `changed` node, whose arguments hold no other and no reference, as ordinary nodes."""
    changes: _Changes = node.data
    body, *values = node.args
    body = _with_updates(body, memories, origins)
    # The loops around `changed` move to unused levels, so that no loop in EXPR captures them.
    nodes = graph.walk([body, *values])
    axes = [axis for n in nodes for axis in (*n.axes, n.data) if isinstance(axis, Axis)]
    axes += [target.row for target in changes.targets if target.row]
    free = 1 + max((axis.level for axis in axes if not axis.is_lane), default=0)
    moved: dict[Axis, Axis] = {}
    replacements = {}
    for target, value in zip(changes.targets, values, strict=True):
        for axis in _outer_loops(value, target):
            moved[axis] = axis._replace(level=free + axis.level)
            value = _moved(value, axis, moved[axis])
        replacements[target[:3]] = value, target.row

    def substitute(leaf: Node) -> Node:
        if leaf.op == "param":
            return replacements.get(("param", leaf.data, None), (leaf, None))[0]
        if leaf.op != "variable":
            return leaf
        name, lag = leaf.data
        found = replacements.get((leaf.op, name, lag)) or replacements.get((leaf.op, name, None))
        value, row = found or (leaf, None)
        if row:
            value = _moved(value, row, leaf.axes[0])
        for axis in leaf.axes:
            if axis.table in changes.shuffled and name != row_order(axis.table).name:
                value = graph.pick(value, axis, row_order(axis.table).leaf(axis))
        return value

    [result] = graph.rewrite([body], substitute, origins)
    for axis, spare in moved.items():
        result = _moved(result, spare, axis)
    return result


def _moved(node: Node, old: Axis, new: Axis) -> Node:
    return graph.pick(node, old, graph.position(new)) if old in node.axes and old != new else node


def _with_updates(body: Node, memories: Mapping[str, Memory], origins: Origins | None) -> Node:
    """With each memory's new value written out, so that it follows the changed inputs."""
    updates: dict[Node, Node] = {}

    def updated(root: Node) -> Node:
        return graph.rewrite([root], lambda node: updates.get(node, node), origins)[0]

    for memory in memories.values():
        updates[memory.leaf] = updated(memory.next)
    return updated(body)
