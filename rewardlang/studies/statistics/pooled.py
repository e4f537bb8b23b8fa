"""Statistics of all of a variant's episodes together, as if they were independent."""

from math import nan, sqrt

import numpy as np
from scipy import stats

from rewardlang.runtime.batch import Array

RESAMPLES = 10_000
_SCORES_AT_ONCE = 2_000_000


def bootstrap_interval(scores: Array) -> tuple[float, float]:
    """The 95% percentile interval of the mean; the same scores always give the same one."""
    if len(scores) < 2:
        return nan, nan
    low, high = stats.bootstrap(
        (scores,),
        np.mean,
        n_resamples=RESAMPLES,
        batch=max(1, _SCORES_AT_ONCE // len(scores)),
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return float(low), float(high)


def interquartile_mean(scores: Array) -> float:
    return float(stats.trim_mean(scores, 0.25)) if len(scores) else nan


def mann_whitney(first: Array, second: Array) -> tuple[float, float]:
    """P(first > second) + P(first = second) / 2, and the two-sided p-value."""
    if np.ptp(np.concatenate([first, second])) == 0:
        return 0.5, 1.0
    test = stats.mannwhitneyu(first, second)
    return float(test.statistic) / (len(first) * len(second)), float(test.pvalue)


def cohens_d(first: Array, second: Array) -> float:
    """The difference of the means in pooled standard deviations; NaN if neither side varies."""
    if np.ptp(first) == np.ptp(second) == 0:
        return nan
    squares = len(first) * first.var() + len(second) * second.var()
    return float(first.mean() - second.mean()) / sqrt(squares / (len(first) + len(second) - 2))
