"""Estimates whose unit is the training seed.

A table of scores has a row for each run and a column for each evaluation seed. Both are random
draws, so the variance of its mean has a part for each. A missing score is NaN.

Student's t judges a mean by the spread that was seen. Seeds that either succeed or fail often show
none by luck, and two seeds show too little to go by, so those must pass an exact test as well.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, isclose, isfinite, isnan, nan
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special, stats

from rewardlang.runtime.batch import Array
from rewardlang.studies.results import Results, Variant
from rewardlang.studies.statistics.settings import Range, Scale, by_setting, scale_of

Test = Literal["t", "exact"]
ALPHA = 0.05
FEWEST_SEEDS = 3
_MOST_SEEDS = 30
_POWER = 0.8
# Scores are all-or-nothing if this share of them lie this near, in parts of a gap, to its ends.
_MOSTLY, _NEAR = 0.9, 0.025


@dataclass(frozen=True)
class Scores:
    """`usual_variance` is the upper quartile of the variances between seeds in its setting. A
    comparison credits no side with less, since a few seeds often agree by luck."""

    table: Array
    is_trained: bool
    scale: Scale = field(default_factory=Scale)
    usual_variance: float = 0.0

    @classmethod
    def of(cls, variant: Variant) -> "Scores":
        """Scores that are not finite are missing, and a run with no others is left out."""
        rows = [run.scores for run in variant.runs if np.isfinite(run.scores).any()]
        table = np.full((len(rows), max(map(len, rows), default=0)), nan)
        for target, row in zip(table, rows, strict=True):
            target[: len(row)] = np.where(np.isfinite(row), row, nan)
        return cls(table, variant.baseline is None)

    @cached_property
    def pooled(self) -> Array:
        return self.table[np.isfinite(self.table)]

    @cached_property
    def run_means(self) -> Array:
        return np.asarray(np.nanmean(self.table, axis=1))

    @cached_property
    def mean(self) -> float:
        return float(self.run_means.mean()) if len(self.table) else nan


class Estimate(NamedTuple):
    """`error` is the standard error, and `p` is two-sided, against a true value of 0. What there
    is too little to estimate from is NaN."""

    value: float
    error: float = nan
    interval: Range = (nan, nan)
    p: float = nan
    test: Test = "t"


def scores_by_name(results: Results) -> dict[str, Scores]:
    found: dict[str, Scores] = {}
    for variants in by_setting(results).values():
        own, scale = {variant.name: Scores.of(variant) for variant in variants}, scale_of(variants)
        variances = [s.run_means.var(ddof=1) for s in own.values() if len(s.table) > 1]
        usual = float(np.quantile(variances, 0.75)) if len(variances) > 2 else 0.0
        found |= {name: replace(s, scale=scale, usual_variance=usual) for name, s in own.items()}
    return found


def mean(scores: Scores) -> Estimate:
    found = _student(scores.mean, *_error([replace(scores, usual_variance=0.0)]))
    if isnan(found.error):
        return found
    low, high = _with_unseen(scores, found.interval) if is_counted(scores) else found.interval
    interval = _within((low, high), scores.scale.limits) if low < high else (nan, nan)
    return found._replace(interval=interval)


def is_counted(scores: Scores) -> bool:
    """Whether its seeds succeed or fail, on the scale of its setting."""
    least, most = scores.scale.seen
    return _is_all_or_nothing(scores, (most - least) / 10)


def difference(first: Scores, second: Scores) -> Estimate:
    """Welch's test on per-seed means, plus the noise that the evaluation seeds add to them all."""
    sides = [first, second]
    found = _student(_gap(first, second), *_error(sides))
    if isnan(found.error):
        return found
    (low, high), p = found.interval, found.p
    if _needs_exact_test(sides):
        p, found = max(p, _exact_p(sides)), found._replace(test="exact")
        # How far each side's mean may be off, added in squares (Newcombe, 1998).
        reach = [np.abs(np.array(_with_unseen(s, (s.mean, s.mean))) - s.mean) for s in sides]
        down, up = np.hypot(reach[0], reach[1][::-1]).tolist()
        low, high = min(low, found.value - down), max(high, found.value + up)
        # It holds 0 just when the test does not rule that out.
        if p > ALPHA:
            low, high = min(low, 0.0), max(high, 0.0)
        else:
            low, high = _within((low, high), (0.0, inf) if found.value > 0 else (-inf, 0.0))
    return found._replace(interval=_possible((low, high), first, second), p=p)


def matched_difference(first: Scores, second: Scores) -> Estimate:
    """For rows of the same seeds. The paired test is the keener where a seed's luck holds on both
    sides, and Welch's where it does not, so each is given half of the false alarms."""
    if _needs_exact_test(sides := [first, second]):
        return difference(first, second)
    paired = [Scores(first.table - second.table, is_trained=True)]
    tests = [_student(_gap(first, second), *_error(each), ALPHA / 2) for each in (sides, paired)]
    low, high = _within(tests[0].interval, tests[1].interval)
    found = min(tests, key=lambda test: test.p)
    interval = _possible((low, high), first, second) if found.error else found.interval
    return found._replace(interval=interval, p=min(1.0, 2 * found.p))


def _gap(first: Scores, second: Scores) -> float:
    return 0.0 if isclose(first.mean, second.mean, rel_tol=1e-12) else first.mean - second.mean


def _possible(interval: Range, first: Scores, second: Scores) -> Range:
    """What of an interval of their difference the measure's limits allow."""
    (floor, ceiling), (other_floor, other_ceiling) = first.scale.limits, second.scale.limits
    limits = floor - other_ceiling, ceiling - other_floor
    return _within(interval, limits) if interval[0] < interval[1] else (nan, nan)


