"""Which variants are compared, and how each comparison comes out."""

from dataclasses import dataclass
from itertools import combinations
from math import isnan, nan
from typing import Literal

from rewardlang.studies import pooled, seed_level
from rewardlang.studies.results import Results, Variant
from rewardlang.studies.seed_level import ALPHA, Scores

Family = Literal["variants", "baselines"]
Outcome = Literal["better", "worse", "unclear", "untested"]
Pair = tuple[Variant, Variant]


@dataclass(frozen=True)
class Comparison:
    """`difference` and `cohens_d` are of `name` minus `against`, whichever direction wins."""

    name: str
    against: str
    family: Family
    difference: float
    interval: tuple[float, float]
    p: float
    p_holm: float
    outcome: Outcome
    cohens_d: float
    probability_of_improvement: float
    pooled_p_bonferroni: float
    pooled_outcome: Outcome


def compare(results: Results) -> list[Comparison]:
    """Each family is corrected by itself, so that adding a baseline cannot hide an ablation."""
    scored = [variant for variant in results.variants if len(Scores.of(variant).table)]
    trained = [variant for variant in scored if variant.baseline is None]
    has_full = any(map(is_full, results.variants))
    neighbours = [
        (first, second) if is_full(second) and not is_full(first) else (second, first)
        for first, second in combinations(trained, 2)
        if _are_neighbours(first, second, has_full)
    ]
    against_baselines = [
        (variant, other)
        for variant in trained
        for other in scored
        if other.baseline is not None and other.factors.items() <= variant.factors.items()
    ]
    sign = 1 if results.measure.better == "higher" else -1
    return _test("variants", neighbours, sign) + _test("baselines", against_baselines, sign)


def is_full(variant: Variant) -> bool:
    return variant.factors.get("ablation") == "full"


def _are_neighbours(first: Variant, second: Variant, has_full: bool) -> bool:
    differing = {key for key, _ in first.factors.items() ^ second.factors.items()}
    if differing == {"ablation"} and has_full:
        return is_full(first) or is_full(second)
    return len(differing) <= 1


def _test(family: Family, pairs: list[Pair], sign: int) -> list[Comparison]:
    scores = [(Scores.of(first), Scores.of(second)) for first, second in pairs]
    estimates = [seed_level.difference(*pair) for pair in scores]
    p_values = [estimate.p for estimate in estimates]
    adjusted = iter(seed_level.holm([p for p in p_values if not isnan(p)]))
    comparisons = []
    for pair, (first, second), estimate, p in zip(pairs, scores, estimates, p_values, strict=True):
        p_holm = nan if isnan(p) else next(adjusted)
        improvement, pooled_p = pooled.mann_whitney(sign * first.pooled, sign * second.pooled)
        pooled_p = min(1.0, pooled_p * len(pairs))
        comparisons.append(
            Comparison(
                name=pair[0].name,
                against=pair[1].name,
                family=family,
                difference=estimate.value,
                interval=estimate.interval,
                p=p,
                p_holm=p_holm,
                outcome=_outcome(p_holm, sign * estimate.value),
                cohens_d=pooled.cohens_d(first.pooled, second.pooled),
                probability_of_improvement=improvement,
                pooled_p_bonferroni=pooled_p,
                pooled_outcome=_outcome(pooled_p, improvement - 0.5),
            )
        )
    return comparisons


def _outcome(p: float, advantage: float) -> Outcome:
    if isnan(p):
        return "untested"
    return "unclear" if p > ALPHA else "better" if advantage > 0 else "worse"
