"""numpy, as the emitter's table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlang.backends.array.emitter import Library
from rewardlang.ir.operations import OPERATIONS

Array = NDArray[Any]


def spread(values: Array, dimension: int, size: int) -> Array:
    shape = list(values.shape)
    shape[dimension] = size
    return np.broadcast_to(values, shape)


def fresh(values: Array, *shape: int) -> Array:
    if values.shape == shape:
        return values.copy()
    result = np.empty(shape, values.dtype)
    result[...] = values
    return result


def stack(items: list[Array], dimension: int) -> Array:
    shape = list(np.broadcast_shapes(*{item.shape for item in items}))
    shape.insert(len(shape) + 1 + dimension, len(items))
    result = np.empty(shape, np.result_type(*items))
    for position, item in enumerate(items):
        result[(..., position) + (slice(None),) * (-1 - dimension)] = item
    return result


def pick(values: Array, index: Array) -> Array:
    """Along the last axis; NaN where the index is not a position."""
    size, ndim = values.shape[-1], max(values.ndim - 1, index.ndim)
    if size == 0:
        return np.full(np.broadcast_shapes(values.shape[:-1], index.shape), np.nan)
    values, index = values[(None,) * (ndim + 1 - values.ndim)], np.array(index, ndmin=ndim)
    valid = (index == np.floor(index)) & (-size <= index) & (index < size)
    positions = np.where(valid, index, 0).astype(np.intp)
    picked = np.take_along_axis(values, positions[..., None], -1)[..., 0]
    return np.where(valid, picked, np.nan)


def filtered_sum(values: Array, kept: Array, dimension: int) -> Any:
    """The sum along the last axis of the values where `kept` is 1 rather than 0."""
    result = np.einsum("...i,...i->...", values, kept)
    if np.count_nonzero(np.isfinite(result)) == result.size:
        return result
    # Multiplying by 0 is much faster than selecting, but does not remove a NaN.
    return np.einsum("...i,...i->...", np.where(kept, values, 0.0), kept)


def _sum(values: Array, dimension: int) -> Any:
    """einsum has far less overhead for each short row than add.reduce."""
    return np.einsum("...i->...", values) if dimension == -1 else np.add.reduce(values, dimension)


def _power(base: Array, exponent: Any) -> Any:
    """An exponent computed from params often turns out to be a square root."""
    is_root = not getattr(exponent, "ndim", 0) and float(exponent) == 0.5
    return np.sqrt(base) if is_root else np.power(base, exponent)


NUMPY = Library(
    {
        **{name: operation.numpy for name, operation in OPERATIONS.items()},
        **{function.__name__: function for function in (spread, fresh, stack, pick, filtered_sum)},
        "pow": _power,
        "square": np.square,
        "sum": _sum,
        "prod": np.multiply.reduce,
        "least": lambda values, dimension: np.minimum.reduce(values, dimension, initial=np.inf),
        "greatest": lambda values, dimension: np.maximum.reduce(values, dimension, initial=-np.inf),
        "any": np.logical_or.reduce,
        "all": np.logical_and.reduce,
        "array": lambda values, device, dtype: np.asarray(values, dtype),
        "arange": lambda size, device, dtype: np.arange(size, dtype=dtype),
        "gather": lambda table, index: table.take(np.asarray(index, np.intp)),
        "take": lambda values, positions: values[..., positions],
        "moveaxis": np.moveaxis,
    },
    # numpy would turn a scalar into an array on every call.
    {"ahead": "op_array({0}, device, None)"},
    ("pow", "eq", "ne"),
)
