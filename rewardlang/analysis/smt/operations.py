"""Each operation on z3's terms. One that z3 lacks is a symbol, with facts from its traits.

Every fact is true of the real function. So what follows from them is proved, but a solution may
be no true one.
"""

import math
from collections.abc import Callable, Hashable
from fractions import Fraction
from functools import partial, reduce
from typing import Any, NamedTuple

import mpmath
import numpy as np

from rewardlang.analysis.smt import numbers
from rewardlang.analysis.smt.numbers import INFINITY, NAN, ONE, ZERO, Number, constant, where
from rewardlang.analysis.smt.problem import (
    Problem,
    Real,
    Solution,
    Truth,
    all_of,
    any_of,
    choose,
    decimal,
    floor,
    identity,
    implies,
    is_known,
    no,
    value_in,
)
from rewardlang.ir.lookups import Values
from rewardlang.ir.operations import OPERATIONS, Operation

_HIGHEST_POWER = 8
# Each use of a function is compared with this many before it.
_NEIGHBOURS = 12
# Values are looked up only between this size and its inverse.
_LARGEST = 1e30
_PI = decimal(math.pi)

_EXACT: dict[str, Callable[..., Any]] = {
    "abs": lambda x: where(numbers.less(x, ZERO), numbers.negative(x), x),
    "sign": numbers.sign,
    "floor": lambda x: x._replace(value=floor(x.value)),
    "isfinite": lambda x: x.finite,
    "neg": numbers.negative,
    "add": numbers.add,
    "sub": lambda a, b: numbers.add(a, numbers.negative(b)),
    "min": numbers.least,
    "max": numbers.greatest,
    "lt": numbers.less,
    "le": numbers.at_most,
    "eq": numbers.equal,
    "ne": lambda a, b: no(numbers.equal(a, b)),
    "and": all_of,
    "or": any_of,
    "not": no,
    "number": lambda x: x if isinstance(x, Number) else where(x, ONE, ZERO),
    "where": lambda test, a, b: (where if isinstance(a, Number) else choose)(test, a, b),
}


class _Curve(NamedTuple):
    """A function of one number, and the same in mpmath."""

    key: Hashable
    traits: Operation
    precisely: Callable[[Any], Any]

    @np.errstate(all="ignore")
    def at(self, x: float) -> float:
        return float(self.traits.numpy(x))

    @property
    def direction(self) -> int:
        low, high = map(self.at, self.traits.domain)
        return (1 if low < high else -1) if self.traits.is_monotonic else 0


class _Use(NamedTuple):
    x: Real
    y: Real
    is_inside: Truth


