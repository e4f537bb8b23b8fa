"""Plays a policy and records it: in a registered world as one batch, elsewhere one by one."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from numbers import Real
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from rewardlang.ir.components import Input
from rewardlang.rollouts.factories import is_parallel, time_limit
from rewardlang.rollouts.group_playing import GroupGame
from rewardlang.rollouts.groups import Agents, Rows
from rewardlang.rollouts.normalization import Statistics
from rewardlang.rollouts.placing import placed
from rewardlang.rollouts.policies import Actor, PolicyLike, actors, name_of, remembers_by_itself
from rewardlang.rollouts.recorder import Recorder, outcomes_of
from rewardlang.rollouts.recording import Recording
from rewardlang.rollouts.simulators import Simulator, layers, reason_for
from rewardlang.runtime.batch import Array
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import listing
from rewardlang.wrappers.capture import Witness
from rewardlang.wrappers.layers import OWN, world_within
from rewardlang.wrappers.reading import WORLD, check_early
from rewardlang.wrappers.single import RewardWrapper

# An episode with no time limit is taken never to end once it is this long.
MOST_STEPS = 100_000
# Asked again for a graphics context that it could not make, MuJoCo aborts the process.
_MUJOCO_FAILURES: list[Exception] = []


class Lineup(ABC):
    """A policy of its own for each episode."""

    name: str

    @abstractmethod
    def actors(self, env: Any) -> Callable[[], Actor]:
        """The result is called for each episode in turn, or once for a batch of them."""


def play(
    specs: Mapping[str, Spec],
    simulator: Simulator,
    policy: PolicyLike | Lineup,
    episodes: int,
    seed: int | list[int],
    settings: Mapping[str, Any],
    **options: Any,
) -> Recording:
    """All of `play_in_parts` as one recording."""
    [recording] = play_in_parts(specs, simulator, policy, episodes, seed, settings, **options)
    return recording


def play_in_parts(
    specs: Mapping[str, Spec],
    simulator: Simulator,
    policy: PolicyLike | Lineup,
    episodes: int,
    seed: int | list[int],
    settings: Mapping[str, Any],
    *,
    omit: Collection[str] | None = None,
    keep: Collection[Input] = (),
    steps: int | None = None,
    pictures: list[Array] | None = None,
    picture_every: int = 1,
    progress: float | None = None,
    vec_normalize: Statistics = False,
    part_bytes: float = np.inf,
    together: int = 1,
) -> Iterator[Recording]:
    """Episodes that every spec can be replayed over, cut after `steps`; the i-th has seed + i.

    `seed` may also list one for each. `omit` and `keep` are as for `Recorder`. `pictures` is given
    one at the reset, and then after every so many steps and after the last.
    `progress` is for the world's own reward. A model of unknown origin needs `vec_normalize=None`.
    Where episodes are played one by one, a part ends with the one that takes it past `part_bytes`.
    A model can instead play `together` of them, each in an environment of its own, as one batch.
    """
    _require_whole("episodes", episodes, least=1)
    if not isinstance(seed, list):
        _require_whole("seed", seed, least=0)
    if steps is not None:
        _require_whole("steps", steps, least=1)
    held = checked_progress(progress)
    specs, settings = simulator.settle(specs, settings)
    episodes, recorder = int(episodes), Recorder(specs.values(), omit, keep, simulator.inputs)
    seeds = seed if isinstance(seed, list) else range(int(seed), int(seed) + episodes)
    name = policy.name if isinstance(policy, Lineup) else name_of(policy)

    may_be_group = pictures is None and steps is None and not isinstance(policy, Lineup)

    def make(size: int | None = None, is_drawn: bool = False) -> Any:
        env = (simulator.make_any if may_be_group else simulator.make)(settings, size, is_drawn)
        _set_progress(env, simulator, held, is_given=progress is not None)
        return env

    def part(first: int, lengths: Array) -> Recording:
        run = env_id, name, seeds[first], dict(settings)
        return Recording(*run, lengths, *recorder.finish(lengths))

    # A native batch has no environment for each row that an `env.` path could start from.
    is_batch = simulator.world is not None and not (
        recorder.reads_env or (not isinstance(policy, Lineup) and remembers_by_itself(policy))
    )
    with ExitStack() as stack:
        env = stack.enter_context(
            closing(make(episodes if is_batch else None, pictures is not None))
        )
        env_id, placement = placed(specs, simulator, env)
        if not (is_batch or isinstance(env, gymnasium.Env) or isinstance(policy, Lineup)):
            group = Agents(env) if is_parallel(env) else Rows(env)
            members = GroupGame(group, simulator, policy, vec_normalize, recorder, MOST_STEPS)
            yield part(0, members.play(episodes, seeds[0]))
            return
        prefix = "single_" * is_batch
        own = world_within(env, placement.registered) if placement.hidden else env
        check_early(
            recorder.needed,
            is_batch or hasattr(env.unwrapped, "reward_inputs"),
            obs=getattr(own, f"{prefix}observation_space"),
            action=getattr(own, f"{prefix}action_space"),
        )
        width = 1 if is_batch else min(together, episodes)
        shown = _as_batch(env, width) if width > 1 else env
        if isinstance(policy, Lineup):
            start = policy.actors(shown)
        else:
            start = actors(policy, simulator, shown, seeds[0], vec_normalize, make)
        first = _Game(specs, simulator, env, start, recorder, steps, pictures, picture_every)
        game, *others = (
            replace(
                first,
                env=each,
                witness=Witness(each, placement.registered) if placement.hidden else None,
            )
            for each in [env, *(stack.enter_context(closing(make())) for _ in range(width - 1))]
        )
        if is_batch:
            yield part(0, game.play_batch(seed if isinstance(seed, list) else seeds[0], episodes))
            return
        if others:
            yield part(0, _play_together([game, *others], shown, seeds))
            return
        lengths: list[int] = []
        for index in range(episodes):
            lengths.append(game.play_one(len(lengths), seeds[index]))
            if index + 1 == episodes or recorder.size > part_bytes:
                yield part(index + 1 - len(lengths), np.array(lengths))
                lengths = []


def checked_progress(progress: float | None) -> float:
    """The value at which `progress` is held."""
    if progress is not None and not (isinstance(progress, Real) and 0 <= progress <= 1):
        raise ValueError(f"progress must be from 0 to 1, not {progress!r}")
    return float(progress or 0)


def _set_progress(env: Any, simulator: Simulator, progress: float, is_given: bool) -> None:
    """Only on what pays a spec: another environment may mean something else by the word."""
    for each in getattr(env.unwrapped, "envs", [env]):
        payers: list[Any] = [layer for layer in layers(each) if isinstance(layer, RewardWrapper)]
        if simulator.world and hasattr(each.unwrapped, "progress"):
            payers.append(each.unwrapped)
        for payer in payers:
            if is_given or getattr(payer, "given_progress", 0) is None:
                payer.progress = progress


@dataclass
class _Game:
    specs: Mapping[str, Spec]
    simulator: Simulator
    env: Any
    start_acting: Callable[[], Actor]
    recorder: Recorder
    steps: int | None
    pictures: list[Array] | None
    picture_every: int
    # What the specs' world itself gave and took, where wrappers lie round it.
    witness: Witness | None = None

    def play_one(self, episode: int, seed: int) -> int:
        turns = self.turns(episode, seed)
        seen, act, length = next(turns), self.start_acting(), 0
        while seen:
            seen, length = turns.send(act(*seen)), length + 1
        return length

    def turns(self, episode: int, seed: int) -> Generator[tuple[Any, Any] | None, Any, None]:
        """Yields what a policy is shown, and is sent its action; None once the episode is over."""
        base, rewards, terminated, truncated = self.env.unwrapped, list[float](), False, False
        witness = self.witness
        with witness or nullcontext():
            observation, info = self.env.reset(seed=seed)
        has_inputs = hasattr(base, "reward_inputs")
        for step in count():
            inputs = base.reward_inputs() if has_inputs else {}
            seen = witness.seen[OWN["obs"]] if witness else observation
            roots = {"obs": seen, "info": info, "env": base}
            self.recorder.add(episode, step, {**roots, WORLD: inputs} if inputs else roots)
            if self.simulator.inputs:
                self.recorder.call(base, {None: (episode, step)})
            is_over = bool(terminated or truncated or self._is_cut(step))
            self._draw(self.env.render, step, is_over)
            if is_over:
                break
            action = yield observation, inputs
            if witness:
                with witness:
                    observation, paid, terminated, truncated, info = self.env.step(action)
                self.recorder.add(episode, step + 1, {"action": witness.seen[OWN["action"]]})
            else:
                # Before the step, since an environment may change the action in place.
                self.recorder.add(episode, step + 1, {"action": action})
                observation, paid, terminated, truncated, info = self.env.step(action)
            rewards.append(float(paid))
        is_last = np.arange(1, step + 1) == step
        flags = is_last & bool(terminated), is_last & bool(truncated)
        self.recorder.add_outcomes(episode, outcomes_of(rewards, *flags))
        yield None

    def play_batch(self, seed: int | list[int], size: int) -> Array:
        observations, info = self.env.reset(seed=seed)
        act = self.start_acting()
        running, lengths, outcome = np.arange(size), np.zeros(size, np.int64), dict[str, Any]()
        terminated = truncated = np.zeros(size, np.bool_)
        for step in count():
            inputs = {**_inputs(self.env), "terminated": terminated, "truncated": truncated}
            if not step:
                self._require_inputs(inputs)
            roots = {"obs": observations, "info": info, WORLD: inputs, **outcome}
            self.recorder.add_batch(running, step, roots)
            # A row that has ended goes on to other episodes, which are ignored.
            lengths[running], running = step, running[~(terminated | truncated)[running]]
            is_over = not len(running) or self._is_cut(step)
            self._draw(lambda: self.env.render()[0], step, is_over)
            if is_over:
                break
            actions = act(observations, inputs)
            # A copy, recorded once the world has accepted the shape.
            taken = deepcopy(np.array(actions) if isinstance(actions, list) else actions)
            observations, paid, terminated, truncated, info = self.env.step(actions)
            outcome = {"action": taken, **outcomes_of(paid, terminated, truncated)}
        return lengths

    def _is_cut(self, step: int) -> bool:
        if step == MOST_STEPS and not (self.simulator.world or time_limit(self.env)):
            raise ValueError(
                f"`{self.simulator.name}` has no time limit, and an episode has not ended after "
                f"{step:,} steps; give it one with --env max_episode_steps=N"
            )
        return step == self.steps

    def _draw(self, render: Callable[[], Any], step: int, is_last: bool) -> None:
        if self.pictures is None or (step % self.picture_every and not is_last):
            return
        # With no screen, pygame prints errors as it looks for one, although it needs none.
        if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        try:
            if _MUJOCO_FAILURES and hasattr(self.env.unwrapped, "mujoco_renderer"):
                raise _MUJOCO_FAILURES[0]
            picture = np.array(render())
        except Exception as failure:  # Such as a missing graphics library.
            if type(failure).__module__ == "mujoco":
                _MUJOCO_FAILURES[:] = [type(failure)(*failure.args)]
            raise ValueError(
                f"`{self.simulator.name}` cannot be drawn: {reason_for(failure)}"
            ) from failure
        if picture.ndim != 3 or picture.dtype != np.uint8:
            raise ValueError(f"`{self.simulator.name}` cannot be drawn: it renders no `rgb_array`")
        self.pictures.append(picture)

    def _require_inputs(self, given: Mapping[str, Any]) -> None:
        for name, spec in self.specs.items():
            read = {d.name for d in self.recorder.needed if not d.source}
            if absent := [k for k in spec.inputs if k in read and k not in given]:
                raise ValueError(
                    f"{name} declares {listing(absent)}, "
                    f"which world `{self.simulator.name}` does not give"
                )


def _as_batch(env: Any, size: int) -> Any:
    """Only the spaces, which are all that a model asks of a vector environment."""
    batch: Any = VectorEnv()
    batch.num_envs = size
    batch.single_observation_space = env.observation_space
    batch.single_action_space = env.action_space
    return batch


def _play_together(games: list[_Game], batch: Any, seeds: Sequence[int]) -> Array:
    """In rounds of one episode for each game. One that has ended is shown its last observation."""
    space, size = batch.single_observation_space, len(games)
    actions = batch_space(batch.single_action_space, size)
    lengths = np.zeros(len(seeds), np.int64)
    for first in range(0, len(seeds), size):
        episodes = range(first, min(first + size, len(seeds)))
        running = {row: games[row].turns(e, seeds[e]) for row, e in enumerate(episodes)}
        seen: list[Any] = [next(turns) for turns in running.values()]
        seen += seen[:1] * (size - len(seen))
        act = games[0].start_acting()
        while running:
            empty: Any = create_empty_array(space, size)
            shown = concatenate(space, [each[0] for each in seen], empty)
            chosen = list(iterate(actions, act(shown, {})))
            for row, turns in list(running.items()):
                lengths[first + row] += 1
                if after := turns.send(chosen[row]):
                    seen[row] = after
                else:
                    del running[row]
    return lengths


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
