"""Which variants are compared, and how each comparison comes out."""

from dataclasses import dataclass
from itertools import combinations
from math import isfinite, isnan
from typing import Literal

from rewardlang.studies.factors import is_learners
from rewardlang.studies.results import Results, Variant
from rewardlang.studies.statistics import pooled, seed_level
from rewardlang.studies.statistics.seed_level import ALPHA, Scores
from rewardlang.studies.statistics.settings import setting_of

Family = Literal["variants", "baselines", "settings"]
Standing = Literal["better", "worse", "unclear", "untested"]
Pair = tuple[Variant, Variant]


@dataclass(frozen=True)
class Comparison:
    """`difference` and `cohens_d` are of `name` minus `against`, whichever direction wins.

    `seeds_needed` would settle an unclear outcome, if up to 30 can.
    """

    name: str
    against: str
    family: Family
    difference: float
    interval: tuple[float, float]
    p: float
    p_holm: float
    outcome: Standing
    seeds_needed: int | None
    cohens_d: float
    probability_of_improvement: float
    pooled_p_bonferroni: float
    pooled_outcome: Standing
    test: seed_level.Test


def compare(results: Results) -> list[Comparison]:
    """Each family is corrected by itself, so that adding a baseline cannot hide an ablation."""
    scores = seed_level.scores_by_name(results)
    scored = [variant for variant in results.variants if len(scores[variant.name].table)]
    trained = [variant for variant in scored if variant.baseline is None]
    has_full = any(map(is_full, results.variants))
    neighbours = [
        (first, second) if is_full(second) and not is_full(first) else (second, first)
        for first, second in combinations(trained, 2)
        if _are_neighbours(first, second, has_full)
    ]
    families: dict[Family, list[Pair]] = {"variants": [], "baselines": [], "settings": []}
    for first, second in neighbours:
        is_alike = setting_of(first.factors) == setting_of(second.factors)
        families["variants" if is_alike else "settings"].append((first, second))
    families["baselines"] = [
        (variant, other)
        for variant in trained
        for other in scored
        if other.baseline is not None and other.factors.items() <= variant.factors.items()
    ]
    return [row for name, pairs in families.items() for row in _test(name, pairs, scores, results)]


def has_losses(variant: Variant, results: Results) -> bool:
    """Runs that failed and scores that are not finite may be its worst, so the rest flatter it."""
    has_failed = not results.failures.keys().isdisjoint(variant.run_ids)
    return has_failed or not all(all(map(isfinite, run.scores)) for run in variant.runs)


def is_full(variant: Variant) -> bool:
    return variant.factors.get("ablation") == "full"


def _are_neighbours(first: Variant, second: Variant, has_full: bool) -> bool:
    differing = {key for key, _ in first.factors.items() ^ second.factors.items()}
    if "algorithm" in differing:
        differing = {key for key in differing if not is_learners(key)}
    if differing == {"ablation"} and has_full:
        return is_full(first) or is_full(second)
    return len(differing) <= 1


def _test(
    family: Family, pairs: list[Pair], by_name: dict[str, Scores], results: Results
) -> list[Comparison]:
    sign = 1 if results.measure.better == "higher" else -1
    scores = [(by_name[first.name], by_name[second.name]) for first, second in pairs]
    estimates = [
        seed_level.Estimate(first.mean - second.mean)
        if any(has_losses(variant, results) for variant in pair)
        else seed_level.difference(first, second)
        for pair, (first, second) in zip(pairs, scores, strict=True)
    ]
    adjusted = seed_level.holm([each.p for each in estimates])
    comparisons = []
    for pair, (first, second), estimate, p_holm in zip(
        pairs, scores, estimates, adjusted, strict=True
    ):
        improvement, pooled_p = pooled.mann_whitney(sign * first.pooled, sign * second.pooled)
        pooled_p = min(1.0, pooled_p * len(pairs))
        outcome, needed = outcome_of(p_holm, sign * estimate.value), None
        if outcome == "unclear" and estimate.value:
            needed = seed_level.seeds_needed(first, second, ALPHA / len(pairs))
        comparisons.append(
            Comparison(
                name=pair[0].name,
                against=pair[1].name,
                family=family,
                difference=estimate.value,
                interval=estimate.interval,
                p=estimate.p,
                p_holm=p_holm,
                outcome=outcome,
                seeds_needed=needed,
                cohens_d=pooled.cohens_d(first.pooled, second.pooled),
                probability_of_improvement=improvement,
                pooled_p_bonferroni=pooled_p,
                pooled_outcome=outcome_of(pooled_p, improvement - 0.5),
                test=estimate.test,
            )
        )
    return comparisons


def outcome_of(p: float, advantage: float) -> Standing:
    if isnan(p):
        return "untested"
    return "unclear" if p > ALPHA else "better" if advantage > 0 else "worse"
