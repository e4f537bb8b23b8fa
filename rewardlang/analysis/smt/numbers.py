"""Real arithmetic with the infinities and the NaN of floats, but no rounding and no overflow."""

import math
from fractions import Fraction
from typing import NamedTuple

from rewardlang.analysis.smt.problem import (
    GaveUp,
    Problem,
    Real,
    Truth,
    all_of,
    any_of,
    choose,
    decimal,
    is_known,
    no,
)

_MOST_BITS = 4_000


class Number(NamedTuple):
    """At most one flag holds: NaN, +∞ or −∞. If one does, `value` means nothing."""

    value: Real
    nan: Truth = False
    up: Truth = False
    down: Truth = False

    @property
    def infinite(self) -> Truth:
        return any_of(self.up, self.down)

    @property
    def finite(self) -> Truth:
        return no(any_of(self.nan, self.up, self.down))

    @property
    def known(self) -> Fraction | None:
        return self.value if is_known(self.value) and self.finite is True else None


def constant(x: float) -> Number:
    if math.isfinite(x):
        return Number(decimal(x))
    return Number(Fraction(0), math.isnan(x), bool(x > 0), bool(x < 0))


ZERO, ONE, NAN, INFINITY = map(constant, (0, 1, math.nan, math.inf))


def anything(problem: Problem) -> Number:
    nan, infinite, is_up = (problem.truth() for _ in range(3))
    return _flagged(problem.real(), nan, infinite, is_up)


def where(condition: Truth, a: Number, b: Number) -> Number:
    # A value that means nothing need not be chosen.
    value = a.value if b.finite is False else b.value if a.finite is False else None
    flags = (choose(condition, one, other) for one, other in zip(a[1:], b[1:], strict=True))
    return Number(choose(condition, a.value, b.value) if value is None else value, *flags)


def negative(a: Number) -> Number:
    return Number(-a.value, a.nan, a.down, a.up)


def add(a: Number, b: Number) -> Number:
    nan = any_of(a.nan, b.nan, all_of(a.up, b.down), all_of(a.down, b.up))
    up, down = any_of(a.up, b.up), any_of(a.down, b.down)
    return Number(a.value + b.value, nan, all_of(up, no(nan)), all_of(down, no(nan)))


def multiply(problem: Problem, a: Number, b: Number) -> Number:
    value = _modest(problem.product(a.value, b.value))
    if (infinite := any_of(a.infinite, b.infinite)) is False:
        return Number(value, any_of(a.nan, b.nan))
    nan = any_of(a.nan, b.nan, all_of(infinite, any_of(equal(a, ZERO), equal(b, ZERO))))
    return _flagged(value, nan, infinite, less(ZERO, a) == less(ZERO, b))


def divide(problem: Problem, a: Number, b: Number) -> Number:
    """Which infinity a division by 0 gives is left open: the reals have no −0."""
    by_zero = equal(b, ZERO)
    value = _modest(problem.quotient(a.value, b.value))
    if (infinite := any_of(a.infinite, by_zero)) is False:
        return Number(choose(b.infinite, Fraction(0), value), any_of(a.nan, b.nan))
    nan = any_of(a.nan, b.nan, all_of(a.infinite, b.infinite), all_of(by_zero, equal(a, ZERO)))
    is_up = choose(by_zero, problem.truth(), less(ZERO, a) == less(ZERO, b))
    return _flagged(choose(b.infinite, Fraction(0), value), nan, infinite, is_up)


def less(a: Number, b: Number) -> Truth:
    return any_of(
        all_of(a.finite, b.finite, a.value < b.value),
        a.down is not False and all_of(a.down, no(b.down), no(b.nan)),
        b.up is not False and all_of(b.up, no(a.up), no(a.nan)),
    )


def at_most(a: Number, b: Number) -> Truth:
    return all_of(no(a.nan), no(b.nan), no(less(b, a)))


def equal(a: Number, b: Number) -> Truth:
    both = all_of(a.finite, b.finite, a.value == b.value)
    return any_of(both, all_of(a.up, b.up), all_of(a.down, b.down))


def least(a: Number, b: Number) -> Number:
    return where(any_of(b.nan, less(b, a)), b, a)


def greatest(a: Number, b: Number) -> Number:
    return where(any_of(b.nan, less(a, b)), b, a)


def sign(a: Number) -> Number:
    below = choose(less(a, ZERO), Fraction(-1), Fraction(0))
    return Number(choose(less(ZERO, a), Fraction(1), below), a.nan)


def _flagged(value: Real, nan: Truth, infinite: Truth, is_up: Truth) -> Number:
    infinite = all_of(infinite, no(nan))
    return Number(value, nan, all_of(infinite, is_up), all_of(infinite, no(is_up)))


def _modest(value: Real) -> Real:
    """A constant that is squared again and again would fill the memory."""
    if is_known(value) and max(abs(value.numerator), value.denominator).bit_length() > _MOST_BITS:
        raise GaveUp
    return value