class Operations:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        # That each inequality is no tie, which rounding could tip.
        self.untied: list[Truth] = []
        self._curves: dict[Hashable, tuple[_Curve, dict[Hashable, _Use]]] = {}

    def apply(self, op: str, *args: Any) -> Any:
        if op in ("lt", "le") and (untied := args[0].value != args[1].value) is not False:
            self.untied.append(untied)
        if op in _EXACT:
            return _EXACT[op](*args)
        match op, args:
            case "mul", [a, b]:
                return numbers.multiply(self._problem, a, b)
            case "div", [a, b]:
                return numbers.divide(self._problem, a, b)
            case "floordiv" | "mod", [a, b]:
                times = floor(numbers.divide(self._problem, a, b).value)
                rest = a.value - self._problem.product(b.value, times)
                self._problem.know(all_of(rest >= 0, rest < b.value), all_of(b.finite, b.value > 0))
                value = Number(times if op == "floordiv" else rest)
                return self._only_if(all_of(a.finite, b.finite, b.value != 0), value)
            case "pow", [a, b]:
                return self._power(a, b)
            case "atan2", [y, x]:
                return self._angle(y, x)
        return self._on_curve(_Curve(op, OPERATIONS[op], getattr(mpmath, op)), *args)

    def lookup(self, field: Values, row: Number, column: Number) -> Number:
        if row.known is not None and column.known is not None:
            return constant(field.at(float(row.known), float(column.known)))
        problem, (low, high, top) = self._problem, field.extremes
        if not math.isfinite(low) or math.isnan(top):
            return numbers.anything(problem)
        value = problem.function(field.digest, row.value, column.value)
        problem.know(all_of(value >= decimal(low), value <= decimal(high)))
        found = Number(value)
        if top == math.inf:
            is_far = problem.function((field.digest, top), row.value, column.value, is_bool=True)
            found = where(is_far, INFINITY, found)
        return self._only_if(all_of(row.finite, column.finite), found)

    def correct(self, solution: Solution) -> bool:
        """Adds true values where the solution has false ones. Whether there were any."""
        wrong = False
        for curve, uses in self._curves.values():
            for use in uses.values() if curve.key != "sqrt" else ():
                if not value_in(solution, use.is_inside):
                    continue
                x, y = value_in(solution, use.x), value_in(solution, use.y)
                if (ends := _enclosure(curve, x)) and not ends[0] <= y <= ends[1]:
                    wrong = True
                    meant = _inverse(curve, y, x)
                    nearby = (meant + (x - meant) / n for n in (1, 2, 10**3, 10**7))
                    for point in dict.fromkeys([*nearby, meant]):
                        self._pin(curve, use, point)
        return wrong

    def _only_if(self, condition: Truth, value: Number) -> Number:
        """Elsewhere it may be anything."""
        if condition is True:
            return value
        return where(condition, value, numbers.anything(self._problem))

    def _power(self, base: Number, exponent: Number) -> Number:
        b, p = base.known, exponent.known
        if p is not None and p.denominator == 1 and abs(p) <= _HIGHEST_POWER:
            product = reduce(partial(self.apply, "mul"), [base] * abs(int(p))) if p else ONE
            return product if p >= 0 else numbers.divide(self._problem, ONE, product)
        if p == Fraction(1, 2):
            return self._only_if(no(base.down), self.apply("sqrt", base))
        if p is not None and p.denominator > 1 and 1 / _LARGEST < abs(p) < 1e6:
            traits = Operation(lambda x: np.power(x, float(p)), domain=(0.0, math.inf))
            curve = _Curve(("to", p), traits._replace(is_monotonic=True), lambda x: x ** _mpf(p))
            return self._only_if(no(base.down), self._on_curve(curve, base))
        if b is not None and 1 / _LARGEST < b < _LARGEST and float(b) != 1:
            traits = Operation(partial(np.power, float(b)), is_monotonic=True)
            return self._on_curve(_Curve(("of", b), traits, lambda x: _mpf(b) ** x), exponent)
        value = self._problem.function("pow", base.value, exponent.value)
        self._problem.know(value > 0, base.value > 0)
        is_whole = p is not None and p.denominator == 1 and p > 0
        is_plain = any_of(is_whole, base.value > 0, all_of(base.value == 0, exponent.value >= 0))
        return self._only_if(all_of(base.finite, exponent.finite, is_plain), Number(value))

    def _angle(self, y: Number, x: Number) -> Number:
        problem = self._problem
        # On the cut, the sign of a zero decides.
        is_cut = all_of(y.value == 0, x.value <= 0)
        angle = choose(is_cut, problem.real(), problem.function("atan2", y.value, x.value))
        problem.know(all_of(angle >= -_PI, angle <= _PI))
        problem.know(all_of(angle >= -_PI / 2, angle <= _PI / 2), x.value > 0)
        problem.know(all_of((angle > 0) == (y.value > 0), (angle < 0) == (y.value < 0)), no(is_cut))
        return self._only_if(all_of(y.finite, x.finite), Number(angle))

    def _on_curve(self, curve: _Curve, x: Number) -> Number:
        ends = [*map(constant, curve.traits.domain)]
        is_inside = all_of(numbers.less(ends[0], x), numbers.less(x, ends[1]))
        result = NAN
        for end, at in zip(ends, curve.traits.domain, strict=True):
            result = where(numbers.equal(x, end), _landmark(curve.at(at)), result)
        if is_inside is False:
            return result
        return where(is_inside, Number(self._inside(curve, x.value)), result)

    def _inside(self, curve: _Curve, x: Real) -> Real:
        """The value, if x lies strictly within the domain."""
        problem, (_, uses) = self._problem, self._curves.setdefault(curve.key, (curve, {}))
        if identity(x) in uses:
            return uses[identity(x)].y
        traits, direction = curve.traits, curve.direction
        low, high = map(constant, traits.domain)
        is_inside = all_of(numbers.less(low, Number(x)), numbers.less(Number(x), high))
        y = problem.real() if curve.key == "sqrt" else problem.function(curve.key, x)
        use = _Use(x, y, is_inside)
        if curve.key == "sqrt":
            problem.hard.append(implies(is_inside, y * y == x))
        low, high = map(
            _landmark, sorted(map(curve.at, traits.domain)) if direction else traits.image
        )
        within = numbers.less if direction else numbers.at_most
        facts = [within(low, Number(y)), within(Number(y), high)]
        # Such values are exact, as exp(0) and log(1) are.
        points = [at for at in (0, 1) if curve.at(at) in (0, 1)]
        others = [_Use(Fraction(at), Fraction(curve.at(at)), True) for at in points]
        for other in others + [*uses.values()][-_NEIGHBOURS:]:
            problem.effort.spend()
            rules = [any_of(x != other.x, y == other.y)]
            if direction:
                small, large = (y, other.y)[::direction]
                rules += [(small < large) == (x < other.x), (small > large) == (x > other.x)]
            if traits.symmetry:
                mirrored = -other.y if traits.symmetry == "odd" else other.y
                rules.append(any_of(x != -other.x, y == mirrored))
            facts.append(any_of(no(other.is_inside), all_of(*rules)))
        problem.know(all_of(*facts), is_inside)
        if is_known(x):
            self._pin(curve, use, x)
        uses[identity(x)] = use
        return y

    def _pin(self, curve: _Curve, use: _Use, point: Fraction) -> None:
        """The value at a point, which for a monotonic function bounds it on either side."""
        self._problem.effort.spend()
        if ends := _enclosure(curve, point):
            sides = (use.x >= point, use.x <= point)[:: curve.direction or 1]
            for side, bound in zip(sides, (use.y >= ends[0], use.y <= ends[1]), strict=True):
                given = side if curve.direction else use.x == point
                self._problem.know(bound, all_of(use.is_inside, given))


