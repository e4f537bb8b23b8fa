"""What `set`, `with_params` and sweeps may change: params, weights and the discount."""

from collections.abc import Collection, Mapping

import numpy as np

from rewardlang.ir.components import Param
from rewardlang.ir.unrolling import Numbers
from rewardlang.semantics.paths import full_path
from rewardlang.syntax.diagnostics import error, nearest_or_all, suggest
from rewardlang.syntax.source import Span

WEIGHT = ".weight"


def literal(value: Numbers) -> str:
    """The shortest text in the language that gives exactly this value."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(literal, value))}]"
    return repr(value).removesuffix(".0")


def check_param(param: Param, value: Numbers, span: Span | None) -> None:
    if np.shape(value) != np.shape(param.value):
        shape = f"a vector[{len(param.value)}]" if isinstance(param.value, tuple) else "one number"
        raise error("shape", f"`{param.name}` is {shape}, and cannot be {literal(value)}", span)
    if np.any(np.less(value, param.low) | np.greater(value, param.high)):
        allowed = f"[{literal(param.low)}, {literal(param.high)}]"
        raise error(
            "range", f"`{param.name}` = {literal(value)} is outside its range {allowed}", span
        )


def check_discount(value: Numbers, span: Span | None) -> None:
    if isinstance(value, tuple) or not 0 <= value <= 1:
        raise error("range", f"the discount must be from 0 to 1, not {literal(value)}", span)


def check_setting(
    name: str,
    value: Numbers,
    params: Mapping[str, Param],
    paths: Collection[str],
    span: Span | None = None,
) -> str:
    """Refuse a setting that does not exist or cannot take the value; return its full name."""
    if name in params:
        check_param(params[name], value, span)
    elif name == "discount":
        check_discount(value, span)
    elif name.endswith(WEIGHT):
        if isinstance(value, tuple):
            raise error("shape", f"`{name}` is one number, and cannot be {literal(value)}", span)
        return full_path(name.removesuffix(WEIGHT), paths, span) + WEIGHT
    else:
        settings = [*params, "discount", *(path + WEIGHT for path in paths)]
        hint = nearest_or_all(name, settings)
        if name in paths:
            hint = suggest(f"did you mean `{name}{WEIGHT}`?", name, name + WEIGHT)
        raise error("unknown-param", f"there is no param `{name}`", span, hint)
    return name
