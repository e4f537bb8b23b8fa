"""Calls: the built-in functions, and functions made with `def`."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.components import Memory, ValueType
from rewardlang.ir.graph import Node, apply
from rewardlang.ir.operations import OPERATIONS, REDUCTIONS
from rewardlang.ir.unrolling import static_value
from rewardlang.semantics import changes, operators, reductions
from rewardlang.semantics.expressions import Evaluator, Function
from rewardlang.semantics.values import Operand, Typed, Value, detached, map_nodes
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import SpecError, error, listing, nearest_or_all
from rewardlang.syntax.names import Scope


def bind(
    evaluator: Evaluator,
    call: tree.Call,
    scope: Scope,
    parameters: Sequence[str],
    defaults: Mapping[str, Operand],
) -> dict[str, Operand]:
    given = by_parameter(call, parameters, defaults)
    return {
        key: evaluator.evaluate(given[key], scope) if key in given else defaults[key]
        for key in parameters
    }


def by_parameter(
    call: tree.Call, parameters: Sequence[str], defaults: Collection[str]
) -> dict[str, tree.Expr]:
    name = call.function.span.excerpt
    signature = f"it is `{name}({', '.join(parameters)})`"
    if len(call.arguments) > len(parameters):
        message = f"`{name}` takes {len(parameters)} argument{'s' * (len(parameters) != 1)}"
        raise error("arguments", f"{message}, not {len(call.arguments)}", call.span, signature)
    given = dict(zip(parameters, call.arguments, strict=False))
    for keyword in call.keywords:
        key, span = keyword.name.value, keyword.name.span
        if key in given:
            raise error("arguments", f"`{key}` is given twice", span, signature)
        if key not in parameters:
            hint = nearest_or_all(key, parameters)
            raise error("arguments", f"`{name}` has no argument `{key}`", span, hint)
        given[key] = keyword.value
    if missing := [key for key in parameters if key not in given and key not in defaults]:
        message = f"`{name}` is missing the argument{'s' * (len(missing) > 1)} {listing(missing)}"
        raise error("arguments", message, call.span, signature)
    return given


def _refuse_impossible(evaluator: Evaluator, arguments: Mapping[str, Operand]) -> None:
    """Constants for `clip` or `tolerance` that would give a wrong value without a sign of it."""

    def known(key: str) -> Any:
        value = arguments[key].value if key in arguments else None
        found = static_value(value.node, evaluator.params) if isinstance(value, Typed) else None
        return np.array(np.nan if found is None else found)

    low, high, value = known("low"), known("high"), known("value_at_margin")
    rules = {
        "low": (
            (low.shape == high.shape or not low.ndim * high.ndim) and (low > high).any(),
            "be above `high`",
        ),
        "margin": ((known("margin") < 0).any(), "be negative"),
        "value_at_margin": (((value < 0) | (value > 1)).any(), "lie outside [0, 1]"),
    }
    for key, (is_broken, rule) in rules.items():
        if is_broken:
            raise error("range", f"`{key}` cannot {rule}", arguments[key].span)


@dataclass(frozen=True)
class Definition:
    parameters: tuple[str, ...]
    defaults: Mapping[str, Operand]
    enums: Mapping[str, ValueType]
    body: tree.Expr
    closure: Scope
    in_library: bool

    def __call__(self, evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
        arguments = bind(evaluator, call, scope, self.parameters, self.defaults)
        local = {
            key: operand.option_of(self.enums[key]) if key in self.enums else operand.value
            for key, operand in arguments.items()
        }
        if self.in_library:
            if "value_at_margin" in arguments:
                _refuse_impossible(evaluator, arguments)
            local = {
                key: detached(value) if isinstance(value, Typed) else value
                for key, value in local.items()
            }
        was_in_library, evaluator.in_library = evaluator.in_library, self.in_library
        evaluator.call_depth += 1
        try:
            return evaluator.evaluate(self.body, {**self.closure, **local}).value
        except SpecError as failure:
            raise self._at_call(failure, call, outermost=evaluator.call_depth == 1) from None
        finally:
            evaluator.in_library = was_in_library
            evaluator.call_depth -= 1

    def _at_call(self, failure: SpecError, call: tree.Call, outermost: bool) -> SpecError:
        name, problems = call.function.span.excerpt, []
        for problem in failure.diagnostics:
            if self.in_library:
                message = f"in `{name}({', '.join(self.parameters)})`: {problem.message}"
                problem = replace(problem, span=call.span, message=message)
            elif outermost:
                context = f" (through the call of `{name}` on line {call.span.line})"
                problem = replace(problem, message=problem.message + context)
            problems.append(problem)
        return SpecError(*problems)


def _clip(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    arguments = bind(evaluator, call, scope, ["x", "low", "high"], {})
    _refuse_impossible(evaluator, arguments)
    x, low, high = arguments.values()
    floored = Operand(operators.elementwise("max", x, low), x.span)
    return operators.elementwise("min", floored, high)


def _dot(a: Operand, b: Operand) -> Typed:
    if (a.numeric().type.length is None) != (b.numeric().type.length is None):
        raise (a if a.numeric().type.length is None else b).mismatch("a vector", "scale with `*`")
    product = operators.elementwise("mul", a, b)
    if product.type.length is None:
        return product
    return Typed.of(apply("sum", product.node, data=graph.lane(product.type.length)))


def _norm(v: Operand) -> Value:
    if v.numeric().type.length is None:
        return operators.elementwise("abs", v)
    return Typed.of(apply("sqrt", _dot(v, v).node))


def _prev(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    [operand] = bind(evaluator, call, scope, ["value"], {}).values()

    def earlier(node: Node) -> Node:
        changes.refuse_changes(node, evaluator.origins, operand.span, "inside `prev`")
        if any(leaf.op == "reference" for leaf in graph.walk([node])):
            message = "`prev` cannot look back at `terms`, `total` or `reward`"
            raise error("time", message, operand.span, "name the term's formula with `let`")
        return graph.previous(_reading_its_tables(node, evaluator), evaluator.origins)

    return detached(map_nodes(operand.value, earlier))


def _reading_its_tables(node: Node, evaluator: Evaluator) -> Node:
    """The same value, but made to read a column of each table whose rows it only counts.

    The column is then kept, so a table that changes length under `prev` is noticed.
    """
    nodes = graph.walk([node])
    counted = {inner.data.table for inner in nodes if inner.op in REDUCTIONS}
    read = {axis.table for inner in nodes if inner.op == "variable" for axis in inner.axes}
    for table in sorted(counted - read - {""}):
        column = next(given.leaf() for given in evaluator.inputs.values() if given.table == table)
        test = graph.reduced("any", apply("isfinite", graph.as_number(column)), column.axes)
        node = apply("where", test, node, node)
    return node


def _once(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    [operand] = bind(evaluator, call, scope, ["condition"], {}).values()
    condition = operand.logical()
    changes.refuse_changes(condition.node, evaluator.origins, operand.span, "inside `once`")
    if any(leaf.op == "reference" for leaf in graph.walk([condition.node])):
        raise error("time", "`once` cannot read `terms`, `total` or `reward`", operand.span)
    name = f"(once {len(evaluator.memories)})"
    seen = graph.variable(name, axes=condition.node.axes, is_bool=True)
    before = graph.with_lag(seen, 1)
    after = apply("or", before, condition.node)
    evaluator.memories[name] = Memory(leaf=seen, start=graph.FALSE, next=after)
    return Typed(apply("and", seen, apply("not", before)), condition.type)


def _of_values(function: Callable[..., Value], parameters: Sequence[str] = ()) -> Function:
    names = list(parameters or inspect.signature(function).parameters)
    return lambda evaluator, call, scope: function(
        *bind(evaluator, call, scope, names, {}).values()
    )


BUILT_IN_FUNCTIONS: dict[str, Function] = {
    **{
        name: _of_values(partial(operators.elementwise, name), operation.parameters)
        for name, operation in OPERATIONS.items()
        if operation.parameters
    },
    **{name: partial(reductions.reduction, name) for name in reductions.NAMES},
    "clip": _clip,
    "dot": _of_values(_dot),
    "norm": _of_values(_norm),
    "prev": _prev,
    "once": _once,
    "changed": changes.changed,
    "shuffled": changes.misplaced_shuffle,
}
