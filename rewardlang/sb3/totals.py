"""Sums of terms over episodes. Infos are copied on every step, so only endings need get any."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardlang.ir.formulas import COSTS, TERMS
from rewardlang.runtime.batch import Array
from rewardlang.runtime.breakdowns import COST, accumulated, row_of, summary, total_cost
from rewardlang.runtime.reward import Breakdown

# Before a kind of output, it makes the key of its summary in an episode's last info.
EPISODE = "episode_"
EPISODE_TERMS = EPISODE + TERMS


class EpisodeTotals:
    def __init__(self, size: int, per_step: bool = False) -> None:
        self._per_step, self.steps = per_step, np.zeros(size, np.int64)
        self._sums: Breakdown = {}

    def clear(self) -> None:
        self.steps[:], self._sums = 0, {}

    def add(
        self,
        breakdown: Breakdown,
        ended: Array,
        infos: Sequence[dict[str, Any]],
        costed: Array | None = None,
    ) -> None:
        """Count one step, and write into `infos` what there is to tell.

        `costed` has the rows whose spec has costs, if not all do.
        """
        self.steps += 1
        self._sums = accumulated(self._sums, breakdown)
        if COSTS in breakdown:
            for row, cost in enumerate(total_cost(breakdown).tolist()):
                if costed is None or costed[row]:
                    infos[row][COST] = cost
        for kind, columns in breakdown.items():
            # A constrained learner needs the costs of every step.
            if not (self._per_step or kind == COSTS):
                continue
            values = zip(*(column.tolist() for column in columns.values()), strict=True)
            for info, row_values in zip(infos, values, strict=True):
                info[kind] = dict(zip(columns, row_values, strict=True))
        for row in ended.nonzero()[0].tolist():
            for kind, own in summary(row_of(self._sums, row), self.steps.item(row)).items():
                infos[row][EPISODE + kind] = own
                for column in self._sums[kind].values():
                    column[row] = 0
            self.steps[row] = 0
