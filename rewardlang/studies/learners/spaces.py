"""The spaces that Stable-Baselines3 can learn in. It numbers everything discrete from 0."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

# The least that the convolutions of a Dict's image leave anything of.
_LEAST_PIXELS = 36
_FLATTEN = "`gymnasium.wrappers.FlattenObservation`"


def require_learnable(env: gymnasium.Env[Any, Any], name: str) -> None:
    whole = env.observation_space
    parts = whole.spaces if isinstance(whole, spaces.Dict) else {None: whole}
    for key, part in parts.items():
        what, fix = "observation" if key is None else f"observation `{key}`", _FLATTEN
        if is_image_space(part) and key is not None and sorted(part.shape or ())[1] < _LEAST_PIXELS:
            fault = f"is an image of under {_LEAST_PIXELS} pixels a side"
        elif not _is_plain(part):
            fault = f"is in {part}"
            if not part.is_np_flattenable or isinstance(part, spaces.Text):
                fix = "`gymnasium.wrappers.FilterObservation` or `TransformObservation`"
        else:
            continue
        raise ValueError(
            f"Stable-Baselines3 cannot learn in `{name}`, whose {what} {fault}; "
            f"make or register the environment wrapped in {fix}"
        )
    actions = env.action_space
    is_grid = isinstance(actions, spaces.MultiBinary) and not isinstance(actions.n, int)
    if is_grid or not (_is_plain(actions) or isinstance(actions, spaces.Box)):
        raise ValueError(
            f"Stable-Baselines3 cannot learn in `{name}`, whose actions are in {actions}; register "
            "the environment wrapped in `gymnasium.wrappers.TransformAction`, with a flat space"
        )


def _is_plain(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.MultiDiscrete):
        return len(space.shape) == 1
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return bool(space.shape)
    return isinstance(space, spaces.Discrete)


def counted_from_zero(envs: VecEnv) -> VecEnv:
    own = envs.observation_space, envs.action_space
    return envs if tuple(map(_from_zero, own)) == own else _FromZero(envs)


class _FromZero(VecEnvWrapper):
    """Above the spec, which so reads the environment's own observations and actions."""

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv, _from_zero(venv.observation_space), _from_zero(venv.action_space))

    def reset(self) -> VecEnvObs:
        observations: VecEnvObs = _index(self.venv.observation_space, self.venv.reset())
        return observations

    def step_async(self, actions: Any) -> None:
        self.venv.step_async(actions + getattr(self.venv.action_space, "start", 0))

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        space = self.venv.observation_space
        for row in np.flatnonzero(dones):
            infos[row]["terminal_observation"] = _index(space, infos[row]["terminal_observation"])
        return _index(space, observations), rewards, dones, infos


def _from_zero(space: spaces.Space[Any]) -> spaces.Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _from_zero(part)) for key, part in space.items()])
    if not np.any(getattr(space, "start", 0)):
        return space
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec)
    return spaces.Discrete(spaces.flatdim(space))


def _index(space: spaces.Space[Any], value: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _index(part, value[key]) for key, part in space.items()}
    return np.asarray(value) - getattr(space, "start", 0)
