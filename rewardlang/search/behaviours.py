"""The ways of acting that are searched, and a line-up of them to play. None can see the future."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, count
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium.vector import VectorEnv

from rewardlang.loading.worlds import Policy
from rewardlang.rollouts.playing import Lineup
from rewardlang.rollouts.policies import Actor
from rewardlang.runtime.batch import Array
from rewardlang.search.spaces import Controls, Features

# From the step's number, the observation, its features and a world's inputs, to the action.
Act = Callable[[int, Any, Array, Mapping[str, Any]], Any]


class Behaviour(Protocol):
    @property
    def name(self) -> str: ...

    def start(self, controls: Controls, seed: int, rows: slice | None) -> Act:
        """For one episode, or for these rows of a batch."""


@dataclass(frozen=True, eq=False)
class Script:
    """Actions by the clock. After the last, they repeat from `loop`."""

    vectors: Array
    loop: int = 0
    name = "a fixed sequence of actions"

    def positions(self, steps: Any) -> Any:
        beyond = self.loop + (steps - self.loop) % (len(self.vectors) - self.loop)
        return np.where(steps < self.loop, steps, beyond)

    def start(self, controls: Controls, seed: int, rows: slice | None) -> Act:
        actions, loop = controls.action(self.vectors), self.loop
        period = len(actions) - loop
        return lambda step, *_: actions[
            step if step < loop else loop + (step - loop) % period
        ].copy()


class Gate(NamedTuple):
    """It holds where `sign` × the feature is above `threshold`."""

    feature: int
    sign: float
    threshold: float


@dataclass(frozen=True, eq=False)
class Feedback:
    """Linear in the features, by the law of the first gate that holds, or else by the last law.

    `gains` are (law, feature, control), and `offsets` (law, control).
    """

    gains: Array
    offsets: Array
    gates: tuple[Gate, ...] = ()
    name = "a feedback policy"

    def start(self, controls: Controls, seed: int, rows: slice | None) -> Act:
        laws = list(zip(self.gains, self.offsets, strict=True))
        gated = list(zip(self.gates, laws, strict=False))

        def alone(step: int, observation: Any, x: Array, inputs: Any) -> Any:
            for (feature, sign, threshold), (gain, offset) in gated:
                if sign * x[feature] > threshold:
                    return controls.action(x @ gain + offset)
            return controls.action(x @ laws[-1][0] + laws[-1][1])

        def in_batch(step: int, observation: Any, features: Array, inputs: Any) -> Any:
            x = features[rows]
            vectors = x @ laws[-1][0] + laws[-1][1]
            for (feature, sign, threshold), (gain, offset) in reversed(gated):
                vectors = np.where(sign * x[:, [feature]] > threshold, x @ gain + offset, vectors)
            return controls.action(vectors)

        return in_batch if rows else alone


@dataclass(frozen=True, eq=False)
class Baseline:
    """One of a world's own policies."""

    label: str
    policy: Policy

    @property
    def name(self) -> str:
        return f"the baseline `{self.label}`"

    def start(self, controls: Controls, seed: int, rows: slice | None) -> Act:
        [rng] = np.random.default_rng(seed).spawn(1)

        def act(step: int, observation: Any, x: Array, inputs: Mapping[str, Any]) -> Any:
            if rows is None:
                return self.policy(inputs, rng)[0]
            return self.policy({k: v[rows] if np.ndim(v) else v for k, v in inputs.items()}, rng)

        return act


class Job(NamedTuple):
    """A behaviour, to be played once on each seed."""

    behaviour: Behaviour
    seeds: Sequence[int]


class Behaviours(Lineup):
    """It keeps the features that each episode has `seen`, those of a batch every few steps."""

    name = "a search"

    def __init__(self, jobs: Sequence[Job], batch_stride: int) -> None:
        self._jobs, self._stride = jobs, batch_stride
        self._seen: list[list[Array]] = []

    def seen(self, lengths: Array) -> list[Array]:
        """(moment, feature) for each episode."""
        if self._seen[0][0].ndim == 1:
            return [np.array(rows) for rows in self._seen]
        batch = np.array(self._seen[0])
        return [batch[: -(-length // self._stride), row] for row, length in enumerate(lengths)]

    def actors(self, env: Any) -> Callable[[], Actor]:
        prefix = "single_" * isinstance(env, VectorEnv)
        features = Features(getattr(env, f"{prefix}observation_space"))
        controls = Controls(getattr(env, f"{prefix}action_space"))
        if prefix:
            return lambda: self._for_batch(features, controls)
        episodes = ((behaviour, seed) for behaviour, seeds in self._jobs for seed in seeds)

        def start() -> Actor:
            behaviour, seed = next(episodes)
            act, steps, seen = behaviour.start(controls, seed, None), count(), list[Array]()
            self._seen.append(seen)

            def actor(observation: Any, inputs: Mapping[str, Any]) -> Any:
                seen.append(x := features.of_one(observation))
                return act(next(steps), observation, x, inputs)

            return actor

        return start

    def _for_batch(self, features: Features, controls: Controls) -> Actor:
        ends = list(accumulate(len(job.seeds) for job in self._jobs))
        playing = [
            (rows := slice(end - len(seeds), end), behaviour.start(controls, seeds[0], rows))
            for (behaviour, seeds), end in zip(self._jobs, ends, strict=True)
        ]
        actions = controls.action(np.tile(controls.rest, (ends[-1], 1)))
        is_over, steps, seen = np.zeros(ends[-1], np.bool_), count(), list[Array]()
        self._seen = [seen]

        def actor(observations: Any, inputs: Mapping[str, Any]) -> Any:
            step, x = next(steps), features.of_batch(observations, len(actions))
            if not step % self._stride:
                seen.append(x.astype(np.float32))
            if (ended := inputs["terminated"] | inputs["truncated"]).any():
                is_over[ended] = True
                playing[:] = [(rows, act) for rows, act in playing if not is_over[rows].all()]
            for rows, act in playing:
                actions[rows] = act(step, observations, x, inputs)
            return actions.copy()

        return actor
