"""Estimates whose unit is the training seed.

A table of scores has a row for each run and a column for each evaluation seed. Both are random
draws, so the variance of its mean has a part for each. A missing score is NaN.
"""

from collections.abc import Sequence
from math import isclose, nan, sqrt
from typing import NamedTuple

import numpy as np
from scipy import stats

from rewardlang.runtime.batch import Array
from rewardlang.studies.results import Variant

ALPHA = 0.05


class Scores(NamedTuple):
    table: Array
    is_trained: bool

    @classmethod
    def of(cls, variant: Variant) -> "Scores":
        """Scores that are not finite are missing, and a run with no others is left out."""
        rows = [run.scores for run in variant.runs if np.isfinite(run.scores).any()]
        table = np.full((len(rows), max(map(len, rows), default=0)), nan)
        for target, row in zip(table, rows, strict=True):
            target[: len(row)] = np.where(np.isfinite(row), row, nan)
        return cls(table, variant.baseline is None)

    @property
    def pooled(self) -> Array:
        return self.table[np.isfinite(self.table)]

    @property
    def run_means(self) -> Array:
        return np.asarray(np.nanmean(self.table, axis=1))

    @property
    def mean(self) -> float:
        return float(self.run_means.mean()) if len(self.table) else nan


class Estimate(NamedTuple):
    """`error` is the standard error, and NaN if there is too little to estimate it from."""

    value: float
    error: float = nan
    freedom: float = nan

    @property
    def interval(self) -> tuple[float, float]:
        half = self.error and self.error * float(stats.t.isf(ALPHA / 2, self.freedom))
        return self.value - half, self.value + half

    @property
    def p(self) -> float:
        """Two-sided, against a true value of 0."""
        if self.error == 0:
            return float(self.value == 0)
        return float(2 * stats.t.sf(abs(self.value) / self.error, self.freedom))


def mean(scores: Scores) -> Estimate:
    return _estimate(scores.mean, [scores])


def difference(first: Scores, second: Scores) -> Estimate:
    """Welch's test on per-seed means, plus the noise that the evaluation seeds add to them all."""
    is_rounding = isclose(first.mean, second.mean, rel_tol=1e-12)
    return _estimate(0.0 if is_rounding else first.mean - second.mean, [first, second])


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false alarm is at most the threshold (Holm, 1979)."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return [float(p) for p in np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]]


def _estimate(value: float, sides: list[Scores]) -> Estimate:
    if any(len(side.table) < 1 + side.is_trained for side in sides):
        return Estimate(value)
    seed_means = [side.run_means for side in sides if side.is_trained]
    parts = [(float(means.var(ddof=1)) / len(means), len(means) - 1) for means in seed_means]
    tables = _shared_episodes(sides)
    if (episodes := tables[0].shape[1]) > 1:
        of_seeds = sum(variance for variance, _ in parts)
        parts.append((_evaluation_variance(tables, of_seeds), episodes - 1))
    elif not all(side.is_trained for side in sides):
        return Estimate(value)
    total = sum(variance for variance, _ in parts)
    if total == 0:
        return Estimate(value, 0.0)
    satterthwaite = 1 / sum((variance / total) ** 2 / freedom for variance, freedom in parts)
    # Uncapped, the many episodes would make a few seeds that agree by luck count as many seeds.
    freedoms = [len(means) - 1 for means in seed_means]
    most = sum(freedoms) + min(freedoms, default=episodes)
    return Estimate(value, sqrt(total), min(satterthwaite, most))


def _shared_episodes(sides: list[Scores]) -> list[Array]:
    width = min(side.table.shape[1] for side in sides)
    tables = [side.table[:, :width] for side in sides]
    is_complete = np.isfinite(np.vstack(tables)).all(axis=0)
    return [table[:, is_complete] for table in tables]


def _evaluation_variance(tables: list[Array], of_seeds: float) -> float:
    """What other evaluation seeds would change in the mean, less what `of_seeds` already has.

    Noise that differs from run to run spreads the runs' means too, unless they agree by luck.
    """
    first, *others = (table.mean(axis=0) for table in tables)
    by_episode = first - sum(others)
    residual = sum(_residual_variance(table) / table.size for table in tables if len(table) > 1)
    return max(0.0, float(by_episode.var(ddof=1)) / len(by_episode) - min(residual, of_seeds))


def _residual_variance(table: Array) -> float:
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    runs, episodes = table.shape
    return float((residuals**2).sum() / ((runs - 1) * (episodes - 1)))
