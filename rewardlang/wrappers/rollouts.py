"""Plays a policy and records it: in a registered world as one batch, elsewhere one by one."""

from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import listing
from rewardlang.wrappers.policies import Actor, PolicyLike, actor, name_of
from rewardlang.wrappers.reading import WORLD, check_early
from rewardlang.wrappers.recorder import Recorder
from rewardlang.wrappers.recording import Recording
from rewardlang.wrappers.venues import Venue

# An episode with no time limit is taken never to end once it is this long.
MOST_STEPS = 100_000


def play(
    specs: Mapping[str, Spec],
    venue: Venue,
    policy: PolicyLike,
    episodes: int,
    seed: int,
    settings: Mapping[str, Any],
    *,
    omit: Collection[str] | None = None,
    steps: int | None = None,
    pictures: list[Array] | None = None,
) -> Recording:
    """Episodes that every spec can be replayed over, cut after `steps`; the i-th has seed + i.

    `omit` is as for `Recorder`. `pictures` is given one at the reset and one after each step.
    """
    _require_whole("episodes", episodes, least=1)
    _require_whole("seed", seed, least=0)
    if steps is not None:
        _require_whole("steps", steps, least=1)
    specs, settings = venue.settle(specs, settings)
    episodes, seed, recorder = int(episodes), int(seed), Recorder(specs.values(), omit)
    # A native batch has no environment for each row that an `env.` path could start from.
    is_batch = venue.world is not None and not recorder.reads_env
    with closing(venue.make(settings, episodes if is_batch else None, pictures is not None)) as env:
        prefix = "single_" * is_batch
        check_early(
            recorder.needed,
            is_batch or hasattr(env.unwrapped, "reward_inputs"),
            obs=getattr(env, f"{prefix}observation_space"),
            action=getattr(env, f"{prefix}action_space"),
        )
        game = _Game(specs, venue, env, actor(policy, venue, env, seed), recorder, steps, pictures)
        if is_batch:
            lengths = game.play_batch(episodes, seed)
        else:
            lengths = np.array([game.play_one(index, seed + index) for index in range(episodes)])
    run = venue.env_id, name_of(policy), seed, dict(settings)
    return Recording(*run, lengths, *recorder.finish(lengths))


@dataclass
class _Game:
    specs: Mapping[str, Spec]
    venue: Venue
    env: Any
    act: Actor
    recorder: Recorder
    steps: int | None
    pictures: list[Array] | None

    def play_one(self, episode: int, seed: int) -> int:
        base, outcome, step = self.env.unwrapped, dict[str, Any](), 0
        observation, info = self.env.reset(seed=seed)
        while True:
            inputs = base.reward_inputs() if hasattr(base, "reward_inputs") else {}
            roots = {"obs": observation, "info": info, "env": base, **outcome}
            self.recorder.add(episode, step, {**roots, WORLD: inputs} if inputs else roots)
            self._draw(self.env.render)
            if outcome.get("terminated") or outcome.get("truncated") or self._is_cut(step):
                return step
            action, step = self.act(observation, inputs), step + 1
            # Before the step, since an environment may change the action in place.
            self.recorder.add(episode, step, {"action": action})
            observation, paid, terminated, truncated, info = self.env.step(action)
            outcome = _outcome(float(paid), terminated, truncated)

    def play_batch(self, size: int, seed: int) -> Array:
        observations, info = self.env.reset(seed=seed)
        running, lengths, outcome = np.arange(size), np.zeros(size, np.int64), dict[str, Any]()
        terminated = truncated = np.zeros(size, np.bool_)
        for step in count():
            inputs = {**_inputs(self.env), "terminated": terminated, "truncated": truncated}
            if not step:
                self._require_inputs(inputs)
            roots = {"obs": observations, "info": info, WORLD: inputs, **outcome}
            self.recorder.add_batch(running, step, roots)
            self._draw(lambda: self.env.render()[0])
            # A row that has ended goes on to other episodes, which are ignored.
            lengths[running], running = step, running[~(terminated | truncated)[running]]
            if not len(running) or self._is_cut(step):
                break
            actions = self.act(observations, inputs)
            # A copy, recorded once the world has accepted the shape.
            taken = deepcopy(np.array(actions) if isinstance(actions, list) else actions)
            observations, paid, terminated, truncated, info = self.env.step(actions)
            outcome = {"action": taken, **_outcome(paid, terminated, truncated)}
        return lengths

    def _is_cut(self, step: int) -> bool:
        if step == MOST_STEPS and not (self.venue.world or self.env.spec.max_episode_steps):
            raise ValueError(
                f"`{self.venue.name}` has no time limit, and an episode has not ended after "
                f"{step:,} steps; give it one with --env max_episode_steps=N"
            )
        return step == self.steps

    def _draw(self, render: Callable[[], Any]) -> None:
        if self.pictures is None:
            return
        try:
            picture = np.array(render())
        except Exception as failure:  # Such as a missing graphics library.
            raise ValueError(f"`{self.venue.name}` cannot be drawn: {failure}") from failure
        if picture.ndim != 3 or picture.dtype != np.uint8:
            raise ValueError(f"`{self.venue.name}` cannot be drawn: it renders no `rgb_array`")
        self.pictures.append(picture)

    def _require_inputs(self, given: Mapping[str, Any]) -> None:
        for name, spec in self.specs.items():
            read = {d.name for d in self.recorder.needed if not d.source}
            if absent := [k for k in spec.inputs if k in read and k not in given]:
                raise ValueError(
                    f"{name} declares {listing(absent)}, "
                    f"which world `{self.venue.name}` does not give"
                )


def _outcome(paid: Any, terminated: Any, truncated: Any) -> dict[str, Any]:
    return {
        "env_reward": np.asarray(paid, np.float64),
        "terminated": np.asarray(terminated, np.bool_),
        "truncated": np.asarray(truncated, np.bool_),
    }


def _inputs(envs: Any) -> dict[str, Any]:
    inner = envs.unwrapped
    if hasattr(inner, "reward_inputs"):
        return dict(inner.reward_inputs())
    # A world with no native batch is a list of single environments.
    rows = inner.call("reward_inputs")
    return {key: np.concatenate([np.atleast_1d(row[key]) for row in rows]) for key in rows[0]}


def _require_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
