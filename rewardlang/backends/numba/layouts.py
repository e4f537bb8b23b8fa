"""The few ways of lying in memory that a kernel reads in place. Anything else is copied."""

from typing import Any, NamedTuple

import numpy as np

from rewardlang.backends.array.numpy_library import Array
from rewardlang.ir.graph import Node

_FLOAT, _BOOL = np.dtype(np.float64), np.dtype(np.bool_)
_ENUMS = frozenset(map(np.dtype, (np.int8, np.int32, np.int64)))


class Layout(NamedTuple):
    """C order; if `planar`, with the last axis moved to the front, as x and y kept apart are."""

    dtype: np.dtype[Any]
    planar: bool = False


def plain_layout(node: Node) -> Layout:
    return Layout(_BOOL if node.is_bool else _FLOAT)


def own_layout(column: Array, plain: Layout) -> Layout:
    """The layout that spares copying an input, if there is one."""
    if column.ndim == 3:
        planar = not column.flags.c_contiguous and column.transpose(2, 0, 1).flags.c_contiguous
        return Layout(plain.dtype, planar)
    return Layout(column.dtype) if column.dtype in _ENUMS else plain


def needs_copy(array: Array, layout: Layout) -> bool:
    flags = (array.transpose(2, 0, 1) if layout.planar else array).flags
    return not (flags.c_contiguous and flags.aligned and array.size and array.dtype == layout.dtype)


def arranged(array: Array, layout: Layout) -> Array:
    if layout.planar:
        array = array.transpose(2, 0, 1)
    if not array.size:
        # A bad index reads position 0 and discards it, so even an empty table needs one.
        return np.zeros([length or 1 for length in array.shape], layout.dtype)
    array = np.ascontiguousarray(array, layout.dtype)
    return array if array.flags.aligned else array.copy()
