"""What `solve` finds. Arrays have a row for each state that an episode can reach."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from rewardlang.fields import Grid
from rewardlang.runtime.batch import Array
from rewardlang.solver.destinations import Fate


@dataclass(frozen=True, eq=False)
class Optimum:
    """One reward, solved. `q`, `optimal` and `tolerance` have a column for each action.

    `optimal` marks the actions within `tolerance` of the best. `policy` is one action a state,
    with ties broken in the way that costs the baseline most, and `fate` is where it leads.
    """

    name: str
    start_value: float
    fate: Fate
    values: Array = field(repr=False)
    q: Array = field(repr=False)
    optimal: Array = field(repr=False)
    tolerance: Array = field(repr=False)
    policy: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class Solution:
    """A spec and a baseline, solved on one world. Made by `rewardlang.solve`.

    `regret` is the baseline's discounted reward that following the spec loses from the start,
    with ties broken in the worst way; `least_regret` is with them broken in the best.
    `states` has the world's own number for each row, which repeats if there is `memory`.
    On a `grid` that number is row × width + column, and `moves` has each action's (row, column).
    """

    verdict: Literal["agree", "differ", "undecided"]
    regret: float
    least_regret: float
    discount: float
    spec: Optimum
    baseline: Optimum
    notes: tuple[str, ...]
    actions: tuple[str, ...] = field(repr=False)
    states: Array = field(repr=False)
    memory: Mapping[str, Array] = field(repr=False)
    start: Array = field(repr=False)
    differing: Array = field(repr=False)
    undecided: Array = field(repr=False)
    grid: Grid | None = field(repr=False)
    moves: Array | None = field(repr=False)

    def on_grid(self, values: Array) -> Array:
        """An array with a row for each state, laid out on the grid.

        A cell that has no state gets NaN, or False. One with several, which differ in memory,
        gets the one that can be reached soonest.
        """
        if self.grid is None:
            raise ValueError("this world is not a grid")
        cells, rows = np.unique(self.states, return_index=True)
        blank: Any = False if values.dtype == np.bool_ else np.nan
        laid = np.full((self.grid.floor.size, *values.shape[1:]), blank)
        laid[cells] = values[rows]
        return laid.reshape(*self.grid.shape, *values.shape[1:])
