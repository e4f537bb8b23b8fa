"""Variants are ranked only within one setting of the environment, which has its own scale."""

from math import inf
from typing import NamedTuple

import gymnasium
import numpy as np

from rewardlang.studies.factors import is_setting, variant_name
from rewardlang.studies.results import Results, Run, Variant

Range = tuple[float, float]


class Scale(NamedTuple):
    """`limits` are what the measure can be, and `seen` its lowest and highest score."""

    limits: Range = (-inf, inf)
    seen: Range = (0.0, 0.0)


def setting_of(factors: dict[str, str]) -> str:
    """Its name, which is empty if the study sweeps no setting."""
    return variant_name({key: value for key, value in factors.items() if is_setting(key)})


def by_setting(results: Results) -> dict[str, list[Variant]]:
    groups: dict[str, list[Variant]] = {}
    for variant in results.variants:
        groups.setdefault(setting_of(variant.factors), []).append(variant)
    return groups


def scale_of(variants: list[Variant]) -> Scale:
    """An environment does not declare what it can pay, so the limits are read from the scores."""
    runs = [run for variant in variants for run in variant.runs]
    rows = [row for run in runs if len(row := np.array(run.scores)[np.isfinite(run.scores)])]
    if not rows:
        return Scale()
    least, most = float(min(map(min, rows))), float(max(map(max, rows)))
    low = 0.0 if least >= 0 else -inf
    high = 1.0 if 0 <= least <= most <= 1 else 0.0 if most <= 0 else inf
    if is_length := all(run.scores == run.lengths for run in runs):
        low, high = 1.0, limit if most <= (limit := time_limit(runs[0])) else inf
    # Scores pile up at a limit: in a run that has others too, or in whole trained runs. One run
    # that never varies shows nothing where none does, unless a time limit may have ended it.
    trained = [run.scores for v in variants if v.baseline is None for run in v.runs]
    enough = 1 if is_length or any(map(np.ptp, rows)) else 2
    piles = [
        least < most
        and (
            any(1 < np.sum(row == end) < len(row) for row in rows)
            or sum(len(row) > 1 and set(row) == {end} for row in trained) >= enough
        )
        for end in (least, most)
    ]
    return Scale((least if piles[0] else low, most if piles[1] else high), (least, most))


def time_limit(run: Run) -> float:
    # A factory may give a registered world any other limit.
    is_made = run.job.functions and run.job.functions.factory
    entry = None if is_made else gymnasium.registry.get(run.job.world)
    registered = getattr(entry, "max_episode_steps", None)
    return float(run.job.evaluation_env.get("max_episode_steps") or registered or inf)
