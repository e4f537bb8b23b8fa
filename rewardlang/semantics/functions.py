"""Calls: the built-in functions, and functions made with `def`."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rewardlang.ir import graph
from rewardlang.ir.components import ValueType, quaternion
from rewardlang.ir.graph import apply
from rewardlang.ir.operations import OPERATIONS
from rewardlang.ir.unrolling import static_value
from rewardlang.semantics import changes, history, loops, operators, reductions
from rewardlang.semantics.arguments import bind
from rewardlang.semantics.expressions import Evaluator, Function
from rewardlang.semantics.values import Operand, Typed, Value, detached
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import SpecError, error
from rewardlang.syntax.names import Scope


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
    types: Mapping[str, ValueType]
    body: tree.Expr
    closure: Scope
    in_library: bool

    def __call__(self, evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
        arguments = bind(evaluator, call, scope, self.parameters, self.defaults)
        local = {
            key: operand.of_type(self.types[key]) if key in self.types else operand.value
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


def _norm(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    euclidean = Operand(Typed.of(graph.constant(2)), call.span)
    v, given = bind(evaluator, call, scope, ["v", "ord"], {"ord": euclidean}).values()
    order = evaluator.constant(given, "the order of a norm")
    if isinstance(order, tuple) or not order >= 1:
        message = f"the order of a norm is one number from 1 to `inf`, not `{given.span.excerpt}`"
        raise error("range", message, given.span, "for a length, write `norm([x, y])`")
    sizes = operators.elementwise("abs", v)
    if sizes.type.length is None:
        return sizes
    if order == 2:
        return Typed.of(apply("sqrt", _dot(v, v).node))
    if order in (1, math.inf):
        return Typed.of(
            graph.reduced("sum" if order == 1 else "greatest", sizes.node, sizes.type.axes)
        )
    total = graph.reduced("sum", apply("pow", sizes.node, graph.constant(order)), sizes.type.axes)
    return Typed.of(apply("pow", total, graph.constant(1 / order)))


def _quaternion(evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    if call.arguments:
        message = "`quaternion` takes its numbers by name, since libraries differ in their order"
        raise error("arguments", message, call.span, "write `quaternion(w=1, x=0, y=0, z=0)`")
    parts = [*bind(evaluator, call, scope, list("wxyz"), {}).values()]
    return Typed(graph.as_number(operators.vector(parts).node), quaternion("wxyz"))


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
    "norm": _norm,
    "quaternion": _quaternion,
    "zip": loops.zipped,
    "range": loops.counting,
    **history.FUNCTIONS,
    "changed": changes.changed,
    "shuffled": changes.misplaced_shuffle,
}
