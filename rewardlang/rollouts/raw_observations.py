"""Whether observations are as a world gives them, judged by a sample of that world's."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.lib.stride_tricks import sliding_window_view

from rewardlang.runtime.batch import Array


class Sample(NamedTuple):
    """Raw observations of a world: some at resets, and pairs before and after a step."""

    resets: list[Any]
    before: list[Any]
    after: list[Any]


def looks_raw(seen: Array, raw: Array, space: Any, sample: Sample, is_next: bool) -> bool:
    """Whether the world could have given `seen`; if `is_next`, on the step after `raw`."""
    if (seen.dtype, seen.shape) != (raw.dtype, raw.shape):
        return False
    if not isinstance(space, spaces.Box):
        return True
    seen, raw, resets, before, after = map(_rows, (seen, raw, *sample))
    low, high = space.low.ravel(), space.high.ravel()
    known = np.vstack([resets, after, raw])
    # Many environments overstep their own bounds.
    is_kept = ((known >= low) & (known <= high)).all(axis=0)
    if (is_kept & ((seen < low) | (seen > high))).any() or not _keeps_lengths(seen, known):
        return False
    # What never moved in the sample may be a rare event.
    reach = np.abs(after - before).max(axis=0)
    reach[reach == 0] = np.inf
    if is_next:
        is_step = _nearly_all(np.abs(seen - raw) <= 3 * reach, np.isfinite(reach))
        is_reset = _is_among(seen, resets, 0.5 * np.ptp(resets, axis=0) + 1e-6).all(axis=1)
        is_possible = is_step | is_reset
    else:
        is_near = _is_among(seen, known, np.ptp(known, axis=0) + reach)
        is_possible = _nearly_all(is_near, np.isfinite(reach))
    return bool(is_possible.mean() >= 0.75)


def _rows(values: Any) -> Array:
    return np.reshape(values, (len(values), -1)).astype(float)


def _is_among(rows: Array, known: Array, margin: Array) -> Array:
    return np.asarray((rows >= known.min(axis=0) - margin) & (rows <= known.max(axis=0) + margin))


def _nearly_all(holds: Array, moves: Array) -> Array:
    """Of many numbers, a collision may throw a few. Normalising moves them all."""
    count = int(moves.sum())
    return np.asarray((~holds).sum(axis=1) <= (count // 3 if count >= 6 else 0))


def _keeps_lengths(rows: Array, known: Array) -> bool:
    """A cosine beside its sine, a direction and a quaternion have length 1 until normalised."""

    def is_unit(values: Array, size: int) -> Array:
        squares = sliding_window_view(values**2, size, axis=1).sum(axis=2)
        return np.asarray(np.isclose(squares, 1, atol=1e-3).all(axis=0))

    # Flags that were not all seen may pass for one, so the numbers must be fractions.
    is_fraction = (known % 1 != 0).any(axis=0)
    return not any(
        (is_unit(known * is_fraction, size) & ~is_unit(rows * is_fraction, size)).any()
        for size in range(2, min(4, known.shape[1]) + 1)
    )
