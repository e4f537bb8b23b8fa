"""The loops of a generator, what they run over, and the vector that they can make."""

import math
from contextlib import ExitStack
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from rewardlang.ir import graph
from rewardlang.ir.graph import Axis, Node, apply
from rewardlang.ir.operations import REDUCTIONS
from rewardlang.semantics.operators import checked_length
from rewardlang.semantics.values import Operand, Record, Table, Typed, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error
from rewardlang.syntax.names import Scope, refuse_repeats
from rewardlang.syntax.source import Span

if TYPE_CHECKING:
    from rewardlang.semantics.expressions import Evaluator

# The graph operation for each, and what a row that is filtered out contributes.
_OPERATIONS = {how.name: (op, graph.constant(how.empty)) for op, how in REDUCTIONS.items()}
_FIX_IT = "declare it as `table[N]`, or use a reduction such as `sum`"


class Elements(NamedTuple):
    """`lengths` has that of each axis, where it is fixed."""

    element: Operand
    axes: list[Axis]
    kept: Node = graph.TRUE
    lengths: tuple[int | None, ...] = ()

    @property
    def may_be_empty(self) -> bool:
        return self.kept is not graph.TRUE or any(axis.table for axis in self.axes)

    def reduce(self, name: str, node: Node) -> Node:
        op, nothing = _OPERATIONS[name]
        if self.kept is not graph.TRUE:
            node = apply("where", self.kept, node, nothing)
        return graph.reduced(op, node, reversed(self.axes))

    def number(self) -> Node:
        if self.may_be_empty:
            return self._replace(kept=graph.TRUE).reduce("sum", graph.as_number(self.kept))
        return graph.constant(math.prod(axis.size for axis in self.axes))

    def vector(self, span: Span) -> Typed:
        if self.kept is not graph.TRUE:
            hint = "write `… if condition else 0` before the `for`, or use a reduction"
            raise error("shape", "a vector has a fixed length, so it takes no filter", span, hint)
        if None in self.lengths:
            table = self.axes[self.lengths.index(None)].table
            message = f"a vector has a fixed length, but `{table}` has any number of rows"
            raise error("shape", message, span, _FIX_IT)
        element, lengths = self.element.plain(), [*filter(None, self.lengths)]
        if element.type.length is not None:
            hint = "vectors do not nest; take one element, or reduce it with `norm`"
            raise self.element.mismatch("one number", hint)
        node, length = element.node, checked_length(math.prod(lengths), span)
        indices = [graph.position(graph.lane(length))]
        if len(lengths) > 1:
            indices = [*map(graph.constant, zip(*product(*map(range, lengths)), strict=True))]
        for axis, size, index in zip(self.axes, lengths, indices, strict=True):
            # Without the table, `[0 for row in t]` is a constant.
            node = graph.pick(node, axis if axis in node.axes else Axis(axis.level, size), index)
        return Typed.of(node, length)


def entered(evaluator: "Evaluator", generator: tree.Generator, outer: Scope) -> Elements:
    scope, axes, kept, lengths = dict(outer), [], graph.TRUE, []
    with ExitStack() as loops:
        for loop in generator.loops:
            table = evaluator.evaluate(loop.collection, scope).table()
            axis = loops.enter_context(evaluator.loop(loop.span, table.name, table.rows or 0))
            scope |= unpacked(loop, table.row_at(axis))
            axes.append(axis)
            lengths.append(table.rows)
            for expression in loop.filters:
                condition = evaluator.evaluate(expression, scope).condition()
                kept = condition if kept is graph.TRUE else apply("and", kept, condition)
        return Elements(evaluator.evaluate(generator.element, scope), axes, kept, tuple(lengths))


def unpacked(loop: tree.Loop, row: Value) -> dict[str, Value]:
    refuse_repeats(loop.variables)
    names, parts = [variable.value for variable in loop.variables], [row]
    if len(names) > 1 and isinstance(row, Record) and "0" in row.fields:
        parts = [*row.fields.values()]
    elif len(names) > 1 and isinstance(row, Typed) and not row.type.is_quaternion:
        parts = [Typed.of(row.at(graph.constant(i))) for i in range(row.type.length or 0)] or parts
    if len(parts) != len(names):
        has = f"{len(parts)} parts" if len(parts) > 1 else "no parts to name"
        message = (
            f"there are {len(names)} names, but a row of `{loop.collection.span.excerpt}` has {has}"
        )
        hint = "loop over two things together with `for a, b in zip(u, v)`"
        raise error("shape", message, loop.variables[0].span.to(loop.variables[-1].span), hint)
    return dict(zip(names, parts, strict=True))


def zipped(evaluator: "Evaluator", call: tree.Call, scope: Scope) -> Value:
    """Each row is a record with the fields 0, 1, …, as a value of a Tuple space is."""
    if len(call.arguments) < 2 or call.keywords:
        raise error("arguments", "`zip` takes two or more vectors or tables", call.span)
    operands = [evaluator.evaluate(argument, scope) for argument in call.arguments]
    first, *_ = tables = [operand.table() for operand in operands]
    name = first.name if all(table.name == first.name for table in tables) else ""
    for operand, table in () if name else zip(operands, tables, strict=True):
        text = operand.span.excerpt
        if table.rows is None:
            message = f"`zip` needs equal lengths, but `{text}` has any number of rows"
            raise error("shape", message, operand.span, "declare it as `table[N]`")
        if table.rows != first.rows:
            other = f"`{operands[0].span.excerpt}` has {first.rows}"
            message = f"the lengths differ: {other} and `{text}` has {table.rows}"
            raise error("shape", message, operand.span, "slice the longer one")

    def row_at(axis: Axis) -> Value:
        rows = (
            t.row_at(axis) if t.name == name else t.row(graph.position(axis), axis.level)
            for t in tables
        )
        return Record({str(place): row for place, row in enumerate(rows)})

    return Table(name, first.rows, row_at, evaluator.loops)


def counting(evaluator: "Evaluator", call: tree.Call, scope: Scope) -> Value:
    """`range`, as a vector."""
    if not 1 <= len(call.arguments) <= 3 or call.keywords:
        hint = "write `range(n)` or `range(start, stop, step)`"
        raise error("arguments", "`range` takes one to three numbers", call.span, hint)
    ends = [
        evaluator.integer(evaluator.evaluate(argument, scope), "an argument of `range`")
        for argument in call.arguments
    ]
    start, stop, step = [0, *ends, 1] if len(ends) == 1 else [*ends, 1][:3]
    if not step:
        raise error("index", "the step of a range cannot be 0", call.span)
    length = checked_length(max(0, -((start - stop) // step)), call.span)
    return Typed.of(graph.constant(tuple(range(start, stop, step))), length)
