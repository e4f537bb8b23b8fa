"""The values that one input can take."""

from typing import Any

import numpy as np

from rewardlang.ir.components import BUILT_IN_INPUTS, Input
from rewardlang.runtime.batch import Array

_LARGEST_BOUND, _LARGEST_TYPICAL = 1e9, 5_000


def is_bound(end: Any) -> Array:
    """A larger number, such as float32's largest in a Gymnasium space, only says "unbounded"."""
    return np.asarray(np.abs(end) <= _LARGEST_BOUND)


def is_typical(size: Any) -> Array:
    """A larger bound, such as a position's in a world of any size, holds but is seldom neared."""
    return np.asarray(np.abs(size) <= _LARGEST_TYPICAL)


def bounds(given: Input) -> tuple[Array, Array]:
    """The range, in which a bool or an enum counts as a whole number."""
    if given.type.kind != "number":
        return np.asarray(0.0), np.asarray((len(given.type.options) or 2) - 1.0)
    return np.asarray(given.low), np.asarray(given.high)


def is_whole(given: Input) -> bool:
    return given.whole or given.type.kind != "number"


def shape_of(given: Input, rows: int = 0) -> tuple[int, ...]:
    """At one moment of one episode. `rows` is for a table of no fixed length."""
    return (*[given.rows or rows] * bool(given.table), *filter(None, [given.type.length]))


def within(given: Input, values: Array) -> Array:
    """The nearest values that the input can take."""
    values = np.clip(np.round(values) if is_whole(given) else values, *bounds(given)) + 0.0
    if given.type.is_quaternion:
        length = np.linalg.norm(values, axis=-1, keepdims=True)
        values = np.where(length < 1e-9, [name == "w" for name in given.type.names], values)
        values = values / np.where((length < 1e-9) | (abs(length - 1) < 1e-12), 1, length)
    return values.astype({"bool": np.bool_, "enum": np.int64}.get(given.type.kind, np.float64))


def simplest(given: Input) -> Array:
    return np.asarray(np.clip(0.0, *bounds(given)))


def middle(given: Input) -> Array:
    """A batch of one: the middle of the range, or the nearest to 0 if it is open."""
    shape, rest = (1, *shape_of(given)), simplest(given)
    if given.type.kind != "number" or given.type.is_quaternion:
        return within(given, np.zeros(shape))
    is_closed = is_typical(given.low) & is_typical(given.high)
    is_closed &= given.name not in BUILT_IN_INPUTS
    low, high = (np.where(is_closed, end, rest) for end in bounds(given))
    share: Any = np.full(shape, 0.5)
    if given.table:
        # Rows that all stood in one place would make every pairwise term degenerate.
        share = np.random.default_rng(list(given.name.encode())).integers(2, 19, shape) / 20
        high = np.where(is_closed, high, np.minimum(rest + 1, given.high))
    values: Array = low + (high - low) * share
    return np.floor(values) if given.whole else values


def plain(given: Input, value: Array) -> Any:
    """As Python's own numbers and lists, with an enum's options by name."""
    options = given.type.options
    return (np.array(options)[value.astype(int)] if options else value).tolist()