def _landmark(x: float) -> Number:
    """An end of an image. Half of `pi` has to be half of its decimal."""
    return Number(_PI / 2 if x > 0 else -_PI / 2) if abs(x) == math.pi / 2 else constant(x)


def _mpf(x: Fraction) -> Any:
    return mpmath.mpf(x.numerator) / x.denominator


def _enclosure(curve: _Curve, x: Fraction) -> tuple[Fraction, Fraction] | None:
    """Two short decimals with the value between them."""
    low, high = curve.traits.domain
    if not (abs(x) < 1e9 and low < x < high):
        return None
    with mpmath.workdps(60 + len(str(x))):
        y = curve.precisely(_mpf(x))
        if abs(y) > _LARGEST:
            return None
        middle = Fraction(f"{float(y):.12g}" if abs(y) > 1 / _LARGEST else 0)
    slack = abs(middle) / 10**11 or decimal(1 / _LARGEST) * 2
    if not curve.direction:
        # `pi` stands for π, and its decimal is a little off.
        slack = (1 + abs(x)) * (1 + middle**2) / 10**11
    return middle - slack, middle + slack


def _inverse(curve: _Curve, y: Fraction, otherwise: Fraction) -> Fraction:
    """About where a monotonic function has this value."""
    if not (direction := curve.direction):
        return otherwise
    low, high = max(curve.traits.domain[0], -1e9), min(curve.traits.domain[1], 1e9)
    for _ in range(90):
        middle = (low + high) / 2
        low, high = (middle, high) if (curve.at(middle) < y) == (direction > 0) else (low, middle)
    return Fraction(f"{low:.12g}")
