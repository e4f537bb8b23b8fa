"""Episodes as plain arrays, and what a spec pays over them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rewardlang.rollouts.auditing.audit import Audit
from rewardlang.rollouts.columns import Column
from rewardlang.runtime.batch import Array

# What every step has, whatever the world.
OUTCOMES = ("env_reward", "terminated", "truncated")


@dataclass(frozen=True, eq=False)
class Recording:
    """Episodes that any spec can be scored on. Made by `rewardlang.record`.

    `audit` is of the specs that were given to `record`, and is not saved.
    """

    env_id: str
    policy: str
    seed: int
    settings: Mapping[str, Any]
    lengths: Array = field(repr=False)
    outcomes: Mapping[str, Array] = field(repr=False)
    columns: tuple[Column, ...] = field(repr=False)
    audit: Audit = field(default=Audit(), repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.npz` file. One already there is replaced once the new one is complete."""
        from rewardlang.rollouts.recording_file import write  # It imports this module.

        write(self, path)

    @property
    def starts(self) -> Array:
        """Where each episode begins in an array with one entry per step."""
        return np.concatenate([[0], np.cumsum(self.lengths[:-1])])

    def around(self, rows: Array) -> "Recording":
        """With only the stretch of each column that these ascending rows lie in."""

        def near(column: Column) -> Column:
            low, high = np.searchsorted(column.rows, [rows[0], rows[-1] + 1])
            part = slice(min(low, len(column.rows) - 1), max(high, low + 1))
            return Column(column.path, column.rows[part], column.values[part])

        return replace(self, columns=tuple(map(near, self.columns)))
