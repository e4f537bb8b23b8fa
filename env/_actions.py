"""Actions as a simulation takes them, with mistakes reported in one line."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike, NDArray


def checked_actions(actions: ArrayLike, space: Space[Any], *batch: int) -> NDArray[Any]:
    """A copy of one action of `space`, or a batch of them: int64 if it is Discrete, or float64."""
    shape = (*batch, *(space.shape or ()))
    try:
        array = np.array(actions, np.float64, order="C")
    except (TypeError, ValueError) as error:
        wanted = f"numbers of shape {shape}" if shape else "a number"
        raise ValueError(f"the action must be {wanted}: {error}") from None
    if array.shape != shape:
        raise ValueError(f"the action must have shape {shape}, got {array.shape}")
    if not isinstance(space, spaces.Discrete):
        _require(np.isfinite(array), array, "")
        return array
    first, last = int(space.start), int(space.start + space.n - 1)
    is_valid = (array >= first) & (array <= last) & (array == np.floor(array))
    _require(is_valid, array, f"; it must be a whole number from {first} to {last}")
    return array.astype(np.int64)


def _require(is_valid: NDArray[np.bool_], array: NDArray[np.float64], rule: str) -> None:
    if np.count_nonzero(is_valid) < is_valid.size:
        place = np.argwhere(~is_valid)[0].tolist()
        value = array[tuple(place)]
        shown = "NaN" if np.isnan(value) else f"{value:g}"
        raise ValueError(f"action{place or ''} is {shown}{rule}")
