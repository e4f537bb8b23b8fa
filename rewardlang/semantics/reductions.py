"""`sum`, `mean` and the other reductions, over a vector or a generator."""

from functools import reduce

from rewardlang.ir import graph
from rewardlang.ir.graph import Node, apply
from rewardlang.semantics import operators
from rewardlang.semantics.expressions import Evaluator
from rewardlang.semantics.loops import Elements, entered
from rewardlang.semantics.values import Operand, Table, Typed, Value
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error
from rewardlang.syntax.names import Scope

# These have no value over no rows.
_PARTIAL = ("mean", "std", "min", "max", "argmin", "argmax")
NAMES = ("sum", "prod", "any", "all", "count", *_PARTIAL)


def reduction(name: str, evaluator: Evaluator, call: tree.Call, scope: Scope) -> Value:
    is_pairwise = name in ("min", "max") and len(call.arguments) > 1
    takes_default = name in _PARTIAL and not is_pairwise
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
        elements = entered(evaluator, argument, scope)
        value = elements.element.value
        is_number = isinstance(value, Typed) and value.type.kind == "number"
        if name == "count" and is_number and isinstance(argument.element, tree.Conditional):
            hint = "count the condition itself, or add the values up with `sum`"
            raise error("ambiguous", "this would count every row", argument.element.span, hint)
        if name.startswith("arg") and (len(elements.axes) > 1 or elements.kept is not graph.TRUE):
            message = f"`{name}` gives a position, so it takes one loop and no filter"
            hint = f"skip a row with `… if condition else {'-' * (name == 'argmax')}inf`"
            raise error("ambiguous", message, argument.span, hint)
    else:
        elements = _of_value(name, evaluator, evaluator.evaluate(argument, scope))
    result = _reduced(name, elements)
    default = evaluator.evaluate(call.keywords[0].value, scope) if call.keywords else None
    if not (takes_default and elements.may_be_empty):
        return result
    if default is None:
        message = f"`{name}` needs a default, because there may be no elements"
        raise error("needs-default", message, call.span, f"add one: `{name}(…, default=0)`")
    anything = Typed.of(elements._replace(kept=graph.TRUE).reduce("any", elements.kept))
    return operators.choose(Operand(anything, call.span), Operand(result, call.span), default)


def _reduced(name: str, elements: Elements) -> Typed:
    value = elements.element.value
    is_bool = isinstance(value, Typed) and value.type.kind == "bool"
    if name == "count" and not is_bool:
        return Typed.of(elements.number())
    typed = elements.element.logical() if name in ("any", "all") else elements.element.numeric()
    if name == "mean":
        node = _mean(elements, typed.node)
    elif name == "std":
        deviation = apply("sub", typed.node, _mean(elements, typed.node))
        node = apply("sqrt", _mean(elements, apply("mul", deviation, deviation)))
    elif name.startswith("arg"):
        node = _position(elements, name.removeprefix("arg"), typed.node)
    else:
        node = elements.reduce("sum" if name == "count" else name, typed.node)
    if elements.axes[0].is_lane:
        return Typed.of(node)
    return Typed.of(node, typed.type.length, typed.type.names)


def _mean(elements: Elements, node: Node) -> Node:
    return apply("div", elements.reduce("sum", node), elements.number())


def _position(elements: Elements, extreme: str, node: Node) -> Node:
    """The first at which `node` is at its extreme or, as in numpy, is NaN."""
    is_found = apply(
        "or", apply("eq", node, elements.reduce(extreme, node)), apply("ne", node, node)
    )
    place, last = graph.position(elements.axes[0]), apply("sub", elements.number(), graph.ONE)
    return elements.reduce("min", apply("where", is_found, place, last))


def _of_value(name: str, evaluator: Evaluator, operand: Operand) -> Elements:
    if isinstance(table := operand.value, Table):
        with evaluator.loop(operand.span, table.name, table.rows or 0) as axis:
            row = table.row_at(axis)
        # A column, such as `m[:, 2]`, is reduced as a vector is.
        if isinstance(row, Typed) and row.type.length is None:
            return Elements(Operand(row, operand.span), [axis])
        if name == "count":
            return Elements(operand, [axis])
    value = operand.vector("a vector or generator")
    if name == "count" and value.type.kind != "bool":
        raise operand.mismatch(
            "a condition", f"say what to count: `count({operand.span.excerpt} > 0)`"
        )
    return Elements(operand, list(value.type.axes))
