"""Specs compared term by term on the same episodes."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.semantics.worlds import Policy
from rewardlang.spec import Spec, SpecLike, load
from rewardlang.wrappers.recording import Recording, replay
from rewardlang.wrappers.rollouts import record

Specs = SpecLike | Iterable[SpecLike] | Mapping[str, SpecLike]


@dataclass(frozen=True)
class Statistic:
    """A mean and a standard deviation."""

    mean: float
    spread: float


@dataclass(frozen=True)
class Score:
    """`reward`, `terms` and `metrics` are per step, over the steps of all episodes.

    A term's share is its part of the sum of all terms' absolute values. Returns are undiscounted.
    """

    reward: Statistic
    terms: Mapping[str, Statistic]
    shares: Mapping[str, float]
    metrics: Mapping[str, Statistic]
    episode_return: Statistic
    episode_length: Statistic


def score(
    specs: Specs,
    *,
    policy: str | Policy = "random",
    episodes: int = 100,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Score]:
    """The score of each spec, by name, on the same episodes of their world.

    `specs` is one spec, several, or a mapping from names to specs such as `spec.ablations()`.
    `policy` names a baseline of the world, or is a function like one. `settings` go to the world.
    """
    named = by_name(specs)
    recording = record(named, policy, episodes, seed, settings or {})
    scores = {}
    for name, spec in named.items():
        try:
            scores[name] = score_recording(spec, recording)
        except RewardError as failure:
            raise RewardError(f"in {name}: {failure}" if len(named) > 1 else str(failure)) from None
    return scores


def by_name(specs: Specs) -> dict[str, Spec]:
    """Specs without a given name take that of their file, numbered if it is in use."""
    if isinstance(specs, Mapping):
        return {name: load(spec) for name, spec in specs.items()}
    named: dict[str, Spec] = {}
    for spec in map(load, [specs] if isinstance(specs, Spec | str | os.PathLike) else specs):
        name, copies = spec._checked.name, 1
        while name in named:
            copies += 1
            name = f"{spec._checked.name} ({copies})"
        named[name] = spec
    return named


def score_recording(spec: Spec, recording: Recording) -> Score:
    paid = replay(spec, recording)
    # A metric may be infinite or NaN, and then so are its statistics.
    with np.errstate(all="ignore"):
        sizes = {path: float(np.abs(values).mean()) for path, values in paid.terms.items()}
        whole = sum(sizes.values()) or 1.0
        return Score(
            reward=_statistic(paid.reward),
            terms={path: _statistic(values) for path, values in paid.terms.items()},
            shares={path: size / whole for path, size in sizes.items()},
            metrics={name: _statistic(values) for name, values in paid.metrics.items()},
            episode_return=_statistic(np.add.reduceat(paid.reward, recording.starts)),
            episode_length=_statistic(recording.lengths),
        )


def _statistic(values: Array) -> Statistic:
    # Summing would leave rounding errors in the mean and the spread of a constant.
    if (values == values[0]).all():
        return Statistic(float(values[0]) + 0.0, 0.0)
    return Statistic(float(values.mean()), float(values.std()))
