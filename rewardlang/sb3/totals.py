"""Sums of terms over episodes. Infos are copied on every step, so only endings need get any."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.wrappers.live import METRICS, TERMS

EPISODE_TERMS, EPISODE_METRICS = f"episode_{TERMS}", f"episode_{METRICS}"


class EpisodeTotals:
    def __init__(self, size: int, per_step: bool = False) -> None:
        self._per_step = per_step
        self._steps = np.zeros(size)
        self._terms: dict[str, Array] = {}
        self._metrics: dict[str, Array] = {}

    def clear(self) -> None:
        self._steps[:], self._terms, self._metrics = 0, {}, {}

    def add(
        self,
        terms: Mapping[str, Array],
        metrics: Mapping[str, Array],
        ended: Array,
        infos: Sequence[dict[str, Any]],
    ) -> None:
        """Count one step, and write into `infos` what there is to tell."""
        self._steps += 1
        for key, sums, columns in ((TERMS, self._terms, terms), (METRICS, self._metrics, metrics)):
            for name, column in columns.items():
                sums[name] = sums.get(name, 0.0) + column
            if self._per_step and columns:
                values = zip(*(column.tolist() for column in columns.values()), strict=True)
                for info, row_values in zip(infos, values, strict=True):
                    info[key] = dict(zip(columns, row_values, strict=True))
        for row in ended.nonzero()[0].tolist():
            infos[row][EPISODE_TERMS] = _taken(self._terms, row, 1)
            if self._metrics:
                infos[row][EPISODE_METRICS] = _taken(self._metrics, row, self._steps.item(row))
            self._steps[row] = 0
        for sums, columns in ((self._terms, terms), (self._metrics, metrics)):
            for name in sums.keys() - columns.keys():  # Left from a spec that was replaced.
                del sums[name]


def _taken(sums: Mapping[str, Array], row: int, divisor: float) -> dict[str, float]:
    values = {name: column.item(row) / divisor for name, column in sums.items()}
    for column in sums.values():
        column[row] = 0
    return values
