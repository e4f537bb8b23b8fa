"""The interval of a field, read anywhere in a rectangle."""

from rewardlang.analysis.intervals.interval import EMPTY, INF, Interval, between
from rewardlang.ir.lookups import Values

# In a rectangle of more half cells than this, the whole field's bounds stand.
_MOST_SEARCHED = 40_000


def looked_up(values: Values, row: Interval, column: Interval, known: Interval) -> Interval:
    """`known` is what a condition says of the result, which may rule out infinity."""
    nan = row.nan or column.nan
    if not (row.has_numbers and column.has_numbers):
        return EMPTY.or_nan(nan)
    floor = values.floor
    rows, columns = (
        range(floor.index(axis, ends.low), floor.index(axis, ends.high) + 1)
        for axis, ends in enumerate((row, column))
    )
    low, finite, high = values.extremes
    if len(rows) * len(columns) <= _MOST_SEARCHED:
        low, finite, high = values.extremes_in(*(slice(r.start, r.stop) for r in (rows, columns)))
    return between(low, high if known.high == INF else finite, nan)
