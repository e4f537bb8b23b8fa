"""Evaluates a graph in 120-digit decimals, to tell a false property from a rounding error.

A float stands for its shortest decimal, so 0.1 + 0.2 is 0.3. Values that agree to 90 digits are
equal, so 1 / 3 * 3 is 1. Where even these digits cannot tell, `Undecided` is raised.
"""

import decimal
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial, reduce
from typing import Any

import numpy as np

from rewardlang.backends.program import Output
from rewardlang.ir import graph
from rewardlang.ir.graph import Axis, Node
from rewardlang.ir.operations import OPERATIONS, REDUCTIONS
from rewardlang.ir.unrolling import Numbers
from rewardlang.runtime.batch import Array

_BEYOND = (decimal.Overflow, decimal.Underflow)
_CONTEXT = decimal.Context(120, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[*_BEYOND])
_NEGLIGIBLE = Decimal("1e-90")
# Numbers within this many powers of ten of their sum have neither cancelled nor been lost in it.
_NEAR = 80
_ZERO, _ONE, _NAN = map(Decimal, ("0", "1", "nan"))


class Undecided(ArithmeticError):
    pass


class _Blurred(Decimal):
    """It has lost a negligible part, as 1 + exp(-1000) has, so a tie with it may not be one."""


def _decimal(value: float | Decimal) -> Decimal:
    if isinstance(value, Decimal):
        return value
    if abs(value) == math.pi:
        return _by_mpmath("atan2", _ZERO, -_ONE).copy_sign(Decimal(value))
    return Decimal(repr(float(value)))


def _add(a: Decimal, b: Decimal) -> Decimal:
    total = a + b
    size = total.adjusted()
    if total and abs(size - a.adjusted()) < _NEAR and abs(size - b.adjusted()) < _NEAR:
        return total
    if abs(total) < _NEGLIGIBLE * abs(a):
        if isinstance(a, _Blurred) or isinstance(b, _Blurred):
            raise Undecided
        return _ZERO
    is_lost = total.is_finite() and 0 < min(abs(a), abs(b)) < 10 * _NEGLIGIBLE * abs(total)
    return _Blurred(total) if is_lost else total


def _subtract(a: Decimal, b: Decimal) -> Decimal:
    return _add(a, type(b)(-b))


def _equal(a: Decimal, b: Decimal) -> bool:
    return _subtract(a, b) == 0 or a == b


def _floor(x: Decimal) -> Decimal:
    nearest = x.to_integral_value()
    return nearest if _equal(x, nearest) else x.to_integral_value(decimal.ROUND_FLOOR)


def _by_mpmath(name: str, *args: Decimal) -> Decimal:
    import mpmath  # The decimal module has no trigonometry.

    low, high = domain = OPERATIONS[name].domain
    ends = (Decimal(end) for end in domain if math.isfinite(end))
    args = (next((end for end in ends if _equal(args[0], end)), args[0]), *args[1:])
    if not (all(arg.is_finite() for arg in args) and low <= args[0] <= high):
        return Decimal(float(OPERATIONS[name].numpy(*map(float, args))))
    if name == "tanh" and abs(args[0]) > 100:
        return _Blurred(_ONE.copy_sign(args[0]))
    if name != "atan2" and abs(args[0]) > 1e30:
        raise Undecided
    with mpmath.workdps(_CONTEXT.prec):
        value = Decimal(str(getattr(mpmath, name)(*(mpmath.mpf(str(arg)) for arg in args))))
    return _ZERO if abs(value) < _NEGLIGIBLE * abs(args[0]) else value


_NUMERIC: dict[str, Callable[..., Any]] = {
    **{name: partial(_by_mpmath, name) for name, each in OPERATIONS.items() if each.parameters},
    "abs": abs,
    "sign": lambda x: x.compare(0),
    "sqrt": Decimal.sqrt,
    "exp": Decimal.exp,
    "log": lambda x: _ZERO if _equal(x, _ONE) else x.ln(),
    "floor": _floor,
    "isfinite": Decimal.is_finite,
    "neg": operator.neg,
    "add": _add,
    "sub": _subtract,
    "mul": operator.mul,
    "div": operator.truediv,
    "floordiv": lambda a, b: _floor(a / b),
    "mod": lambda a, b: _add(a, -b * _floor(a / b)),
    "pow": lambda a, b: _ONE if b == 0 or a == 1 else a.sqrt() if 2 * b == 1 else a**b,
    "min": lambda a, b: a if a.is_nan() or a <= b else b,
    "max": lambda a, b: a if a.is_nan() or a >= b else b,
    "lt": lambda a, b: not _equal(a, b) and a < b,
    "le": lambda a, b: _equal(a, b) or a <= b,
    "eq": _equal,
    "ne": lambda a, b: not _equal(a, b),
    "number": lambda x: Decimal(int(x)),
}

# These give one of their arguments, a bool or a whole number.
_SHARP = frozenset({"min", "max", "sign", "floor", "floordiv", "lt", "le", "eq", "ne", "number"})


class ExactProgram:
    """Stands in for a `NumpyProgram`. It takes floats or `Decimal`s, and gives `Decimal`s."""

    def __init__(self, outputs: Sequence[Output], params: Mapping[str, Numbers]) -> None:
        self._outputs, self._params = outputs, params
        self.variables = [leaf.data for leaf in graph.variables(node for node, _ in outputs)]

    @np.errstate(all="ignore")
    def __call__(self, size: int, rows: Mapping[str, int], arrays: Sequence[Array]) -> list[Array]:
        variables = dict(zip(self.variables, arrays, strict=True))
        # Bools or `Decimal`s, with a batch axis, which may have length 1, and then the node's axes.
        values: dict[Node, Array] = {}

        def spread(node: Node, axes: tuple[Axis, ...]) -> Array:
            return _spread(values[node], node, axes, rows, len(values[node]))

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
                given = self._params[node.data] if op == "param" else node.data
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
            if op in REDUCTIONS:
                parts = along(node.args[0], axis, axes)
                empty = REDUCTIONS[op].empty
                nothing = np.full(parts.shape[1:], empty if node.is_bool else Decimal(empty))
                return reduce(partial(_apply, REDUCTIONS[op].repeats), parts, nothing)
            return _apply(op, *(spread(arg, axes) for arg in node.args))

        with decimal.localcontext(_CONTEXT):
            try:
                for node in graph.walk(node for node, _ in self._outputs):
                    values[node] = compute(node).astype(np.bool_ if node.is_bool else object)
            except _BEYOND:
                raise Undecided from None
        return [_spread(values[node], node, axes, rows, size) for node, axes in self._outputs]


def _spread(
    value: Array, node: Node, axes: tuple[Axis, ...], rows: Mapping[str, int], size: int
) -> Array:
    index = (slice(None) if axis in node.axes else None for axis in axes)
    sizes = (axis.size or rows[axis.table] for axis in axes)
    return np.broadcast_to(value[:, *index], (size, *sizes))


def _apply(op: str, *args: Array) -> Array:
    if op not in _NUMERIC:
        return np.asarray(OPERATIONS[op].numpy(*args))
    function = _NUMERIC[op]

    def keeping_blur(*values: Any) -> Any:
        result = function(*values)
        is_blurred = type(result) is Decimal and _Blurred in map(type, values)
        return _Blurred(result) if is_blurred else result

    return _map(function if op in _SHARP else keeping_blur, *args)


def _map(function: Callable[..., Any], *args: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(args), 1)(*args))
