"""Spares a call the checks of shape and layout that an earlier call, just like it, has passed.

A training loop gives arrays of the same kind on every step, and on a small batch checking them
again would cost more than the reward does.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rewardlang.backends.program import Run
from rewardlang.runtime.batch import Array, Batch, convert
from rewardlang.semantics.components import Input

Conversion = Callable[[Any], Array]


class Shortcut(NamedTuple):
    """`conversions` are for the values, by position, that `run` cannot take as they are."""

    batch: Batch
    conversions: list[tuple[int, Conversion]]
    run: Run


def signature(values: Sequence[Any]) -> list[object]:
    array = np.ndarray
    return [
        (v.shape, v.dtype, v.strides, v.flags.aligned) if type(v) is array else type(v)
        for v in values
    ]


def is_described(value: Any) -> bool:
    """Whether its signature tells its shape, as that of a list does not."""
    return type(value) in (np.ndarray, float, int, bool) or isinstance(value, np.generic)


def conversion(declared: Input, label: str, value: Any, array: Array) -> Conversion | None:
    """How to read another value like this one, which gave this array."""
    if array is value and declared.type.kind != "enum":
        return None
    if type(value) is float and declared.type.kind == "number":
        return lambda number: np.array([number])
    if np.ndim(value):
        return partial(convert, declared, label=label)
    return lambda scalar: convert(declared, scalar, label).reshape(1)