def seeds_needed(first: Scores, second: Scores, level: float) -> int | None:
    """The fewest seeds a side that would give a p below `level`, if they fell like these."""
    sides, gap = [first, second], abs(first.mean - second.mean)
    have = min(len(side.table) for side in sides if side.is_trained)
    counts = np.arange(max(have + 1, FEWEST_SEEDS), _MOST_SEEDS + 1)
    if isnan(_error(sides)[0]):
        return None
    errors, freedoms = _error(sides, counts)
    margins = special.stdtrit(freedoms, _POWER) - special.stdtrit(freedoms, level / 2)
    for count in counts[gap > errors * margins].tolist():
        if not _needs_exact_test(sides, count) or _exact_p(sides, count) <= level:
            return int(count)
    return None


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false alarm is at most the threshold (Holm, 1979).

    A NaN is a test that was not made, and does not count.
    """
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * (np.isfinite(p_values).sum() - np.arange(len(order)))
    return [float(p) for p in np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]]


def _student(value: float, error: float, freedom: float, level: float = ALPHA) -> Estimate:
    if isnan(error):
        return Estimate(value)
    if error == 0:
        return Estimate(value, 0.0, (value, value), float(value == 0))
    half = float(error * special.stdtrit(freedom, 1 - level / 2))
    p = float(2 * special.stdtr(freedom, -abs(value) / error))
    return Estimate(value, float(error), (value - half, value + half), p)


def _error(sides: list[Scores], seeds: Array | None = None) -> tuple[Any, Any]:
    """The standard error and its degrees of freedom, as they are or for each number of `seeds`."""
    if any(len(side.table) < 1 + side.is_trained for side in sides):
        return nan, nan
    trained = [side for side in sides if side.is_trained]
    variances = [max(float(s.run_means.var(ddof=1)), s.usual_variance) for s in trained]
    counts = [len(side.table) if seeds is None else seeds for side in trained]
    parts: list[Any] = [(v / n, n - 1) for v, n in zip(variances, counts, strict=True)]
    freedoms = [freedom for _, freedom in parts]
    tables = _shared_episodes(sides)
    if (episodes := tables[0].shape[1]) > 1:
        of_seeds = sum(v / len(side.table) for v, side in zip(variances, trained, strict=True))
        parts.append((_evaluation_variance(tables, of_seeds), episodes - 1))
    elif len(trained) < len(sides):
        return nan, nan
    total = sum(variance for variance, _ in parts)
    # Uncapped, the many episodes would make a few seeds that agree by luck count as many seeds.
    most = sum(freedoms) + np.min(freedoms or [episodes], axis=0)
    if not np.any(total):
        return total, most
    satterthwaite = 1 / sum((variance / total) ** 2 / freedom for variance, freedom in parts)
    return np.sqrt(total), np.minimum(satterthwaite, most)


def _is_all_or_nothing(scores: Scores, gap: float) -> bool:
    """Whether nearly every episode of a seed scores alike, and the seeds in at most two ways."""
    middles = np.isfinite(scores.table).sum(axis=1, keepdims=True) // 2
    usual = np.take_along_axis(np.sort(scores.table), middles, axis=1)
    ends = np.where(usual - usual.min() < usual.max() - usual, usual.min(), usual.max())
    near = np.abs(scores.table - ends) <= _NEAR * gap + 1e-12 * np.abs(ends)
    return bool(near.sum() >= _MOSTLY * len(scores.pooled))


def _needs_exact_test(sides: list[Scores], seeds: int | None = None) -> bool:
    gap = float(np.ptp(np.concatenate([side.run_means for side in sides])))
    return any(
        (seeds or len(side.table)) < FEWEST_SEEDS or _is_all_or_nothing(side, gap)
        for side in sides
        if side.is_trained
    )


def _exact_p(sides: list[Scores], seeds: int | None = None) -> float:
    """From how many seeds fall on each side of a line, or would among so many `seeds`."""

    def counted(is_beyond: Array) -> list[int]:
        beyond = round(float(is_beyond.mean()) * (size := seeds or len(is_beyond)))
        return [beyond, size - beyond]

    trained, other = sorted(sides, key=lambda side: not side.is_trained)
    if other.is_trained:
        line = np.concatenate([side.run_means for side in sides]).mean()
        test = stats.fisher_exact([counted(side.run_means > line) for side in sides])
        return float(test.pvalue)
    sign = 1 if trained.mean > other.mean else -1
    is_beyond = sign * trained.run_means > sign * other.mean
    beyond, rest = counted(is_beyond)
    # Were the means equal, a seed that far out needs others to offset it, and the measure's limit
    # says how many (Markov's inequality). Without a limit this is the sign test.
    floor, chance = min(sign * limit for limit in other.scale.limits), 0.5
    if beyond and isfinite(floor) and beyond + rest >= FEWEST_SEEDS:
        best = max(sign * end for end in (other.mean, *mean(other).interval))
        chance = min(1.0, (best - floor) / ((sign * trained.run_means[is_beyond]).min() - floor))
    return min(1.0, 2 * float(stats.binom.sf(beyond - 1, beyond + rest, chance)))


def _with_unseen(scores: Scores, interval: Range) -> Range:
    """Widened for the share of draws that could all have been missed, were they at a limit.

    For draws that all succeed or all fail, this is Clopper and Pearson's interval.
    """
    share = 1 - (ALPHA / 2) ** (1 / (len(scores.table) if scores.is_trained else scores.table.size))
    floor, ceiling = np.where(np.isfinite(scores.scale.limits), *scores.scale).tolist()
    low, high = interval
    return low - share * max(0.0, low - floor), high + share * max(0.0, ceiling - high)


def _within(interval: Range, limits: Range) -> Range:
    return max(interval[0], limits[0]), min(interval[1], limits[1])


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
