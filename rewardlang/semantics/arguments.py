"""Matches the arguments of a call with a function's parameters."""

from collections.abc import Collection, Mapping, Sequence

from rewardlang.semantics.expressions import Evaluator
from rewardlang.semantics.values import Operand
from rewardlang.syntax import tree
from rewardlang.syntax.diagnostics import error, listing, nearest_or_all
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
