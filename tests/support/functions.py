"""The language's operators and functions on Python floats. A vector is a tuple."""

import ast
import math
import operator


def elementwise(function):
    def apply(*arguments, **options):
        lengths = {len(argument) for argument in arguments if isinstance(argument, tuple)}
        if lengths:
            (length,) = lengths
            columns = (a if isinstance(a, tuple) else (a,) * length for a in arguments)
            return tuple(apply(*row, **options) for row in zip(*columns, strict=True))
        try:
            return function(*arguments, **options)
        except (ZeroDivisionError, ValueError):
            # An `if` over a vector needs both branches, and discards these elements.
            return math.nan

    return apply


def dot(a, b):
    return math.fsum(p * q for p, q in zip(a, b, strict=True))


def norm(a):
    return math.hypot(*a)


def alignment(a, b):
    return dot(a, b) / (norm(a) * norm(b)) if any(a) and any(b) else 0.0


@elementwise
def torus_offset(a, b, size):
    offset = (b - a) % size
    return offset - size if offset >= size / 2 else offset


@elementwise
def tolerance(x, low, high, margin=0, shape="gaussian", value_at_margin=0.1):
    """The sigmoids of dm_control, each solved for `value_at_margin` at one margin outside."""
    if low <= x <= high:
        return 1.0
    if margin == 0:
        return 0.0
    d = max(low - x, x - high) / margin
    return {
        "gaussian": value_at_margin ** (d * d),
        "linear": max(0.0, 1 - d * (1 - value_at_margin)),
        "quadratic": max(0.0, 1 - d * d * (1 - value_at_margin)),
        "long_tail": 1 / (1 + d * d * (1 / value_at_margin - 1)),
    }[shape]


OPERATORS = {
    node: elementwise(function)
    for node, function in {
        ast.Add: operator.add,
        ast.Sub: operator.sub,
        ast.Mult: operator.mul,
        ast.Div: operator.truediv,
        ast.FloorDiv: operator.floordiv,
        ast.Mod: operator.mod,
        ast.Pow: math.pow,
        ast.USub: operator.neg,
        ast.UAdd: operator.pos,
        ast.Not: operator.not_,
        ast.And: lambda *values: all(values),
        ast.Or: lambda *values: any(values),
        ast.Eq: operator.eq,
        ast.NotEq: operator.ne,
        ast.Lt: operator.lt,
        ast.LtE: operator.le,
        ast.Gt: operator.gt,
        ast.GtE: operator.ge,
        ast.In: lambda value, options: value in options,
        ast.NotIn: lambda value, options: value not in options,
        ast.IfExp: lambda condition, yes, no: yes if condition else no,
    }.items()
}

# Each takes the values left after filtering as its arguments, and there is at least one.
REDUCTIONS = {
    "sum": elementwise(lambda *values: math.fsum(values)),
    "mean": elementwise(lambda *values: math.fsum(values) / len(values)),
    "min": elementwise(lambda *values: min(values)),
    "max": elementwise(lambda *values: max(values)),
    "any": lambda *values: any(values),
    "all": lambda *values: all(values),
    "count": lambda *values: float(sum(value is not False for value in values)),
}

FUNCTIONS = {
    **{
        name: elementwise(getattr(math, name))
        for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "atan2", "isfinite")
    },
    **{name: elementwise(getattr(math, name)) for name in ("tan", "asin", "acos", "atan")},
    "abs": elementwise(abs),
    "sign": elementwise(lambda x: float((x > 0) - (x < 0))),
    "floor": elementwise(lambda x: float(math.floor(x))),
    "clip": elementwise(lambda x, low, high: min(max(x, low), high)),
    "dot": dot,
    "norm": norm,
    "alignment": alignment,
    "distance": math.dist,
    "torus_offset": torus_offset,
    "torus_distance": lambda a, b, size: norm(torus_offset(a, b, size)),
    "wrap_angle": elementwise(lambda x: math.atan2(math.sin(x), math.cos(x))),
    "tolerance": tolerance,
    "ramp": elementwise(lambda x, start, end: min(max((x - start) / (end - start), 0.0), 1.0)),
}
