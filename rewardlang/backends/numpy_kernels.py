"""The functions that generated numpy code calls, beyond the element-wise ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlang.semantics.primitives import PRIMITIVES

Array = NDArray[Any]


def spread(values: Any, *sizes: int) -> Array:
    """Broadcast over the axes after the batch axis."""
    return np.broadcast_to(values, np.broadcast_shapes(np.shape(values), (1, *sizes)))


def fresh(values: Any, *shape: int) -> Array:
    if type(values) is np.ndarray and values.shape == shape:
        return values.copy()
    result = np.empty(shape, np.result_type(values))
    result[...] = values
    return result


def stack(items: tuple[Any, ...], dimension: int, ndim: int) -> Array:
    shape = np.broadcast_shapes((1,) * (ndim - 1), *map(np.shape, items))
    result = np.empty((*shape[:dimension], len(items), *shape[dimension:]), np.result_type(*items))
    for position, item in enumerate(items):
        result[(slice(None),) * dimension + (position,)] = item
    return result


def pick(values: Array, index: Any) -> Array:
    """Along the last axis; NaN where the index is not a position."""
    size = values.shape[-1]
    index = np.array(index, ndmin=values.ndim - 1)
    if size == 0:
        return np.full(np.broadcast_shapes(values.shape[:-1], index.shape), np.nan)
    valid = (index == np.floor(index)) & (-size <= index) & (index < size)
    positions = np.where(valid, index, 0).astype(np.intp)
    picked = np.take_along_axis(values, positions[..., None], -1)[..., 0]
    return np.where(valid, picked, np.nan)


def _gather(table: Array, index: Any) -> Any:
    return table.take(np.asarray(index, np.intp))


def filtered_sum(values: Array, kept: Array) -> Any:
    """The sum along the last axis of the values where `kept` is 1 rather than 0."""
    result = np.einsum("...i,...i->...", values, kept)
    if np.count_nonzero(np.isfinite(result)) == result.size:
        return result
    # Multiplying by 0 is much faster than selecting, but does not remove a NaN.
    return np.einsum("...i,...i->...", np.where(kept, values, 0.0), kept)


def _power(base: Any, exponent: Any) -> Any:
    """An exponent computed from params often turns out to be a square root."""
    is_root = isinstance(exponent, float) and exponent == 0.5
    return np.sqrt(base) if is_root else np.power(base, exponent)


NAMESPACE: dict[str, Any] = {
    **{f"op_{name}": function for name, function in PRIMITIVES.items()},
    **{function.__name__: function for function in (spread, fresh, stack, pick, filtered_sum)},
    "op_gather": _gather,
    "op_pow": _power,
    "op_sum": np.add.reduce,
    "op_least": lambda values, dimension: np.minimum.reduce(values, dimension, initial=np.inf),
    "op_greatest": lambda values, dimension: np.maximum.reduce(values, dimension, initial=-np.inf),
    "op_any": np.logical_or.reduce,
    "op_all": np.logical_and.reduce,
    "square": np.square,
    "einsum": np.einsum,
    "array": np.array,
    "arange": np.arange,
    "moveaxis": np.moveaxis,
    "inf": np.inf,
    "nan": np.nan,
}
