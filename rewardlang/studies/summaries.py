"""Each variant's scores in a few numbers."""

from dataclasses import dataclass
from math import isfinite

from rewardlang.studies import pooled, seed_level
from rewardlang.studies.results import Measure, Variant
from rewardlang.studies.seed_level import Scores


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


def summarize(variant: Variant) -> Summary:
    scores = Scores.of(variant)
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


def ranked(summaries: list[Summary], measure: Measure) -> list[Summary]:
    """Trained variants, then baselines, each from the best down to those with no score."""
    sign = -1 if measure.better == "higher" else 1
    return sorted(
        summaries,
        key=lambda row: (row.is_baseline, not row.runs, sign * row.mean if row.runs else 0),
    )


def number(value: float) -> str:
    if not isfinite(value):
        return "–"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"


def span(interval: tuple[float, float]) -> str:
    return " to ".join(map(number, interval)) if all(map(isfinite, interval)) else "–"
