"""Evaluates a graph in 120-digit decimals, to tell a false property from a rounding error.

A float stands for its shortest decimal, so 0.1 + 0.2 is 0.3. Values that agree to 90 digits are
equal, so 1 / 3 * 3 is 1.
"""

import decimal
import math
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial, reduce
from typing import Any

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.semantics import graph
from rewardlang.semantics.graph import Axis, Node, Variable
from rewardlang.semantics.primitives import PRIMITIVES
from rewardlang.semantics.unrolling import Numbers

_CONTEXT = decimal.Context(prec=120, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])
_NEGLIGIBLE = Decimal("1e-90")
_ZERO, _ONE, _NAN, _INF = map(Decimal, ("0", "1", "nan", "inf"))
_EMPTY = {"sum": _ZERO, "least": _INF, "greatest": -_INF, "any": False, "all": True}


def _decimal(value: float) -> Decimal:
    if abs(value) == math.pi:
        return _trigonometric("atan2", _ZERO, -_ONE).copy_sign(Decimal(value))
    return Decimal(repr(float(value)))


def _add(a: Decimal, b: Decimal) -> Decimal:
    total = a + b
    return _ZERO if abs(total) < _NEGLIGIBLE * abs(a) else total


def _equal(a: Decimal, b: Decimal) -> bool:
    return a == b or _add(a, -b) == 0


def _floor(x: Decimal) -> Decimal:
    nearest = x.to_integral_value()
    return nearest if _equal(x, nearest) else x.to_integral_value(decimal.ROUND_FLOOR)


def _trigonometric(name: str, *args: Decimal) -> Decimal:
    import mpmath  # The decimal module has no trigonometry.

    if not all(arg.is_finite() for arg in args):
        return Decimal(float(PRIMITIVES[name](*map(float, args))))
    with mpmath.workdps(_CONTEXT.prec):
        value = Decimal(str(getattr(mpmath, name)(*(mpmath.mpf(str(arg)) for arg in args))))
    return _ZERO if abs(value) < _NEGLIGIBLE * abs(args[0]) else value


_NUMERIC: dict[str, Callable[..., Any]] = {
    **{name: partial(_trigonometric, name) for name in ("sin", "cos", "tanh", "atan2")},
    "abs": abs,
    "sign": lambda x: x.compare(0),
    "sqrt": Decimal.sqrt,
    "exp": Decimal.exp,
    "log": lambda x: _ZERO if _equal(x, _ONE) else x.ln(),
    "floor": _floor,
    "isfinite": Decimal.is_finite,
    "neg": operator.neg,
    "add": _add,
    "sub": lambda a, b: _add(a, -b),
    "mul": operator.mul,
    "div": operator.truediv,
    "floordiv": lambda a, b: _floor(a / b),
    "mod": lambda a, b: _add(a, -b * _floor(a / b)),
    "pow": lambda a, b: _ONE if b == 0 or a == 1 else a.sqrt() if 2 * b == 1 else a**b,
    "min": lambda a, b: a if a.is_nan() or a <= b else b,
    "max": lambda a, b: a if a.is_nan() or a >= b else b,
    "lt": lambda a, b: a < b and not _equal(a, b),
    "le": lambda a, b: a <= b or _equal(a, b),
    "eq": _equal,
    "ne": lambda a, b: not _equal(a, b),
    "number": lambda x: Decimal(int(x)),
}


@np.errstate(all="ignore")
def exact_value(
    root: Node,
    variables: Mapping[Variable, Array],
    params: Mapping[str, Numbers],
    rows: Mapping[str, int],
) -> Array:
    """Bools or `Decimal`s, with a batch axis, which may have length 1, and then the root's axes."""
    values: dict[Node, Array] = {}

    def spread(node: Node, axes: tuple[Axis, ...]) -> Array:
        index = (slice(None) if axis in node.axes else None for axis in axes)
        sizes = (axis.size or rows[axis.table] for axis in axes)
        return np.broadcast_to(values[node][:, *index], (len(values[node]), *sizes))

    def along(node: Node, axis: Axis, others: tuple[Axis, ...]) -> Array:
        """The node with `axis` first, and then the batch axis and `others`."""
        axes = tuple(sorted({*node.axes, axis}))
        index = (slice(None) if other in axes and other != axis else None for other in others)
        return np.moveaxis(spread(node, axes), 1 + axes.index(axis), 0)[:, :, *index]

    def compute(node: Node) -> Array:
        op, axis, axes = node.op, node.data, node.axes
        if op == "position":
            return _map(_decimal, np.arange(axis.size or rows[axis.table])[None])
        if not node.args:
            given = params[node.data] if op == "param" else node.data
            array = variables[node.data] if op == "variable" else np.array([given])
            return array if node.is_bool else _map(_decimal, array)
        if op == "stack":
            items = (spread(arg, tuple(a for a in axes if a != axis)) for arg in node.args)
            return np.stack(np.broadcast_arrays(*items), 1 + axes.index(axis))
        if op == "pick":
            options, index = along(node.args[0], axis, axes), spread(node.args[1], axes)
            picked = np.full(np.broadcast_shapes(options.shape[1:], index.shape), _NAN)
            for position, option in enumerate(options):
                is_here = (index == position) | (index == position - len(options))
                picked = np.where(is_here, option, picked)
            return picked
        if op == "lookup":
            read = node.data.values.at
            coordinates = (spread(arg, axes) for arg in node.args)
            return _map(lambda *at: Decimal(repr(read(*map(float, at)))), *coordinates)
        if op in graph.REDUCTIONS:
            parts = along(node.args[0], axis, axes)
            nothing = np.full(parts.shape[1:], _EMPTY[op])
            return reduce(partial(_apply, graph.REDUCTIONS[op]), parts, nothing)
        return _apply(op, *(spread(arg, axes) for arg in node.args))

    with decimal.localcontext(_CONTEXT):
        for node in graph.walk([root]):
            values[node] = compute(node).astype(np.bool_ if node.is_bool else object)
    return values[root]


def _apply(op: str, *args: Array) -> Array:
    return _map(_NUMERIC[op], *args) if op in _NUMERIC else np.asarray(PRIMITIVES[op](*args))


def _map(function: Callable[..., Any], *args: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(args), 1)(*args))
