"""Random cases, rich in the coincidences at which rewards break: zeros, bounds and equal values."""

import math
from collections.abc import Iterator
from itertools import count, pairwise

import numpy as np

from rewardlang.analysis.properties.cases import LARGEST_BOUND, Cases, Space, bounds, simplest
from rewardlang.analysis.sampling import sample_inputs
from rewardlang.runtime.batch import Array
from rewardlang.semantics.components import Input

_ROWS = (1, 2, 0, 3, 2, 5, 3, 12)
_STEPS = (1, 2, 3, 4, 6, 8, 12, 16)
_BATCH = 250
# Elements in the widest array of one batch, and in that of one case if its tables can be cut.
_BATCH_ELEMENTS, _CASE_ELEMENTS = 500_000, 5_000


def batches(space: Space, examples: int, rng: np.random.Generator) -> Iterator[Cases]:
    """`examples` cases in all. The number of rows and of steps differs from batch to batch."""
    most = min(_BATCH, math.ceil(examples / len(_ROWS)))
    for turn in count():
        if turn % len(_ROWS) == 0:
            lengths = {table: rng.permutation(_ROWS) for table in space.tables}
            durations = rng.permutation(_STEPS)
        rows = {table: int(options[turn % len(_ROWS)]) for table, options in lengths.items()}
        cases = _draw(space, min(most, examples), rows, int(durations[turn % len(_ROWS)]), rng)
        yield cases
        examples -= len(cases)
        if examples <= 0:
            return


def _draw(
    space: Space, size: int, rows: dict[str, int], steps: int, rng: np.random.Generator
) -> Cases:
    fixed = {table: column.rows for table, column in space.tables.items() if column.rows}
    while _width(space, rows | fixed) > _CASE_ELEMENTS and max(rows.values(), default=0) > 3:
        rows = {table: min(length, max(rows.values()) - 1) for table, length in rows.items()}
    rows, moments = rows | fixed, 1 + (steps if space.episodic else 1)
    size = max(1, min(size, _BATCH_ELEMENTS // (_width(space, rows) * moments)))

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
    for given in numbers:
        alike = [arrays[other.name] for other in numbers if other.type == given.type]
        shape = (given.type.length,) if given.type.length else ()
        places = [value for value in space.landmarks if np.shape(value) == shape]
        if places:
            alike.append(rng.choice(np.array(places), (size, moments)))
        arrays[given.name] = _with_copies(given, arrays[given.name], alike, copied, rng)
    for values in arrays.values():
        stays = _sometimes(np.minimum(2 * repeated, 0.9), values, rng, dimensions=2)
        for moment in range(1, moments):
            values[:, moment] = np.where(stays[:, moment], values[:, moment - 1], values[:, moment])
    arrays["step"] -= 1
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
