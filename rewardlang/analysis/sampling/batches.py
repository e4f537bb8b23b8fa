"""A search's cases, in batches that differ in their number of rows and of steps."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rewardlang.analysis.sampling.cases import Cases
from rewardlang.analysis.sampling.sampler import Leaning, Sampler
from rewardlang.analysis.sampling.space import BATCH_ELEMENTS, Space

_ROWS = (1, 2, 0, 3, 2, 5, 3, 12)
_STEPS = (1, 2, 3, 4, 6, 8, 12, 16)
_FAR_ROWS = (4, 6, 7, 8, 9, 10, 11, 16, 32, 100, 1_001)
_FAR_STEPS = (32, 128, 1_001)
# Lengths taken from a spec's own numbers: how many, and up to what.
_OWN_LENGTHS, _LONGEST = 8, 10_001
_BATCH, _LEAST_FAR_BATCH = 250, 25
# Elements in the widest array of a long batch, and of a usual case if its tables can be cut.
_FAR_ELEMENTS, _CASE_ELEMENTS = 30_000, 5_000
# Extreme numbers raise many suspects, and clearing one without rounding is slow for every row.
_MOST_EXTREME_ROWS = 4

_Shape = tuple[dict[str, int], int]


def batches(
    space: Space, examples: int, rng: np.random.Generator, far: bool = False
) -> Iterator[Cases]:
    """`examples` cases in all. Far ones are long or late, or have very large or small numbers.

    Those that break an assumption count, but are left out.
    """
    while examples > 0:
        pending = _far_shapes(space, rng) if far else _shapes(space, rng, _ROWS, _STEPS)
        pending = pending[: math.ceil(examples / _LEAST_FAR_BATCH) if far else None]
        while pending and examples > 0:
            size = min(_BATCH, math.ceil(examples / len(pending)))
            cases = _batch(space, size, *pending.pop(0), far, rng)
            if (allowed := space.allows(cases)).any():
                yield cases if allowed.all() else cases.select(allowed)
            examples -= len(cases)


def _shapes(
    space: Space, rng: np.random.Generator, rows: Sequence[int], steps: Sequence[int]
) -> list[_Shape]:
    turns = max(len(rows), len(steps))
    lengths = {table: np.resize(rng.permutation(rows), turns) for table in space.tables}
    durations = np.resize(rng.permutation(steps), turns).tolist()
    return [({t: int(n[i]) for t, n in lengths.items()}, durations[i]) for i in range(turns)]


def _far_shapes(space: Space, rng: np.random.Generator) -> list[_Shape]:
    """The cheapest come first."""
    own = [size for size in space.magnitudes if 4 <= size < _LONGEST]
    own += rng.permutation([s for s in space.sizes(rng) if 12 <= s < _LONGEST]).tolist()
    whole = list(dict.fromkeys(map(math.floor, own)))[:_OWN_LENGTHS]
    shapes = _shapes(space, rng, (1, 2, 3), (1, 2, 4, 8))
    if any(column.rows is None for column in space.tables.values()):
        rows = sorted({*_FAR_ROWS, *whole, *(length + 1 for length in whole)})
        shapes += _shapes(space, rng, rows, (1, 2, 3))
    if space.episodic:
        # Every step is judged, so a length matters only to the ending.
        steps = {*_FAR_STEPS, *(n for n in whole if n < _FAR_STEPS[1]), max([0, *whole]) + 1}
        shapes += _shapes(space, rng, (1, 2), sorted(steps))
    return sorted(shapes, key=lambda shape: sum(shape[0].values()) + shape[1])


def _batch(
    space: Space, size: int, rows: dict[str, int], steps: int, far: bool, rng: np.random.Generator
) -> Cases:
    fixed = {table: column.rows for table, column in space.tables.items() if column.rows}
    widest = _FAR_ELEMENTS if far else _CASE_ELEMENTS
    while space.widest(rows | fixed) > widest and (most := max(rows.values(), default=0)) > 3:
        rows = {table: min(length, most * 9 // 10) for table, length in rows.items()}
    is_short = all(n <= _MOST_EXTREME_ROWS for table, n in rows.items() if table not in fixed)
    leaning = (Leaning.EXTREME if is_short else Leaning.FAR) if far else Leaning.WIDE
    rows, width = rows | fixed, space.widest(rows | fixed)
    steps = min(steps, max(_STEPS[-1], BATCH_ELEMENTS // width)) if space.episodic else 1
    room = _FAR_ELEMENTS if far and max([steps, *rows.values()]) > _STEPS[-1] else BATCH_ELEMENTS
    size = max(1, min(size, room // (width * (steps + 1))))
    return Sampler(space, size, rows, leaning, rng).cases(steps, late=far)
