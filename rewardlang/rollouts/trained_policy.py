"""A Stable-Baselines3 model, shown a world as it was shown it in training."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from copy import deepcopy
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from stable_baselines3.common.vec_env.stacked_observations import StackedObservations

from rewardlang.rollouts.normalization import Statistics, statistics_for
from rewardlang.rollouts.raw_observations import Sample
from rewardlang.rollouts.saved_policy import REGISTER, check_spaces, mismatch, outline
from rewardlang.rollouts.simulators import layers

# Wrappers of no telling class that change what an action does.
_RETIMING = re.compile("Skip|Sticky|Repeat|Atari|Delay")
_HARMLESS = re.compile("Reward|Monitor|Log|Record|Statistics")
_SAMPLED_EPISODES, _SAMPLED_STEPS, _SAMPLED_NUMBERS = 30, 600, 2**22


class Trained:
    """`env` is one environment or a batch, and `make` makes another single one."""

    def __init__(
        self,
        model: Any,
        path: Path | None,
        statistics: Statistics,
        env: Any,
        make: Callable[[], Any],
    ) -> None:
        self._model, prefix = model, "single_" * hasattr(env, "num_envs")
        self._observations = getattr(env, f"{prefix}observation_space")
        self._actions = getattr(env, f"{prefix}action_space")
        self._stack = _frame_stack(model, path, self._observations)
        stacked = self._stack(1).stacked_observation_space if self._stack else self._observations
        check_spaces(model, stacked, self._actions)
        _require_wrappers(model, path, env)
        self._statistics, self._normalizes_first = None, True
        if hasattr(model, "get_vec_normalize_env"):
            found = statistics_for(model, path, statistics, partial(self._sample, make))
            self._statistics = found if found is not None and found.norm_obs else None
        if self._statistics is None:
            if statistics is None:
                _require_scale("observations", model.observation_space, stacked)
        elif outline(own := self._statistics.observation_space) != outline(self._observations):
            self._normalizes_first = False
            if outline(own) != outline(stacked):
                raise ValueError(f"the `VecNormalize` statistics are for {own}, not {stacked}")
        _require_scale("actions", model.action_space, self._actions)

    def start(self, predict: Callable[[Any], Any], size: int | None) -> Callable[[Any], Any]:
        """What acts in one episode, or in a batch of them."""
        show = self._showing(size)
        return lambda observation: self._taken(predict(show(observation)))

    def _taken(self, action: Any) -> Any:
        """A model's discrete action is an index from 0."""
        return action + self._actions.start if hasattr(self._actions, "start") else action

    def _showing(self, size: int | None) -> Callable[[Any], Any]:
        """From each of an episode's observations in turn to what the model takes."""
        stages: list[Callable[[Any], Any]] = [self._normalized] * (self._statistics is not None)
        if self._stack:
            stack = _stacking(self._stack(size or 1), is_batch=bool(size))
            stages.insert(len(stages) if self._normalizes_first else 0, stack)

        def show(observation: Any) -> Any:
            for stage in stages:
                observation = stage(observation)
            return _each(
                _renumbered, observation, self._observations, self._model.observation_space
            )

        return show

    def _normalized(self, observation: Any) -> Any:
        def turned(value: Any, space: Any) -> Any:
            # Under `VecTransposeImage`, the statistics have an image's channels first.
            shape = np.shape(value)[-3:]
            is_turned = len(space.shape) == 3 and shape != space.shape
            return np.moveaxis(value, -1, -3) if is_turned else np.asarray(value)

        assert self._statistics is not None
        space = self._statistics.observation_space
        return self._statistics.normalize_obs(_each(turned, observation, space))

    def _sample(self, make: Callable[[], Any]) -> Sample:
        """Random play, and then the model's own on raw observations, with some exploring."""
        sample, actions = Sample([], [], []), deepcopy(self._actions)
        steps = min(_SAMPLED_STEPS, 1 + _SAMPLED_NUMBERS // spaces.flatdim(self._observations))
        actions.seed(0)
        with closing(make()) as env:

            def begin() -> Callable[[Any], Any]:
                show = self._showing(None)
                sample.resets.append(deepcopy(show(env.reset(seed=len(sample.resets))[0])))
                return show

            for _ in range(_SAMPLED_EPISODES):
                show = begin()
            last = sample.resets[-1]
            for step in range(steps):
                action = actions.sample()
                if step > steps / 2 and step % 4:
                    action = self._taken(self._model.predict(last, deterministic=True)[0][()])
                seen, _, *endings, _ = env.step(action)
                sample.before.append(last)
                sample.after.append(last := deepcopy(show(seen)))
                if any(endings):
                    show, last = begin(), sample.resets[-1]
        return sample


def _each(function: Callable[..., Any], value: Any, *others: Any) -> Any:
    """Over the parts of a Dict observation or space, or on the whole of any other."""
    if isinstance(value, dict | spaces.Dict):
        return {key: function(value[key], *(other[key] for other in others)) for key in value}
    return function(value, *others)


def _renumbered(value: Any, given: Any, own: Any) -> Any:
    """A study's model counts a discrete observation from 0."""
    return value - given.start + own.start if hasattr(given, "start") else value


def _boxes(own: Any, given: Any) -> Iterator[tuple[spaces.Box, spaces.Box]]:
    if isinstance(own, spaces.Dict) and isinstance(given, spaces.Dict):
        for key in own.keys() & given.keys():
            yield from _boxes(own[key], given[key])
    elif isinstance(own, spaces.Box) and isinstance(given, spaces.Box):
        yield own, given


def _require_scale(kind: str, own: Any, given: Any) -> None:
    """Refuses the bounds that a rescaling wrapper leaves. Others may follow a world's settings."""

    def bounds(box: spaces.Box) -> set[tuple[float, float]]:
        return set(zip(box.low.ravel().tolist(), box.high.ravel().tolist(), strict=True))

    for trained, played in _boxes(own, given):
        is_rescaled = bounds(trained) in ({(-np.inf, np.inf)}, {(-1, 1)}, {(0, 1)})
        is_rescaled |= len(bounds(trained)) == 1 and (kind == "actions" or len(bounds(played)) > 1)
        if is_rescaled and bounds(trained) != bounds(played):
            raise mismatch(kind, own, given)


def _vec_layers(model: Any) -> Iterator[Any]:
    envs = getattr(model, "env", None)
    while envs is not None:
        yield envs
        envs = vars(envs).get("venv")


def _zoo_setting(path: Path | None, key: str) -> str:
    """As text, from the `config.yml` of rl-zoo, which only an unsafe loader would read as YAML."""
    files = [f.with_name("config.yml") for f in path.parent.glob("*/args.yml")] if path else []
    text = files[0].read_text(errors="replace") if len(files) == 1 and files[0].exists() else ""
    found = re.search(rf"^[- ] - - {key}\n((?:    .*\n?)+)", text, re.MULTILINE)
    return found[1] if found else ""


def _frame_stack(model: Any, path: Path | None, space: Any) -> Callable[[int], Any] | None:
    """What stacks frames for a number of environments, if the model is known to need it."""
    for layer in _vec_layers(model):
        if isinstance(layer, VecFrameStack):
            own = layer.stacked_obs
            parts = getattr(own, "sub_stacked_observations", own)
            order = _each(lambda part: "first" if part.channels_first else "last", parts)
            shapes = partial(_each, lambda box: box.shape)
            if shapes(own.observation_space) == shapes(space):
                count = own.n_stack
                return lambda size: StackedObservations(size, count, space, order)
    pairs = [*_boxes(model.observation_space, space)]
    count = prod(pairs[0][0].shape) // max(1, prod(pairs[0][1].shape)) if pairs else 0
    if count < 2 or len(pairs) != (len(space) if isinstance(space, spaces.Dict) else 1):
        return None
    stacked = StackedObservations(1, count, space).stacked_observation_space
    # A model of a larger world may have the size of a stack, but not each bound repeated.
    is_telling = stacked == model.observation_space and any(
        len(set(box.low.flat)) + len(set(box.high.flat)) > 2 for _, box in pairs
    )
    if is_telling or _zoo_setting(path, "frame_stack").split() == ["-", str(count)]:
        return lambda size: StackedObservations(size, count, space)
    return None


def _stacking(stack: Any, is_batch: bool) -> Callable[[Any], Any]:
    def stacked(observation: Any) -> Any:
        rows = _each(lambda part: np.asarray(part if is_batch else [part]), observation)
        # A new stack is all zeros, as it is after a reset.
        whole, _ = stack.update(rows, [], [])
        return whole if is_batch else _each(lambda part: part[0], whole)

    return stacked


def _require_wrappers(model: Any, path: Path | None, env: Any) -> None:
    """Those that are known to have changed what the model saw or did must be in the world too."""
    listed = _zoo_setting(path, "env_wrapper") + _zoo_setting(path, "vec_env_wrapper")
    needed = [n for n in re.findall(r"\w\.([A-Z]\w+)", listed) if not _HARMLESS.search(n)]
    changing = gymnasium.ObservationWrapper, gymnasium.ActionWrapper
    for envs in _vec_layers(model):
        if "venv" in vars(envs) and not _is_known(envs):
            needed.append(type(envs).__name__)
        for layer in layers(vars(envs)["envs"][0]) if "envs" in vars(envs) else ():
            if isinstance(layer, changing) or _RETIMING.search(type(layer).__name__):
                needed.append(type(layer).__name__)
    present = {type(layer).__name__ for layer in layers(env)}
    if absent := [name for name in needed if name not in present]:
        raise ValueError(f"the model was trained under `{absent[0]}`; {REGISTER}")


def _is_known(envs: Any) -> bool:
    """Whether this wrapper of a `VecEnv` is followed here, or leaves what a model sees alone."""
    is_followed = isinstance(envs, VecNormalize | VecFrameStack)
    is_listed = type(envs).__module__.startswith(("stable_baselines3.", "rewardlang."))
    return is_followed or is_listed or bool(_HARMLESS.search(type(envs).__name__))
