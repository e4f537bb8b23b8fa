"""A set of floats: those between two ends, perhaps less a gap round 0, and perhaps NaN."""

import math
import sys
from collections.abc import Iterable
from typing import NamedTuple

INF = math.inf
# As an end this means "any finite number", whereas `INF` means that infinity itself can occur.
LARGE = sys.float_info.max
TINY = math.ulp(0.0)


class Interval(NamedTuple):
    """Both ends are included. No member is nearer to 0 than `gap`. Make one with `between`."""

    low: float
    high: float
    nan: bool = False
    whole: bool = False
    gap: float = 0.0

    @property
    def has_numbers(self) -> bool:
        return self.low <= self.high

    @property
    def is_empty(self) -> bool:
        return self.low > self.high and not self.nan

    @property
    def is_point(self) -> bool:
        return self.low == self.high and not self.nan

    @property
    def has_infinity(self) -> bool:
        return self.low == -INF or self.high == INF

    @property
    def is_finite(self) -> bool:
        return not (self.nan or self.has_infinity)

    @property
    def is_bounded(self) -> bool:
        return not (is_open(self.low) or is_open(self.high))

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    def holds(self, value: float) -> bool:
        if math.isnan(value):
            return self.nan
        return self.low <= value <= self.high and abs(value) >= self.gap

    def or_nan(self, nan: bool = True) -> "Interval":
        return self._replace(nan=True) if nan and not self.nan else self

    def meet(self, other: "Interval") -> "Interval":
        if other is ANYTHING or self == other:
            return self
        return between(
            max(self.low, other.low),
            min(self.high, other.high),
            self.nan and other.nan,
            self.whole or other.whole,
            max(self.gap, other.gap),
        )

    def signed_parts(self) -> list["Interval"]:
        """The negative members and the positive ones, where there are any."""
        parts = self.meet(NEGATIVE), self.meet(POSITIVE)
        return [part for part in parts if part.has_numbers]


def is_open(end: float) -> bool:
    return abs(end) >= 0.9999 * LARGE


def between(
    low: float, high: float, nan: bool = False, whole: bool = False, gap: float = 0.0
) -> Interval:
    if whole:
        low, gap = (end if is_open(end) else float(math.ceil(end)) for end in (low, gap))
        high = high if is_open(high) else float(math.floor(high))
    if gap:
        low, high = (gap if -gap < low < gap else low), (-gap if -gap < high < gap else high)
    if low > high:
        return Interval(INF, -INF, nan, True, INF)
    whole = whole or (low == high and low % 1 == 0)
    return Interval(low, high, nan, whole, max(gap, low, -high))


def point(value: float) -> Interval:
    return NAN if math.isnan(value) else between(float(value), float(value))


def hull(parts: Iterable[Interval]) -> Interval:
    lows, highs, nans, wholes, gaps = zip(EMPTY, *parts, strict=True)
    return Interval(min(lows), max(highs), any(nans), all(wholes), min(gaps))


def truth(can_hold: bool, can_fail: bool) -> Interval:
    return (EITHER if can_fail else TRUE) if can_hold else FALSE if can_fail else EMPTY


EMPTY, NAN = between(INF, -INF), between(INF, -INF, nan=True)
ANYTHING, FINITE = between(-INF, INF, nan=True), between(-LARGE, LARGE)
NEGATIVE, POSITIVE = between(-INF, -TINY), between(TINY, INF)
NOT_ZERO = between(-INF, INF, nan=True, gap=TINY)
TRUE, FALSE, EITHER = point(1), point(0), between(0.0, 1.0, whole=True)
