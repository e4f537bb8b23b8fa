"""Specs compared term by term on the same episodes."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rewardlang.ir.formulas import COSTS, METRICS, TERMS
from rewardlang.rollouts import recording_file
from rewardlang.rollouts.auditing.audit import Audit, together
from rewardlang.rollouts.auditing.claims import Claims, hold_each
from rewardlang.rollouts.flags import Flag, Flagger, is_constant
from rewardlang.rollouts.normalization import Statistics
from rewardlang.rollouts.options import PlayOptions
from rewardlang.rollouts.playing import checked_progress
from rewardlang.rollouts.policies import PolicyLike
from rewardlang.rollouts.rankings import Rankings, read_rankings
from rewardlang.rollouts.recorder import check_omissions
from rewardlang.rollouts.recording import Recording
from rewardlang.rollouts.replay import Replayed, reads_progress, replay_each, with_metrics
from rewardlang.rollouts.returns import aggregated, alignment, discounted_terms
from rewardlang.rollouts.shares import effect_metrics, shares_of
from rewardlang.rollouts.simulators import Specs, WorldLike, by_name, env_id_of
from rewardlang.runtime.batch import Array
from rewardlang.runtime.errors import RewardError
from rewardlang.spec import Spec
from rewardlang.wrappers.functions import FunctionsLike
from rewardlang.wrappers.mazes import recorded_mazes, require_same_maze

# Live episodes are paid and forgotten whenever they hold this much.
_PART_BYTES = 2**27


@dataclass(frozen=True)
class Statistic:
    """A mean and a standard deviation."""

    mean: float
    spread: float


@dataclass(frozen=True)
class Extremes:
    least: float
    greatest: float


@dataclass(frozen=True)
class Ending:
    """The episodes that ended in one way. Each statistic is over their sums."""

    episodes: int
    episode_length: Statistic
    episode_return: Statistic
    terms: Mapping[str, Statistic]
    costs: Mapping[str, Statistic]


@dataclass(frozen=True)
class Score:
    """`reward`, `terms` and `metrics` are per step, over the steps of all episodes.

    A term's share is its part of what all terms change in the reward, which in a sum is their
    absolute values. Returns are undiscounted. `constant_terms` are those that paid the same on
    every step, other than dropped ones. `progress` is where that was held, if the spec reads it.

    `objectives` are over episodes. `alignment` is Kendall's τ-b between the spec's returns and what
    `aligned_with` names, the same for every spec: the rankings, or else the first objective.

    `extremes` are each term's, over steps, and `costs` are over episodes' sums. `endings` has
    `"terminated"` and `"truncated"`, if any episode ended so; one that did both is terminated.
    """

    reward: Statistic
    terms: Mapping[str, Statistic]
    shares: Mapping[str, float]
    metrics: Mapping[str, Statistic]
    episode_return: Statistic
    episode_length: Statistic
    constant_terms: tuple[str, ...]
    progress: float | None = None
    objectives: Mapping[str, Statistic] = field(default_factory=dict)
    alignment: float | None = None
    aligned_with: str | None = None
    extremes: Mapping[str, Extremes] = field(default_factory=dict)
    costs: Mapping[str, Statistic] = field(default_factory=dict)
    endings: Mapping[str, Ending] = field(default_factory=dict)
    flags: tuple[Flag, ...] = ()
    audit: Audit = field(default_factory=Audit)


def record(
    specs: Specs = (),
    *,
    world: WorldLike | None = None,
    inputs: FunctionsLike = None,
    policy: PolicyLike = "random",
    episodes: int = 100,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    omit: Collection[str] = (),
    progress: float | None = None,
    vec_normalize: Statistics = None,
) -> Recording:
    """Episodes of a policy, with enough in them to score specs that are written later.

    `specs` give the world and the `env.` sources to keep. `omit` names paths to leave out, such
    as `"obs"`. The rest is as for `score`.
    """
    omit = [omit] if isinstance(omit, str) else omit
    check_omissions(omit)
    options = PlayOptions(world, policy, episodes, seed, settings, progress, vec_normalize, inputs)
    _, named, [recording] = options.play(specs, omit=omit)
    claims = {name: Claims(spec.checked) for name, spec in named.items()}
    audits = hold_each(claims, recording, checked_progress(progress))
    return replace(recording, audit=together(audits.values()))


def score(
    specs: Specs,
    *,
    world: WorldLike | None = None,
    inputs: FunctionsLike = None,
    policy: PolicyLike | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    recording: Recording | str | os.PathLike[str] | None = None,
    progress: float | None = None,
    vec_normalize: Statistics = None,
    rankings: Rankings | None = None,
) -> dict[str, Score]:
    """The score of each spec, by name, on the same episodes: a recording's, or new ones.

    `specs` is one spec, several, or names and specs such as `spec.ablations()` or `spec.grid()`.
    New episodes are by default 100 of `"random"` from seed 0, and `settings` go to the world.
    `world` may be a function that makes the environment, and `inputs` gives declared inputs by
    functions of the unwrapped one; each may be named as `module:name`.
    `policy` is a baseline's name, a function, an object with `predict`, or the path of a
    Stable-Baselines3 `.zip`, which is a pickle: load only files that you trust. A study's model
    takes any `world`, `settings` and `inputs` that are not given from its `run.json`.
    `vec_normalize` is a model's `VecNormalize`, that one's file, or False for none; by default it
    is found. `progress` is held at one value, 0 by default. `rankings` are a CSV file or a mapping
    from episode to rank.
    """
    asked: dict[str, Any] = {"world": world, "policy": policy, "episodes": episodes, "seed": seed}
    asked |= {
        "settings": settings or None,
        "vec_normalize": vec_normalize,
        "inputs": inputs or None,
    }
    given = {name: value for name, value in asked.items() if value is not None}
    if recording is not None:
        refuse_with_recording(given)
    options = PlayOptions(**given, progress=progress)
    options.import_world()
    named = by_name(specs)
    if not named:
        raise ValueError("give at least one spec")
    held = checked_progress(progress)
    parts: Iterable[Recording]
    if recording is None:
        keep = {given for spec in named.values() for given in Claims(spec.checked).inputs}
        _, named, parts = options.play(named, part_bytes=_PART_BYTES, keep=keep)
        count = options.episodes
    else:
        parts = [recording if isinstance(recording, Recording) else recording_file.read(recording)]
        count = len(parts[0].lengths)
    scores, lengths, returns = {}, np.zeros(0, np.int64), {}
    yardstick = None
    earlier: dict[str, list[Replayed]] = {name: [] for name in named}
    claims = {name: Claims(spec.checked) for name, spec in named.items()}
    flaggers = {name: Flagger(spec.checked) for name, spec in named.items()}
    audits, terminated = dict.fromkeys(named, Audit()), np.zeros(0, np.bool_)
    measured = [
        with_metrics(spec, effect_metrics(spec.model) | flaggers[name].metrics)
        for name, spec in named.items()
    ]
    for part in parts:
        # Each agent of an environment has an episode of its own.
        count = max(count, len(part.lengths))
        if rankings is not None and not yardstick:
            ranks = read_rankings(rankings, count)
            yardstick = "the rankings", list(ranks), -np.array(list(ranks.values()))
        for name, spec in named.items():
            require_same_world(name, spec, part)
        first, lengths = len(lengths), np.concatenate([lengths, part.lengths])
        ends = aggregated(part.outcomes["terminated"], part.lengths, "last")
        terminated = np.concatenate([terminated, ends])
        audits = {name: audits[name] + new for name, new in hold_each(claims, part, held).items()}
        payments = replay_each(measured, part, held)
        for name, spec in named.items():
            try:
                earlier[name].append(next(payments))
            except RewardError as failure:
                message = _renumbered(str(failure), first)
                raise RewardError(f"in {name}: {message}" if len(named) > 1 else message) from None
            if len(lengths) == count:
                paid = _joined(earlier.pop(name))
                flags = tuple(flaggers[name].flags(paid, lengths, terminated, part.settings))
                summary = _summary(spec, paid, lengths, terminated, held)
                scores[name] = replace(summary, flags=flags, audit=audits[name])
                returns[name] = discounted_terms(spec, paid[1][TERMS], lengths).sum(axis=1)
                if spec.model.objectives and not yardstick:
                    key, rule = spec.model.objectives[0]
                    values = aggregated(paid[1][METRICS][key], lengths, rule.over)
                    yardstick = key, [*range(count)], values if rule.better == "higher" else -values
        del part, payments  # Before the next is played.
    if not yardstick:
        return scores
    label, episodes_ranked, merit = yardstick
    return {
        name: replace(
            each, alignment=alignment(returns[name][episodes_ranked], merit), aligned_with=label
        )
        for name, each in scores.items()
    }


def _renumbered(message: str, first: int) -> str:
    return re.sub(r"(?<=of episode )\d+", lambda number: str(int(number[0]) + first), message)


def _joined(parts: list[Replayed]) -> Replayed:
    rewards, breakdowns = zip(*parts, strict=True)
    return np.concatenate(rewards), {
        kind: {name: np.concatenate([part[kind][name] for part in breakdowns]) for name in names}
        for kind, names in breakdowns[0].items()
    }


def require_same_world(name: str, spec: Spec, recording: Recording) -> None:
    if recording.env_id and env_id_of(spec) not in (None, recording.env_id):
        raise ValueError(
            f"{name} is in `{spec.world}`, but the recording is of `{recording.env_id}`"
        )
    require_same_maze(spec, lambda: recorded_mazes(recording.settings), name)


def refuse_with_recording(given: Collection[str]) -> None:
    if given:
        raise ValueError(
            f"{', '.join(given)} cannot be used with a recording, whose episodes are already played"
        )


def _summary(
    spec: Spec, paid: Replayed, lengths: Array, terminated: Array, progress: float
) -> Score:
    model, (reward, breakdown) = spec.model, paid
    returns = aggregated(reward, lengths)
    terms, costs = (
        {name: aggregated(values, lengths) for name, values in breakdown.get(kind, {}).items()}
        for kind in (TERMS, COSTS)
    )

    def ending(chosen: Array) -> Ending:
        whole = (_statistic(values[chosen]) for values in (lengths, returns))
        parts = ({k: _statistic(v[chosen]) for k, v in sums.items()} for sums in (terms, costs))
        return Ending(int(chosen.sum()), *whole, *parts)  # type: ignore[arg-type]

    ways = {"terminated": terminated, "truncated": ~terminated}
    kept = [path for path in spec.terms if path not in model.dropped]
    # A metric may be infinite or NaN, and then so are its statistics.
    with np.errstate(all="ignore"):
        return Score(
            reward=_statistic(reward),
            terms={path: _statistic(values) for path, values in breakdown[TERMS].items()},
            shares=shares_of(breakdown),
            metrics={name: _statistic(breakdown[METRICS][name]) for name in model.metrics},
            episode_return=_statistic(returns),
            episode_length=_statistic(lengths),
            constant_terms=tuple(path for path in kept if is_constant(breakdown[TERMS][path])),
            progress=progress if reads_progress(spec) else None,
            objectives={
                name: _statistic(aggregated(breakdown[METRICS][name], lengths, rule.over))
                for name, rule in model.objectives
            },
            extremes={
                path: Extremes(float(values.min()) + 0.0, float(values.max()) + 0.0)
                for path, values in breakdown[TERMS].items()
            },
            costs={name: _statistic(sums) for name, sums in costs.items()},
            endings={way: ending(chosen) for way, chosen in ways.items() if chosen.any()},
        )


def _statistic(values: Array) -> Statistic:
    # Summing would leave rounding errors in the mean and the spread of a constant.
    if (values == values[0]).all():
        return Statistic(float(values[0]) + 0.0, 0.0)
    return Statistic(float(values.mean()), float(values.std()))
