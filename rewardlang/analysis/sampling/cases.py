"""Batches of made-up episodes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rewardlang.runtime.batch import Array

# The inputs at one moment, each (case, …).
Moment = dict[str, Array]


@dataclass(frozen=True)
class Cases:
    """Each array is (case, moment, …). Moment 0 is before the first step.

    It is a reset in the cases where `step` is 0 there, and otherwise the middle of an episode.
    Where there is state, that episode has stood as it was at reset until then.
    """

    arrays: Mapping[str, Array]
    rows: Mapping[str, int]

    def __len__(self) -> int:
        return len(self.arrays["step"])

    @property
    def steps(self) -> int:
        return int(self.arrays["step"].shape[1]) - 1

    @property
    def moments(self) -> list[Moment]:
        return [self.at(moment) for moment in range(self.steps + 1)]

    def select(self, chosen: Array | list[int]) -> "Cases":
        return replace(self, arrays=select(self.arrays, chosen))

    def at(self, moment: int) -> Moment:
        return {name: array[:, moment] for name, array in self.arrays.items()}


def select(arrays: Mapping[str, Array], chosen: Array | list[int] | int) -> Moment:
    return {name: array[chosen] for name, array in arrays.items()}


def spread(values: Array, like: Array) -> Array:
    """With the axes that it lacks at the end, so that it broadcasts against `like`."""
    return values.reshape(*values.shape, *[1] * (like.ndim - values.ndim))


def throughout(flags: Array) -> Array:
    """For each case, whether they all hold."""
    return np.asarray(flags.all(axis=tuple(range(1, flags.ndim))))
