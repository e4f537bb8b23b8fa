"""The operations again, for when a gradient is wanted: a slope that is not finite counts as 0.

A branch not taken is sent a gradient of 0, and 0 times an infinite or undefined slope is NaN. So
wherever its own slope is not finite, each operation is cut off from its arguments, for reverse
mode, and from its result, for forward mode. That needs no knowledge of which branches are taken,
so it also holds for a value that only a later step, or the caller, passes over. Values are
unchanged, and only the library's plain operations are used.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from rewardlang.ir.operations import OPERATIONS

_Function = Callable[..., Any]


def guarded(
    functions: Mapping[str, _Function], detach: _Function, is_tracked: _Function
) -> dict[str, _Function]:
    """A library's table of functions, given its way to stop a gradient and to tell if one flows."""
    guards, plain = _Guards(functions, detach, is_tracked), functions
    return {
        **plain,
        **{
            name: guards.unary(plain[name], _inside(*operation.domain))
            for name, operation in OPERATIONS.items()
            if len(operation.parameters) == 1 and not (operation.is_bool or operation.whole)
        },
        **{n: guards.reduction(n) for n in ("prod", "least", "greatest", "norm") if n in plain},
        **{
            n: guards.unary(plain[n], lambda x: plain["exp"](x) < math.inf)
            for n in ("exp", "expm1")
        },
        "mul": guards.binary(plain["mul"], plain["mul"]),
        "div": guards.binary(plain["div"], lambda a, b: a / b / b),
        "mod": guards.binary(plain["mod"], plain["div"]),
        "atan2": guards.binary(plain["atan2"], lambda a, b: (a * a + b * b) + 1 / (a * a + b * b)),
        "pow": guards.power,
    }


def _finite(values: Any) -> Any:
    return abs(values) < math.inf


def _inside(low: float, high: float) -> _Function:
    """A function's slope is finite within its domain, but not at the ends."""
    if high == math.inf:
        return _finite if low == -math.inf else lambda x: x > low
    return lambda x: (x > low) & (x < high)


class _Guards:
    def __init__(
        self, functions: Mapping[str, _Function], detach: _Function, is_tracked: _Function
    ) -> None:
        self._functions, self._where = functions, functions["where"]
        self._detach, self._is_tracked = detach, is_tracked

    def _only_where(self, smooth: Any, values: Any) -> Any:
        # This broadcasts too, so a NaN is dropped before it is summed with other rows' gradients.
        if not self._is_tracked(values):
            return values
        return self._where(smooth, values, self._detach(values))

    def unary(self, operation: _Function, is_smooth: _Function) -> _Function:
        def guard(x: Any) -> Any:
            if not self._is_tracked(x):
                return operation(x)
            smooth = is_smooth(self._detach(x))
            return self._only_where(smooth, operation(self._only_where(smooth, x)))

        return guard

    def binary(self, operation: _Function, witness: _Function) -> _Function:
        """`witness` is finite where both slopes are."""

        def guard(a: Any, b: Any) -> Any:
            if not (self._is_tracked(a) or self._is_tracked(b)):
                return operation(a, b)
            smooth = _finite(witness(self._detach(a), self._detach(b)))
            left = self._only_where(smooth, a)
            right = left if b is a else self._only_where(smooth, b)
            return self._only_where(smooth, operation(left, right))

        return guard

    def reduction(self, name: str) -> _Function:
        operation = self._functions[name]

        def guard(x: Any, dimension: int) -> Any:
            if not self._is_tracked(x):
                return operation(x, dimension)
            result = operation(self._detach(x), dimension)
            smooth = _finite(result) & (result != 0) if name == "norm" else _finite(result)
            kept = self._only_where(smooth[(..., None, *[slice(None)] * (-1 - dimension))], x)
            return self._only_where(smooth, operation(kept, dimension))

        return guard

    def power(self, base: Any, exponent: Any) -> Any:
        if isinstance(exponent, float | int):
            b = exponent
            return self.unary(lambda x: x**b, lambda x: _finite(b * x ** (b - 1)))(base)
        a, b, where = self._detach(base), self._detach(exponent), self._where
        value = a**b
        smooth = _finite(a) & _finite(value) & _finite(b * a ** (b - 1))
        # A negative base has a slope of its own, though the exponent has none. The library takes
        # its log all the same, so it is given the base's size.
        size = where(smooth, where(a < 0, -base, base), 1)
        moving = self._only_where(_finite(value * self._functions["log"](a)), exponent)
        power = size ** where(smooth, moving, 1)
        return where(smooth, where(value < 0, -power, power), value)
