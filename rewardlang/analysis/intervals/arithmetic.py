"""What each element-wise operation gives on intervals.

Correctly rounded operations are monotonic, so applying them to the ends encloses whatever a backend
computes. Everything else is rounded outwards.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from rewardlang.analysis.intervals.interval import (
    EITHER,
    EMPTY,
    FINITE,
    INF,
    LARGE,
    NAN,
    TINY,
    Interval,
    between,
    hull,
    is_open,
    point,
    truth,
)
from rewardlang.ir.operations import OPERATIONS

EPSILON = math.ulp(1.0)
_UNIT = between(-1.0, 1.0)


def _at(function: Callable[..., float], *ends: float) -> float:
    """The value at some ends. What has no bound stays without one, but is not said to overflow."""
    if any(map(is_open, ends)) and not any(map(math.isinf, ends)):
        limit = function(*(end * INF if is_open(end) else end for end in ends))
        if not math.isnan(limit):
            return max(-LARGE, min(limit, LARGE))
    return function(*ends)


def _corners(function: Callable[..., float], *args: Interval, whole: bool = False) -> Interval:
    """For a function that is monotonic in each argument."""
    ends = itertools.product(*({arg.low, arg.high} for arg in args))
    values = [float(_at(function, *corner)) for corner in ends]
    numbers = [value for value in values if not math.isnan(value)]
    nan = len(numbers) < len(values) or any(arg.nan for arg in args)
    return between(min(numbers, default=INF), max(numbers, default=-INF), nan, whole)


def padded(x: Interval, slack: float = 0.0) -> Interval:
    """Rounded outwards, by a few units in the last place and by `slack`."""
    low, high = (
        end if is_open(end) else end + side * (slack + 8 * math.ulp(end))
        for end, side in ((x.low, -1), (x.high, 1))
    )
    return between(low, high, x.nan)


def _approximate(function: Callable[..., float], *args: Interval) -> Interval:
    """Maths libraries differ in the last digits, but agree on which side of 0 and 1 a value is."""
    with np.errstate(all="ignore"):
        exact = _corners(function, *args)
    low, high, *_ = padded(exact)
    return between(
        exact.low if exact.low in (0, 1) else max(low, 0.0) if exact.low > 0 else low,
        exact.high if exact.high in (0, 1) else high,
        exact.nan,
    )


def negate(x: Interval) -> Interval:
    return x._replace(low=-x.high, high=-x.low)


def absolute(x: Interval) -> Interval:
    return between(x.gap, x.magnitude, x.nan, x.whole)


def add(a: Interval, b: Interval) -> Interval:
    return _corners(operator.add, a, b, whole=a.whole and b.whole)


def multiply(a: Interval, b: Interval) -> Interval:
    product = _corners(operator.mul, a, b, whole=a.whole and b.whole)
    if (a.holds(0) and b.has_infinity) or (b.holds(0) and a.has_infinity):
        return hull([product, point(0), NAN])
    if a.gap and b.gap and product.holds(0):
        return between(*product[:4], gap=min(a.gap * b.gap, LARGE))
    return product


@lru_cache(maxsize=1024)
def square(x: Interval) -> Interval:
    return multiply(absolute(x), absolute(x))


@lru_cache(maxsize=1024)
def divide(a: Interval, b: Interval, zero_is_positive: bool = False) -> Interval:
    parts = [_corners(operator.truediv, a, side) for side in b.signed_parts()]
    if b.has_infinity:
        parts.append(point(0))
    if b.holds(0):
        poles = [point(math.copysign(INF, side.low)) for side in a.signed_parts()]
        parts += poles if zero_is_positive else [*poles, *map(negate, poles)]
    return hull(parts).or_nan(a.nan or b.nan or (a.holds(0) and b.holds(0)))


def _floor_divide(a: Interval, b: Interval) -> Interval:
    # 1 // 0.1 is 9, though 1 / 0.1 rounds to 10.
    ratio = divide(a, b)
    floored = _floor(ratio if a.whole and b.whole and a.magnitude < 2**52 else padded(ratio))
    if ratio.holds(0) and min(a.low, b.low) < 0:
        floored = hull([floored, point(-1)])
    if a.low >= 0 and b.low > 0:
        floored = floored.meet(between(0.0, INF, True))
    return floored.or_nan(a.has_infinity)


def _remainder(a: Interval, b: Interval) -> Interval:
    inset = float(a.whole and b.whole and b.magnitude < 2**52)
    low, high = min(b.low + inset, 0.0), max(b.high - inset, 0.0)
    if a.low >= 0 and b.low >= 0:
        high = min(high, a.high)
    return between(low, high, not a.is_finite or b.nan or b.holds(0), a.whole and b.whole)


def power(a: Interval, b: Interval) -> Interval:
    parts = [point(1)] if (a.nan and b.holds(0)) or (b.nan and a.holds(1)) else []
    if not (a.has_numbers and b.has_numbers):
        return hull([*parts, NAN])
    b = _reaching_infinity(b)
    is_even, is_odd = (b.is_point and b.low % 2 == rest for rest in (0, 1))
    for side in [*a.signed_parts(), *[point(0)] * a.holds(0)]:
        size = _approximate(np.power, absolute(side), b)
        if side.low > 0 or is_even:
            parts.append(size)
        elif side.low == 0:
            # -0.0 ** -1 is -inf.
            parts += [size] if b.is_point and not is_odd else [size, negate(size)]
        elif is_odd:
            parts.append(negate(size))
        elif b.is_point and math.isfinite(b.low) and side.low > -INF:
            parts.append(NAN)
        else:
            parts += [size.or_nan(not b.whole), negate(size)]
    return hull(parts).or_nan(a.nan or b.nan)


def _reaching_infinity(exponent: Interval) -> Interval:
    """An exponent without a bound overflows at everyday values."""
    low, high = (end * INF if is_open(end) else end for end in exponent[:2])
    return exponent._replace(low=min(low, exponent.low), high=max(high, exponent.high))


def _on_domain(op: str, x: Interval) -> Interval:
    """A function of one number, from its traits unless it has a rule of its own."""
    operation = OPERATIONS[op]
    low, high = operation.domain
    inside, result = x.meet(between(low, high)), between(*operation.image, nan=True)
    if not inside.has_numbers:
        result = EMPTY
    elif op in _UNARY:
        result = _UNARY[op](inside)
    elif operation.is_monotonic:
        result = _approximate(operation.numpy, inside).meet(result)
    return result.or_nan(x.nan or x.low < low or x.high > high)


def _tangent(x: Interval) -> Interval:
    """No float is exactly at a pole, so it is finite there, but has no useful bound."""
    first, last = (end / math.pi - 0.5 for end in (x.low, x.high))
    if x.magnitude > 1e6 or math.ceil(first - 1e-9) <= last + 1e-9:
        return FINITE.or_nan(x.has_infinity)
    return _approximate(np.tan, x)


def _log(x: Interval) -> Interval:
    result = _approximate(np.log, x)
    return result._replace(low=-INF) if x.low == 0 else result


def _floor(x: Interval) -> Interval:
    return _corners(np.floor, x, whole=True) if x.has_numbers else x


def _wave(function: np.ufunc, peak: float) -> Callable[[Interval], Interval]:
    def wave(x: Interval) -> Interval:
        if x.magnitude > 1e6:
            return _UNIT.or_nan(not x.is_finite)
        parts = [_approximate(function, x)]
        for value, phase in ((1, peak), (-1, peak + math.pi)):
            first, last = ((end - phase) / math.tau for end in (x.low, x.high))
            if math.ceil(first - 1e-9) <= last + 1e-9:
                parts.append(point(value))
        return between(*hull(parts)[:3]).meet(_UNIT.or_nan())

    return wave


def _least(a: Interval, b: Interval) -> Interval:
    low, high = min(a.low, b.low), min(a.high, b.high)
    return between(low, high, a.nan or b.nan, a.whole and b.whole, min(a.gap, b.gap))


def _equal(a: Interval, b: Interval) -> Interval:
    return truth(a.meet(b).has_numbers, not (a.is_point and b.is_point and a.low == b.low))


def _not(x: Interval) -> Interval:
    return truth(x.holds(0), x.holds(1))


def repeated_sum(parts: Sequence[Interval], times: float = 1) -> Interval:
    """Each part `times` over, added in any order."""
    total = parts[0]
    for part in parts[1:]:
        if not (total.has_numbers and part.has_numbers):
            return NAN
        total = add(total, part)
    if not total.has_numbers:
        return total
    opposed = any(part.low == -INF for part in parts) and any(part.high == INF for part in parts)
    low, high, nan, whole, _ = multiply(total, point(times))
    count = len(parts) * times
    low -= _rounding([part.low for part in parts], count) * times
    high += _rounding([part.high for part in parts], count) * times
    return between(low, high, nan or opposed, whole)


def _rounding(ends: Sequence[float], count: float) -> float:
    size = sum(map(abs, ends))
    is_exact = size * count < 2**40 and all(end * 1024 % 1 == 0 for end in ends)
    return 0.0 if is_exact or is_open(size) else size * count * EPSILON + TINY


_UNARY: dict[str, Callable[[Interval], Interval]] = {
    "sqrt": lambda x: _corners(math.sqrt, x),
    "log": _log,
    "exp": lambda x: _approximate(np.exp, _reaching_infinity(x)),
    "sin": _wave(np.sin, math.pi / 2),
    "cos": _wave(np.cos, 0.0),
    "tan": _tangent,
}
_NUMERIC: dict[str, Callable[..., Interval]] = {
    "abs": absolute,
    "neg": negate,
    "number": lambda x: x,
    "sign": lambda x: _corners(np.sign, x, whole=True).meet(
        between(-1.0, 1.0, True, gap=float(x.gap > 0))
    ),
    "atan2": lambda y, x: padded(between(-math.pi, math.pi, y.nan or x.nan)),
    "floor": _floor,
    "add": add,
    "sub": lambda a, b: add(a, negate(b)),
    "mul": multiply,
    "div": divide,
    "floordiv": _floor_divide,
    "mod": _remainder,
    "min": _least,
    "max": lambda a, b: negate(_least(negate(a), negate(b))),
}
# These give an answer even for an argument that is always NaN.
_TOTAL: dict[str, Callable[..., Interval]] = {
    "pow": power,
    # Ranges are not enforced, and this test is how a spec notices a value outside them.
    "isfinite": lambda x: EITHER,
    "lt": lambda a, b: truth(a.low < b.high, a.nan or b.nan or a.high >= b.low),
    "le": lambda a, b: truth(a.low <= b.high, a.nan or b.nan or a.high > b.low),
    "eq": _equal,
    "ne": lambda a, b: _not(_equal(a, b)),
    "not": _not,
}


@lru_cache(maxsize=4096)
def operate(op: str, *args: Interval) -> Interval:
    if op in _TOTAL:
        return _TOTAL[op](*args)
    if all(arg.has_numbers for arg in args):
        return _NUMERIC[op](*args) if op in _NUMERIC else _on_domain(op, *args)
    return EMPTY if any(arg.is_empty for arg in args) else NAN
