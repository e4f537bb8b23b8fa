"""Stable-Baselines3 algorithms and their environments, from a study's plain settings."""

import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rewardlang.extras import requiring
from rewardlang.rollouts.simulators import Simulator
from rewardlang.spec import Spec
from rewardlang.studies.results import Training
from rewardlang.syntax.diagnostics import nearest_or_all

with requiring("train"):
    import stable_baselines3
    import torch
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.utils import LinearSchedule
    from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecMonitor

    from rewardlang.sb3 import NativeVecEnv, VecRewardWrapper
    from rewardlang.studies.learners.normalizing import normalized
    from rewardlang.studies.learners.spaces import counted_from_zero, require_learnable

_ACTIVATIONS = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}
_POLICY_KEYS = ("net_arch", "activation", "log_std_init")
_SCHEDULE_KEYS = ("learning_rate_end", "ent_coef_end", "ent_coef_fraction")
_MANAGED = {"policy", "env", "seed", "gamma", "tensorboard_log", "verbose", "_init_setup_model"}
# On a built-in world, many small environments and a small network learn in seconds.
_QUICK_PPO = {
    "n_envs": 128,
    "n_steps": 32,
    "batch_size": 1024,
    "n_epochs": 5,
    "learning_rate": 1e-3,
    "ent_coef": 0.002,
    "net_arch": [64, 64],
    "activation": "relu",
}


def settings_for(algorithm: str, given: Mapping[str, Any], simulator: Simulator) -> dict[str, Any]:
    """With defaults filled in, `n_envs` among them; an error for a key that does not exist."""
    accepted = set(inspect.signature(getattr(stable_baselines3, algorithm)).parameters) - _MANAGED
    schedules = _SCHEDULE_KEYS if algorithm in ("PPO", "A2C") else _SCHEDULE_KEYS[:1]
    known = sorted({*accepted, *_POLICY_KEYS, *schedules, "n_envs", "steps"})
    for key in given.keys() - set(known):
        hint = "γ is the spec's `discount`" if key == "gamma" else nearest_or_all(key, known)
        raise ValueError(f"`[{algorithm}]` has no key `{key}`; {hint}")
    for key in given.keys() & {"n_envs", "steps"}:
        if not isinstance(given[key], int | float) or given[key] < 1 or given[key] % 1:
            raise ValueError(f"`{algorithm}.{key}` must be a whole number, not {given[key]!r}")
    if not isinstance(policy := given.get("policy_kwargs", {}), Mapping):
        raise ValueError(f"`{algorithm}.policy_kwargs` must be a table, not {policy!r}")
    for key in policy.keys() & given.keys() & set(_POLICY_KEYS):
        raise ValueError(f"`[{algorithm}]` has `{key}` both in `policy_kwargs` and beside it")
    if algorithm == "PPO" and is_batched(simulator):
        own = {key.removesuffix("_fn") for key in policy}
        return {**{key: v for key, v in _QUICK_PPO.items() if key not in own}, **given}
    return {"n_envs": 8 if algorithm in ("PPO", "A2C") else 1, **given}


def is_batched(simulator: Simulator) -> bool:
    # A native batch has no environment for each row to call an input's function with.
    return not simulator.inputs and bool(
        simulator.world and gymnasium.spec(simulator.env_id).vector_entry_point
    )


def make_envs(spec: Spec, simulator: Simulator, settings: Mapping[str, Any], size: int) -> VecEnv:
    if is_batched(simulator) and spec.world and not spec.model.world_is_gymnasium:
        return NativeVecEnv(spec, size, **{**settings, "progress": 0.0})

    def make() -> Any:
        env = simulator.make(settings, None, False)
        require_learnable(env, simulator.name)
        return env

    envs, inputs = DummyVecEnv([make] * size), simulator.inputs_of(spec)
    return VecMonitor(VecRewardWrapper(envs, spec, progress=0.0, inputs=inputs))


def has_offset_actions(envs: VecEnv) -> bool:
    return bool(np.any(getattr(envs.action_space, "start", 0)))


def make_model(training: Training, envs: VecEnv) -> BaseAlgorithm:
    options = {k: v for k, v in training.hyperparameters.items() if k not in _SCHEDULE_KEYS}
    policy = {
        **options.pop("policy_kwargs", {}),
        **{k: options.pop(k) for k in _POLICY_KEYS if k in options},
    }
    if "activation" in policy:
        if (name := policy.pop("activation")) not in _ACTIVATIONS:
            raise ValueError(
                f"there is no activation `{name}`; {nearest_or_all(name, _ACTIVATIONS)}"
            )
        policy["activation_fn"] = _ACTIVATIONS[name]
    algorithm = getattr(stable_baselines3, training.algorithm)
    if (end := training.hyperparameters.get("learning_rate_end")) is not None:
        default = inspect.signature(algorithm).parameters["learning_rate"].default
        options["learning_rate"] = LinearSchedule(options.get("learning_rate", default), end, 1.0)
    envs = counted_from_zero(envs)
    envs = normalized(envs, training)
    kind = "MultiInputPolicy" if isinstance(envs.observation_space, spaces.Dict) else "MlpPolicy"
    # Environment i is seeded with seed + i, so neighbouring seeds would share most episodes.
    seed = training.seed * 10_007 % 1_000_000_000
    model: BaseAlgorithm = algorithm(
        kind,
        envs,
        gamma=training.gamma,
        seed=seed,
        policy_kwargs=policy,
        **{"device": "cpu", **options},
    )
    return model
