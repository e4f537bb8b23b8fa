"""Which way a term goes with one number, while the other inputs are held at sampled values."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from rewardlang.runtime.batch import Array

Kind = Literal["rises", "never falls", "falls", "never rises", "peaks", "dips", "varies"]
# The term's values at some points, both (sample, point).
Curves = Callable[[Array], Array]

_ZOOMS, _BETWEEN = 3, np.linspace(0, 1, 12)[1:-1]
# Shares of the values, and of the range.
_FLAT, _LEVEL, _NEAR = 1e-11, 1e-14, 1e-3
# Points this far to each side of a threshold show a step as one.
BESIDE = 1e-6


class Trend(NamedTuple):
    """`ends` bound the peak or the dip, or the stretch over which it rises or falls.

    Each is a number, another input's name, or None where there is no one such place.
    """

    kind: Kind
    ends: tuple[float | str | None, float | str | None] = (None, None)


@np.errstate(all="ignore")
def trend(curves: Curves, points: Array, marks: Array, others: Mapping[str, Array]) -> Trend | None:
    """None if it never changes. `marks` are the spec's own numbers among the sorted `points`."""
    values = curves(points)
    signs = _signs(values)
    shapes = [tuple(s[np.diff(s, prepend=0) != 0]) for s in (row[row != 0] for row in signs)]
    seen = set(shapes) - {()}
    if not seen:
        return None
    if seen in ({(1,)}, {(-1,)}):
        moving = np.broadcast_to(signs != 0, points[:, 1:].shape)
        first, last = points[:, :-1][moving].min(), points[:, 1:][moving].max()
        is_told = [end in marks and points.min() < end < points.max() for end in (first, last)]
        ends = float(first) if is_told[0] else None, float(last) if is_told[1] else None
        if last - first < 3 * BESIDE:
            ends = (ends[bool(is_told[1])],) * 2
        if seen == {(1,)}:
            return Trend("never falls" if () in shapes else "rises", ends)
        return Trend("never rises" if () in shapes else "falls", ends)
    for sign in (1, -1):
        if seen - {(1,), (-1,)} == {(sign, -sign)}:
            rows = np.array([shape == (sign, -sign) for shape in shapes])
            low, high, slack = (each[rows] for each in _summit(curves, points, values, sign))
            named = {name: column[rows] for name, column in others.items()}
            places = (_place(end, slack, marks, named) for end in (low, high))
            return Trend("peaks" if sign > 0 else "dips", (next(places), next(places)))
    return Trend("varies")


def _signs(values: Array) -> Array:
    steps = np.diff(values, axis=1)
    size = abs(np.nan_to_num(values, posinf=0, neginf=0)).max(axis=1, keepdims=True)
    return np.asarray(np.where(abs(steps) > _FLAT * size, np.sign(steps), 0))


def _summit(curves: Curves, points: Array, values: Array, sign: int) -> tuple[Array, Array, Array]:
    """Where the highest stretch of each curve begins and ends, and how well that is known."""
    rows = np.arange(len(points))[:, None]
    for zoom in range(_ZOOMS + 1):
        heights = np.nan_to_num(sign * values, nan=-np.inf)
        top = heights.max(axis=1, keepdims=True)
        is_top = heights >= top - _LEVEL * abs(top)
        ends = np.column_stack([is_top.argmax(1), points.shape[1] - 1 - is_top[:, ::-1].argmax(1)])
        inner = points[rows, ends]
        below = np.where(points < inner[:, :1], points, points[:, :1]).max(axis=1)
        above = np.where(points > inner[:, 1:], points, points[:, -1:]).min(axis=1)
        gaps = np.column_stack([below, above]) - inner
        if zoom < _ZOOMS:
            more = (inner[..., None] + gaps[..., None] * _BETWEEN).reshape(len(points), -1)
            points, values = np.hstack([points, more]), np.hstack([values, curves(more)])
            order = points.argsort(axis=1)
            points, values = points[rows, order], values[rows, order]
    return inner[:, 0], inner[:, 1], abs(gaps).max(axis=1) + _NEAR * min(1, np.ptp(points))


def _place(
    found: Array, slack: Array, marks: Array, others: Mapping[str, Array]
) -> float | str | None:
    middle = float(np.median(found))
    candidates = [0.0, *sorted(marks.tolist(), key=lambda mark: abs(mark - middle))[:1]]
    for number in (*candidates, *(float(f"{middle:.{digits}g}") for digits in (2, 3, 4))):
        # One sample alone could not tell a number from another input's value.
        if len(found) > 2 and (abs(found - number) <= slack).all():
            return number + 0.0
    return next((k for k, column in others.items() if (abs(found - column) <= slack).all()), None)
