"""Random cases, rich in the coincidences at which rewards break: zeros, bounds and equal values."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from rewardlang.analysis.properties.cases import LARGEST_BOUND, Cases, Space, bounds, simplest
from rewardlang.analysis.sampling import sample_inputs
from rewardlang.ir.components import Input
from rewardlang.runtime.batch import Array

_ROWS = (1, 2, 0, 3, 2, 5, 3, 12)
_STEPS = (1, 2, 3, 4, 6, 8, 12, 16)
_FAR_ROWS = (4, 6, 7, 8, 9, 10, 11, 16, 32, 100, 1_001)
_FAR_STEPS = (32, 128, 1_001)
# Lengths taken from a spec's own numbers: how many, and up to what.
_OWN_LENGTHS, _LONGEST = 8, 10_001
_BATCH, _LEAST_FAR_BATCH = 250, 25
# Elements in the widest array of one batch, and in that of one case if its tables can be cut.
_BATCH_ELEMENTS, _FAR_ELEMENTS, _CASE_ELEMENTS = 500_000, 30_000, 5_000

_Shape = tuple[dict[str, int], int]


def batches(space: Space, examples: int, rng: np.random.Generator) -> Iterator[Cases]:
    """`examples` cases in all. The number of rows and of steps differs from batch to batch."""
    return _batches(space, examples, _shapes, False, rng)


def far_batches(space: Space, examples: int, rng: np.random.Generator) -> Iterator[Cases]:
    """The same, with long tables, long or late episodes, and very large or very small numbers."""
    return _batches(space, examples, _far_shapes, True, rng)


def _batches(
    space: Space,
    examples: int,
    shapes: Callable[[Space, np.random.Generator], list[_Shape]],
    far: bool,
    rng: np.random.Generator,
) -> Iterator[Cases]:
    while examples > 0:
        pending = shapes(space, rng)[: math.ceil(examples / _LEAST_FAR_BATCH) if far else None]
        while pending and examples > 0:
            size = min(_BATCH, math.ceil(examples / len(pending)))
            yield (cases := _draw(space, size, *pending.pop(0), far, rng))
            examples -= len(cases)


def _shapes(
    space: Space,
    rng: np.random.Generator,
    rows: Sequence[int] = _ROWS,
    steps: Sequence[int] = _STEPS,
) -> list[_Shape]:
    turns = max(len(rows), len(steps))
    lengths = {table: np.resize(rng.permutation(rows), turns) for table in space.tables}
    durations = np.resize(rng.permutation(steps), turns).tolist()
    return [({t: int(n[i]) for t, n in lengths.items()}, durations[i]) for i in range(turns)]


def _far_shapes(space: Space, rng: np.random.Generator) -> list[_Shape]:
    """The cheapest come first."""
    own = [size for size in space.magnitudes if 4 <= size < _LONGEST]
    own += rng.permutation([s for s in _sizes(space, rng) if 12 <= s < _LONGEST]).tolist()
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


def _sizes(space: Space, rng: np.random.Generator) -> list[float]:
    """The constants, and where two of them meet, as `x / 500` meets 1."""
    some = [1.0, *rng.permutation(space.magnitudes)[:10].tolist()]
    met = {float(f"{size:.12g}") for a in some for b in some for size in (a * b, a / b)}
    return sorted({*space.magnitudes, *met})


def _draw(
    space: Space, size: int, rows: dict[str, int], steps: int, far: bool, rng: np.random.Generator
) -> Cases:
    fixed = {table: column.rows for table, column in space.tables.items() if column.rows}
    widest = _FAR_ELEMENTS if far else _CASE_ELEMENTS
    while _width(space, rows | fixed) > widest and (most := max(rows.values(), default=0)) > 3:
        rows = {table: min(length, most * 9 // 10) for table, length in rows.items()}
    rows, steps = rows | fixed, steps if space.episodic else 1
    moments = 1 + min(steps, max(_STEPS[-1], _BATCH_ELEMENTS // _width(space, rows)))
    room = _FAR_ELEMENTS if max([moments - 1, *rows.values()]) > _STEPS[-1] and far else None
    size = max(1, min(size, (room or _BATCH_ELEMENTS) // (_width(space, rows) * moments)))

    hints, arrays = _hints(space), dict[str, Array]()
    for table in ("", *space.tables):
        names = [name for name, given in space.inputs.items() if given.table == table]
        flat = sample_inputs(space.model, names, size * moments, rng, rows.get(table, 0), hints)
        arrays |= {name: a.reshape(size, moments, *a.shape[1:]) for name, a in flat.items()}
    # How often each kind of coincidence happens is drawn for each case, and is often never.
    at_edge, repeated, copied = rng.choice([0.0, 0.0, 0.15, 0.5], (3, size))
    is_whole = rng.choice([0.0, 0.0, 0.0, 1.0], size)
    numbers = [given for given in space.inputs.values() if given.type.kind == "number"]
    for given in numbers:
        values = _with_edges(given, arrays[given.name], at_edge, rng)
        arrays[given.name] = np.where(_sometimes(is_whole, values, rng), values.round(), values)
    sizes = np.array(_sizes(space, rng) if far else [])
    for given in numbers if far else ():
        arrays[given.name] = _with_extremes(given, arrays[given.name], sizes, rng)
    for given in numbers:
        alike = [arrays[other.name] for other in numbers if other.type == given.type]
        shape = (given.type.length,) if given.type.length else ()
        places = [value for value in space.landmarks if np.shape(value) == shape]
        if places:
            alike.append(rng.choice(np.array(places), (size, moments)))
        arrays[given.name] = _with_copies(given, arrays[given.name], alike, copied, rng)
    for values in arrays.values():
        stays = _sometimes(np.minimum(2 * repeated, 0.9), values, rng, dimensions=2)
        drawn_at = np.where(stays, 0, np.arange(moments).reshape(stays.shape[1:]))
        values[:] = np.take_along_axis(values, np.maximum.accumulate(drawn_at, axis=1), axis=1)
    for name, values in arrays.items() if far else ():
        arrays[name] = _with_streaks(values, rng)
    arrays["step"] = (arrays["step"] - 1) * (far or not space.episodic)
    for name, order in space.orders.items():
        arrays[name] = rng.random((size, moments, rows[order.table]))
    return space.tidy(Cases(arrays, rows))


def _width(space: Space, rows: dict[str, int]) -> int:
    shapes = {node.axes for node in space.nodes}
    return max([1, *(math.prod(a.size or rows[a.table] for a in axes) for axes in shapes)])


def _hints(space: Space) -> list[float]:
    """Each threshold, and a value between each two."""
    found = sorted({abs(float(x)) for value in space.landmarks for x in np.ravel(value)})
    return [*found, *(float(f"{(low + high) / 2:.12g}") for low, high in pairwise(found))]


def _sometimes(
    chance: Array, values: Array, rng: np.random.Generator, dimensions: int | None = None
) -> Array:
    """A mask for the values, which varies along their first `dimensions` only."""
    varying = values.shape[:dimensions]
    draws = rng.random(varying).reshape(*varying, *[1] * (values.ndim - len(varying)))
    return draws < chance.reshape(-1, *[1] * (values.ndim - 1))


def _with_edges(given: Input, values: Array, chance: Array, rng: np.random.Generator) -> Array:
    """Some values at a bound or anywhere between the two, and some whole vectors at rest."""
    low, high = (np.where(np.abs(end) <= LARGEST_BOUND, end, values) for end in bounds(given))
    anywhere = np.round(low + (high - low) * rng.random(values.shape), 3)
    edges = np.choose(rng.integers(3, size=values.shape), [low, high, anywhere])
    values = np.where(_sometimes(chance, values, rng), edges, values)
    at_rest = _sometimes(chance / 2, values, rng, 2 + bool(given.table))
    return np.where(at_rest, simplest(given), values)


def _with_extremes(given: Input, values: Array, sizes: Array, rng: np.random.Generator) -> Array:
    """Some values at or past one of the `sizes`, and some of any size from 1e-9 to 1e12."""
    shape = (len(values), *[1] * (values.ndim - 1))
    own = rng.choice(sizes, shape) * rng.choice([1, 1, 1.5, 10], shape)
    size = np.where(rng.random(shape) < 0.5, own, 10.0 ** rng.integers(-9, 13, shape))
    size = size * np.where(rng.random(shape) < 0.5, 1, rng.integers(1, 10, values.shape))
    (low, high), origin = bounds(given), simplest(given)
    sign = np.where(origin == low, 1, np.where(origin == high, -1, rng.choice([-1, 1], shape)))
    return np.where(_sometimes(rng.choice([0, 0.3, 1, 1], shape), values, rng), sign * size, values)


def _with_streaks(values: Array, rng: np.random.Generator) -> Array:
    """In some cases the value is the same at every step, or in every row or element."""
    for axis in range(1, values.ndim) if values.size else ():
        is_same = _sometimes(np.full(len(values), 0.4), values, rng, 1)
        same = np.where(is_same, values.take([-1], axis), values)
        values = np.concatenate([values[:, :1], same[:, 1:]], axis=1) if axis == 1 else same
    return values


def _with_copies(
    given: Input, values: Array, alike: list[Array], chance: Array, rng: np.random.Generator
) -> Array:
    """Some numbers or whole vectors equal to a landmark or to each other, as in a collision."""
    if not values.size:
        return values
    shape = (*values.shape[:2], -1, given.type.length or 1)
    pool = np.concatenate([other.reshape(shape) for other in alike if other.size], axis=2)
    picks = rng.integers(pool.shape[2], size=(*values.reshape(shape).shape[:3], 1))
    copies = np.take_along_axis(pool, picks, axis=2).reshape(values.shape)
    return np.where(_sometimes(chance, values, rng, 2 + bool(given.table)), copies, values)
