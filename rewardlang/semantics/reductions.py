"""`sum mean min max any all count`, over a vector or a generator."""

import math
from contextlib import ExitStack
from functools import reduce
from typing import NamedTuple

from rewardlang.ir import graph
from rewardlang.ir.graph import Axis, Node, apply
from rewardlang.ir.operations import REDUCTIONS
from rewardlang.semantics import operators
from rewardlang.semantics.expressions import Evaluator
from rewardlang.semantics.values import Operand, Table, Typed, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error
from rewardlang.syntax.names import Scope

NAMES = ("sum", "mean", "min", "max", "any", "all", "count")
# The graph operation for each, and what a row that is filtered out contributes.
_OPERATIONS = {how.name: (op, graph.constant(how.empty)) for op, how in REDUCTIONS.items()}


class _Elements(NamedTuple):
    element: Operand
    axes: list[Axis]
    kept: Node = graph.TRUE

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


def reduction(name: str, evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    is_pairwise = name in ("min", "max") and len(call.arguments) > 1
    takes_default = name in ("min", "max", "mean") and not is_pairwise
    for position, keyword in enumerate(call.keywords):
        if keyword.name.value != "default" or not takes_default or position:
            message = f"`{name}` takes no argument `{keyword.name.value}` here"
            raise error("arguments", message, keyword.name.span)
    if is_pairwise:
        operands = [evaluator.evaluate(argument, scope) for argument in call.arguments]
        return reduce(
            lambda a, b: Operand(operators.elementwise(name, a, b), a.span.to(b.span)), operands
        ).value
    if len(call.arguments) != 1:
        message = f"`{name}` takes one vector or generator, not {len(call.arguments)} arguments"
        raise error("arguments", message, call.span, f"write `{name}([a, b])`")

    [argument] = call.arguments
    if isinstance(argument, tree.Generator):
        elements = _generated(evaluator, argument, scope)
        value = elements.element.value
        is_number = isinstance(value, Typed) and value.type.kind == "number"
        if name == "count" and is_number and isinstance(argument.element, tree.Conditional):
            hint = "count the condition itself, or add the values up with `sum`"
            raise error("ambiguous", "this would count every row", argument.element.span, hint)
    else:
        operand = evaluator.evaluate(argument, scope)
        if name == "count" and isinstance(operand.value, Table):
            with evaluator.loop(operand.span, table=operand.value.name) as axis:
                return Typed.of(_Elements(operand, [axis]).number())
        elements = _of_vector(name, operand)
    result = _reduced(name, elements)
    default = evaluator.evaluate(call.keywords[0].value, scope) if call.keywords else None
    if not (takes_default and elements.may_be_empty):
        return result
    if default is None:
        message = f"`{name}` has no value when nothing is left to take it over"
        raise error("needs-default", message, call.span, f"add one: `{name}(…, default=0)`")
    anything = Typed.of(elements._replace(kept=graph.TRUE).reduce("any", elements.kept))
    return operators.choose(Operand(anything, call.span), Operand(result, call.span), default)


def _reduced(name: str, elements: _Elements) -> Typed:
    value = elements.element.value
    is_bool = isinstance(value, Typed) and value.type.kind == "bool"
    if name == "count" and not is_bool:
        return Typed.of(elements.number())
    typed = elements.element.logical() if name in ("any", "all") else elements.element.numeric()
    node = elements.reduce("sum" if name in ("mean", "count") else name, typed.node)
    if name == "mean":
        node = apply("div", node, elements.number())
    return Typed.of(node, None if elements.axes[0].is_lane else typed.type.length)


def _of_vector(name: str, operand: Operand) -> _Elements:
    value = operand.value
    if not isinstance(value, Typed) or value.type.length is None:
        raise operand.mismatch("a vector or generator")
    if name == "count" and value.type.kind != "bool":
        raise operand.mismatch(
            "a condition", f"say what to count: `count({operand.span.excerpt} > 0)`"
        )
    return _Elements(operand, list(value.type.axes))


def _generated(evaluator: Evaluator, generator: tree.Generator, outer: Scope) -> _Elements:
    scope, axes, kept = dict(outer), [], graph.TRUE
    with ExitStack() as loops:
        for loop in generator.loops:
            collection = evaluator.evaluate(loop.collection, scope)
            match collection.value:
                case Table(name=table, row_at=row_at):
                    axis = loops.enter_context(evaluator.loop(loop.span, table=table))
                    scope[loop.variable.value] = row_at(axis)
                case Typed(node=node, type=kind) if kind.length:
                    axis = loops.enter_context(evaluator.loop(loop.span, size=kind.length))
                    element = graph.pick(node, graph.lane(kind.length), graph.position(axis))
                    scope[loop.variable.value] = Typed.of(element)
                case _:
                    raise collection.mismatch("a table or vector")
            axes.append(axis)
            for expression in loop.filters:
                condition = evaluator.evaluate(expression, scope).condition()
                kept = condition if kept is graph.TRUE else apply("and", kept, condition)
        return _Elements(evaluator.evaluate(generator.element, scope), axes, kept)
