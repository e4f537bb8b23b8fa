"""From a value for each step to one for each episode: scores, and returns."""

from collections.abc import Mapping

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.spec import Spec

BUILT_IN_MEASURES = ("length", "env_return")


def aggregated(values: Array, lengths: Array, over: str = "sum") -> Array:
    """The `sum`, `mean`, `last` or `max` of each episode's steps."""
    ends = np.cumsum(lengths)
    if over == "last":
        return np.asarray(values[ends - 1])
    whole = (np.maximum if over == "max" else np.add).reduceat(values, ends - lengths)
    return np.asarray(whole / lengths if over == "mean" else whole)


def step_numbers(lengths: Array) -> Array:
    """Each step's place in its episode, from 0."""
    return np.asarray(np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths))


def discounted_terms(spec: Spec, terms: Mapping[str, Array], lengths: Array) -> Array:
    """(episode, term), at the spec's discount if it has one, with 0 for each potential.

    A potential only pays for where an episode began and was cut, which is not for it to rank.
    """
    weights = (1.0 if spec.discount is None else spec.discount) ** step_numbers(lengths)
    shaping = {part.path for part in spec.model.components if part.kind == "potential"}
    paid = (weights * values * (path not in shaping) for path, values in terms.items())
    return np.column_stack([aggregated(values, lengths) for values in paid])


def alignment(returns: Array, merit: Array) -> float | None:
    """Kendall's τ-b, the trajectory alignment coefficient; None if either side ranks nothing."""
    from scipy.stats import kendalltau  # It is slow to import.

    sides = [rounded(returns), rounded(merit)]
    if not all(np.isfinite(side).all() and np.ptp(side) for side in sides):
        return None
    return float(kendalltau(*sides).statistic)


def rounded(values: Array) -> Array:
    """So that what is the same but for rounding is tied. Tiny values keep their digits."""
    mantissa, exponent = np.frexp(values)
    return np.asarray(np.ldexp(mantissa.round(10), exponent))
