"""A policy that Stable-Baselines3 saved. Loading one unpickles it, and so can run any code."""

import json
import warnings
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rewardlang.extras import requiring

REGISTER = (
    "make or register the environment with the wrappers that it was trained under, and play in "
    "that one with --world module:NAME, or give a function of the observation as the policy"
)
# The file does not name its algorithm, but holds that algorithm's settings. PPO has A2C's too.
_MARKS = {
    "clip_range": "PPO",
    "gae_lambda": "A2C",
    "target_entropy": "SAC",
    "exploration_fraction": "DQN",
    "policy_delay": "TD3",
}
# Those of sb3-contrib have the same settings, and go by the module of their policy.
_CONTRIB = {
    "sb3_contrib.common.recurrent.policies": "RecurrentPPO",
    "sb3_contrib.common.maskable.policies": "MaskablePPO",
    "sb3_contrib.ars.policies": "ARS",
    "sb3_contrib.crossq.policies": "CrossQ",
    "sb3_contrib.qrdqn.policies": "QRDQN",
    "sb3_contrib.tqc.policies": "TQC",
}
# Acting needs no replay buffer, and a saved seed would reseed the whole process.
_NOT_FOR_ACTING: dict[str, Any] = {
    "buffer_size": 1,
    "replay_buffer_class": None,
    "replay_buffer_kwargs": {},
    "seed": None,
    "verbose": 0,
}


def load_policy(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            saved = json.loads(archive.read("data"))
        contrib = _CONTRIB.get(saved["policy_class"].get("__module__"))
        algorithm = contrib or next(name for mark, name in _MARKS.items() if mark in saved)
    except (zipfile.BadZipFile, AttributeError, KeyError, TypeError, ValueError, StopIteration):
        raise ValueError(
            f"{path} is not a PPO, A2C, SAC or DQN model, nor another that Stable-Baselines3 saves"
        ) from None
    with requiring("train"):
        import stable_baselines3
    try:
        with warnings.catch_warnings(action="ignore"):
            load = getattr(
                import_module("sb3_contrib") if contrib else stable_baselines3, algorithm
            ).load
            model = load(path, device="cpu", custom_objects=_NOT_FOR_ACTING)
    except Exception as failure:  # Unpickling can raise anything.
        raise ValueError(f"{path} cannot be loaded as {algorithm}: {failure}") from failure
    model.seed = saved.get("seed")
    return model


def check_spaces(model: Any, observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
    for kind, own, given in (
        ("observations", model.observation_space, observations),
        ("actions", model.action_space, actions),
    ):
        if outline(own) != outline(given):
            raise mismatch(kind, own, given)


def outline(space: spaces.Space[Any]) -> object:
    if isinstance(space, spaces.Dict):
        return {key: outline(part) for key, part in space.items()}
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return "choices", np.asarray(getattr(space, "n", getattr(space, "nvec", 0))).tolist()
    if isinstance(space, spaces.Box):
        # Stable-Baselines3 moves an image's channels to the front.
        return sorted(space.shape) if len(space.shape) == 3 else list(space.shape)
    return space


def mismatch(kind: str, own: Any, given: Any) -> ValueError:
    return ValueError(
        f"the policy is for {kind} in {own}, but this world's are in {given}; if it is from this "
        f"world, {REGISTER}"
    )
