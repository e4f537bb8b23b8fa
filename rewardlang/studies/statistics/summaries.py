"""Each variant's scores in a few numbers."""

from dataclasses import dataclass
from math import isfinite

from rewardlang.studies.results import Results, Variant
from rewardlang.studies.statistics import pooled, seed_level
from rewardlang.studies.statistics.comparisons import has_losses
from rewardlang.studies.statistics.seed_level import Scores
from rewardlang.studies.statistics.settings import by_setting


@dataclass(frozen=True)
class Summary:
    """`interval` is seed-level, and `pooled_interval` the bootstrap's. What is unknown is NaN."""

    name: str
    is_baseline: bool
    factors: dict[str, str]
    runs: int
    planned_runs: int
    episodes: int
    run_means: list[float]
    mean: float
    interval: tuple[float, float]
    interquartile_mean: float
    pooled_interval: tuple[float, float]


def _summarize(variant: Variant, scores: Scores) -> Summary:
    return Summary(
        name=variant.name,
        is_baseline=not scores.is_trained,
        factors=variant.factors,
        runs=len(scores.table),
        planned_runs=len(variant.run_ids),
        episodes=len(scores.pooled),
        run_means=scores.run_means.tolist(),
        mean=scores.mean,
        interval=seed_level.mean(scores).interval,
        interquartile_mean=pooled.interquartile_mean(scores.pooled),
        pooled_interval=pooled.bootstrap_interval(scores.pooled),
    )


def ranked(results: Results) -> dict[str, list[Summary]]:
    """For each setting: trained variants, then baselines, each from the best down to those that
    lack some of their scores, and all of them."""
    sign = -1 if results.measure.better == "higher" else 1
    scores = seed_level.scores_by_name(results)

    def rank(variant: Variant) -> tuple[float, ...]:
        own = scores[variant.name]
        if not len(own.table):
            return not own.is_trained, 2
        return not own.is_trained, has_losses(variant, results), sign * own.mean

    return {
        setting: [_summarize(v, scores[v.name]) for v in sorted(variants, key=rank)]
        for setting, variants in by_setting(results).items()
    }


def number(value: float) -> str:
    if not isfinite(value):
        return "–"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"


def span(interval: tuple[float, float]) -> str:
    return " to ".join(map(number, interval)) if all(map(isfinite, interval)) else "–"
