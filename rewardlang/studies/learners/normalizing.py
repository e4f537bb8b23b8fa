"""The `VecNormalize` that a study asks for."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from rewardlang.studies.results import Training


def normalized(envs: VecEnv, training: Training) -> VecEnv:
    """Images and discrete observations stay as they are, since the policy prepares those itself."""
    options: dict[str, Any] = {"norm_reward": training.normalize_reward, "gamma": training.gamma}
    if not training.normalize_observations:
        return VecNormalize(envs, norm_obs=False, **options) if training.normalize_reward else envs
    whole = envs.observation_space
    parts = dict(whole.spaces) if isinstance(whole, spaces.Dict) else {"": whole}
    boxes = {k: p for k, p in parts.items() if isinstance(p, spaces.Box) and not is_image_space(p)}
    if not boxes:
        raise ValueError(f"`normalize_observations` needs a Box that is not an image, not {whole}")
    is_dict = isinstance(whole, spaces.Dict)
    wrapped = VecNormalize(envs, norm_obs_keys=list(boxes) if is_dict else None, **options)
    # A learner's buffer has its space's dtype, and would round what has been normalised.
    for key, box in boxes.items():
        if not np.issubdtype(box.dtype, np.floating):
            parts[key] = spaces.Box(-np.inf, np.inf, box.shape)
    wrapped.observation_space = spaces.Dict(list(parts.items())) if is_dict else parts[""]
    return wrapped
