"""A policy that Stable-Baselines3 saved. Loading one unpickles it, and so can run any code."""

import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

from gymnasium import spaces

from rewardlang.extras import requiring

# The file does not name its algorithm, but holds that algorithm's settings. PPO has A2C's too.
_MARKS = {
    "clip_range": "PPO",
    "gae_lambda": "A2C",
    "target_entropy": "SAC",
    "exploration_fraction": "DQN",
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
        algorithm = next(name for mark, name in _MARKS.items() if mark in saved)
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError, StopIteration):
        raise ValueError(
            f"{path} is not a PPO, A2C, SAC or DQN model saved by Stable-Baselines3"
        ) from None
    with requiring("train"):
        import stable_baselines3
    try:
        with warnings.catch_warnings(action="ignore"):
            load = getattr(stable_baselines3, algorithm).load
            return load(path, device="cpu", custom_objects=_NOT_FOR_ACTING)
    except Exception as failure:  # Unpickling can raise anything.
        raise ValueError(f"{path} cannot be loaded as {algorithm}: {failure}") from failure


def check_spaces(model: Any, observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
    for kind, own, given in (
        ("observations", model.observation_space, observations),
        ("actions", model.action_space, actions),
    ):
        if _outline(own) != _outline(given):
            raise ValueError(f"the policy is for {kind} in {own}, but this world's are in {given}")


def _outline(space: spaces.Space[Any]) -> object:
    if isinstance(space, spaces.Dict):
        return {key: _outline(part) for key, part in space.items()}
    # Sorted, because Stable-Baselines3 moves an image's channels to the front.
    return sorted(space.shape) if isinstance(space, spaces.Box) else space
