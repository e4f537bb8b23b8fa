"""Specs compared term by term on the same episodes."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec, SpecLike, load
from rewardlang.wrappers import recording_file
from rewardlang.wrappers.mazes import recorded_mazes, require_same_maze
from rewardlang.wrappers.policies import PolicyLike
from rewardlang.wrappers.recorder import check_omissions
from rewardlang.wrappers.recording import Payments, Recording
from rewardlang.wrappers.replay import replay_each
from rewardlang.wrappers.rollouts import play
from rewardlang.wrappers.venues import env_id_of, find_venue, shared_venue

Specs = SpecLike | Iterable[SpecLike | tuple[str, SpecLike]] | Mapping[str, SpecLike]
# A relative difference this small is rounding, as in `x - prev(x)` at a steady speed.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Statistic:
    """A mean and a standard deviation."""

    mean: float
    spread: float


@dataclass(frozen=True)
class Score:
    """`reward`, `terms` and `metrics` are per step, over the steps of all episodes.

    A term's share is its part of the sum of all terms' absolute values. Returns are undiscounted.
    `constant_terms` are those that paid the same on every step, other than dropped ones.
    """

    reward: Statistic
    terms: Mapping[str, Statistic]
    shares: Mapping[str, float]
    metrics: Mapping[str, Statistic]
    episode_return: Statistic
    episode_length: Statistic
    constant_terms: tuple[str, ...]


def record(
    specs: Specs = (),
    *,
    world: str | None = None,
    policy: PolicyLike = "random",
    episodes: int = 100,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    omit: Collection[str] = (),
) -> Recording:
    """Episodes of a policy, with enough in them to score specs that are written later.

    `specs` give the world and the `env.` sources to keep. `omit` names paths to leave out, such
    as `"obs"`. The rest is as for `score`.
    """
    omit = [omit] if isinstance(omit, str) else omit
    check_omissions(omit)
    chosen, named = find_venue(world) if world else None, by_name(specs)
    venue = shared_venue(named, chosen)
    return play(named, venue, policy, episodes, seed, settings or {}, omit=omit)


def score(
    specs: Specs,
    *,
    world: str | None = None,
    policy: PolicyLike | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    recording: Recording | str | os.PathLike[str] | None = None,
) -> dict[str, Score]:
    """The score of each spec, by name, on the same episodes: a recording's, or new ones.

    `specs` is one spec, several, or names and specs such as `spec.ablations()` or `spec.grid()`.
    New episodes are by default 100 of `"random"` from seed 0, and `settings` go to the world.
    `policy` is a baseline's name, a function, an object with `predict`, or the path of a
    Stable-Baselines3 `.zip`, which is a pickle: load only files that you trust.
    """
    if recording is not None:
        refuse_with_recording(
            world=world, policy=policy, episodes=episodes, seed=seed, settings=settings or None
        )
    chosen, named = find_venue(world) if world else None, by_name(specs)
    if not named:
        raise ValueError("give at least one spec")
    if recording is None:
        venue = shared_venue(named, chosen)
        named, settings = venue.settle(named, settings or {})
        recording = play(
            named,
            venue,
            "random" if policy is None else policy,
            100 if episodes is None else episodes,
            0 if seed is None else seed,
            settings,
        )
    elif not isinstance(recording, Recording):
        recording = recording_file.read(recording)
    for name, spec in named.items():
        require_same_world(name, spec, recording)
    scores, payments = {}, replay_each(list(named.values()), recording)
    for name, spec in named.items():
        try:
            scores[name] = _summary(spec, next(payments), recording)
        except RewardError as failure:
            raise RewardError(f"in {name}: {failure}" if len(named) > 1 else str(failure)) from None
    return scores


def require_same_world(name: str, spec: Spec, recording: Recording) -> None:
    if env_id_of(spec) not in (None, recording.env_id):
        raise ValueError(
            f"{name} is in `{spec.world}`, but the recording is of `{recording.env_id}`"
        )
    require_same_maze(spec, lambda: recorded_mazes(recording.settings), name)


def refuse_with_recording(**options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise ValueError(
            f"{', '.join(given)} cannot be used with a recording, whose episodes are already played"
        )


def by_name(specs: Specs) -> dict[str, Spec]:
    """Specs without a given name take that of their file. A name in use is numbered."""
    if isinstance(specs, Spec | str | os.PathLike):
        specs = [specs]
    named: dict[str, Spec] = {}
    for item in specs.items() if isinstance(specs, Mapping) else specs:
        spec = load(item[1] if isinstance(item, tuple) else item)
        name = first = item[0] if isinstance(item, tuple) else spec._checked.name
        copies = 1
        while name in named:
            copies += 1
            name = f"{first} ({copies})"
        named[name] = spec
    return named


def _summary(spec: Spec, paid: Payments, recording: Recording) -> Score:
    kept = [path for path in spec.terms if path not in spec._checked.model.dropped]
    # A metric may be infinite or NaN, and then so are its statistics.
    with np.errstate(all="ignore"):
        sizes = {path: float(np.abs(values).mean()) for path, values in paid.terms.items()}
        whole = sum(sizes.values()) or 1.0
        return Score(
            reward=_statistic(paid.reward),
            terms={path: _statistic(values) for path, values in paid.terms.items()},
            shares={path: size / whole for path, size in sizes.items()},
            metrics={name: _statistic(values) for name, values in paid.metrics.items()},
            episode_return=_statistic(np.add.reduceat(paid.reward, recording._starts)),
            episode_length=_statistic(recording.lengths),
            constant_terms=tuple(path for path in kept if _is_constant(paid.terms[path])),
        )


def _is_constant(values: Array) -> bool:
    return bool(np.ptp(values) <= _ROUNDING * np.abs(values).max())


def _statistic(values: Array) -> Statistic:
    # Summing would leave rounding errors in the mean and the spread of a constant.
    if (values == values[0]).all():
        return Statistic(float(values[0]) + 0.0, 0.0)
    return Statistic(float(values.mean()), float(values.std()))
