"""Sums of breakdowns, whose values are floats or arrays alike."""

from operator import add, sub
from typing import Any, NamedTuple

from rewardlang.ir.formulas import COSTS, METRICS
from rewardlang.runtime.reward import Breakdown

TALLY = "reward_tally"
# The key of the sum of the costs in an info, where constrained learners look for it.
COST = "cost"


def accumulated(sums: Breakdown, step: Breakdown, combine: Any = add) -> Breakdown:
    """Under the names that `step` has."""
    return {
        kind: {name: combine(value, earlier.get(name, 0.0)) for name, value in values.items()}
        for kind, values in step.items()
        for earlier in [sums.get(kind, {})]
    }


def added(first: Breakdown, second: Breakdown) -> Breakdown:
    """Under the names that either has."""
    both = accumulated(first, second)
    return {kind: first.get(kind, {}) | both.get(kind, {}) for kind in first | second}


def row_of(breakdown: Breakdown, row: int) -> Breakdown:
    return {
        kind: {name: column.item(row) for name, column in columns.items()}
        for kind, columns in breakdown.items()
    }


def total_cost(breakdown: Breakdown) -> Any:
    return sum(breakdown[COSTS].values())


def with_cost(entries: dict[str, Any]) -> dict[str, Any]:
    return {**entries, COST: total_cost(entries)} if COSTS in entries else entries


def summary(sums: Breakdown, steps: float) -> Breakdown:
    """Of an episode: a metric is a mean over its steps, and anything else a sum."""
    if METRICS not in sums:
        return sums
    return sums | {METRICS: {name: value / steps for name, value in sums[METRICS].items()}}


class Tally(NamedTuple):
    """The running sums of one environment's episode."""

    steps: int = 0
    sums: Breakdown = {}  # noqa: RUF012
    # False if the count began in the middle of the episode.
    is_whole: bool = True

    def after(self, step: Breakdown) -> "Tally":
        return Tally(self.steps + 1, accumulated(self.sums, step), self.is_whole)

    def since(self, first: "Tally") -> Breakdown:
        return summary(accumulated(first.sums, self.sums, sub), max(1, self.steps - first.steps))

    def __deepcopy__(self, memo: object) -> "Tally":
        # Nothing changes it, and a VecEnv copies every info on every step.
        return self
