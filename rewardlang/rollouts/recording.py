"""Episodes as plain arrays, and what a spec pays over them."""

import os
from collections.abc import Iterable, Mapping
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
    """Episodes that any spec can be scored on. Made by `rewardlang.record`, or from arrays.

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

    @classmethod
    def from_arrays(
        cls,
        episodes: Iterable[Mapping[str, Any]] | Mapping[str, Any],
        *,
        env_id: str = "",
        policy: str = "an unknown policy",
    ) -> "Recording":
        """Episodes that were played elsewhere, each a dict of arrays with the steps first.

        For n steps, `obs` has n + 1 entries, from the reset on. `action`, `env_reward`,
        `terminated` and `truncated` have n. `info`, and `inputs` by the names that specs declare,
        have either. Only `terminated` is required. A dict with `next_obs` holds transitions in
        order, n of everything, and is split into episodes at its flags.
        """
        from rewardlang.rollouts.arrays import gathered  # It imports this module.

        return cls(env_id, policy, 0, {}, *gathered(episodes))

    @staticmethod
    def from_minari(dataset: Any) -> "Recording":
        """The episodes of a `MinariDataset`, or of the local one with this id."""
        from rewardlang.rollouts.datasets import recording_of  # It imports this module.

        return recording_of(dataset)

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
