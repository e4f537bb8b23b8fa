"""The element-wise operations of the graph, each defined by the numpy function that computes it."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _number(flags: Any) -> Any:
    return np.asarray(flags).astype(np.float64)


# These can be called by name in a spec.
FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "atan2": np.arctan2,
    "floor": np.floor,
    "isfinite": np.isfinite,
}

PRIMITIVES: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    "neg": np.negative,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "number": _number,
    "where": np.where,
}
