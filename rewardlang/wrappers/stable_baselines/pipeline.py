"""Looks between the spec and the learner for what would undo the spec's guarantees."""

import math
import re
import warnings
from collections.abc import Iterator
from typing import Any

from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize

from rewardlang.semantics.formulas import assemble
from rewardlang.spec import Spec
from rewardlang.wrappers.goals import relabeller
from rewardlang.wrappers.stable_baselines.native import NativeVecEnv
from rewardlang.wrappers.stable_baselines.wrapper import VecRewardWrapper

_RESHAPING = ("NormalizeReward", "ClipReward", "ClipRewardEnv", "TransformReward", "AtariWrapper")


def check_pipeline(model: BaseAlgorithm) -> None:
    """Warn if the learner's γ is not the spec's, or a potential is normalised or clipped."""
    venv = model.get_env()
    if venv is None or (spec := paying_spec(venv)) is None:
        raise ValueError("no spec pays this model's environment: wrap it in a reward wrapper")
    if isinstance(getattr(model, "replay_buffer", None), HerReplayBuffer):
        relabeller(spec)
    potentials = ", ".join(f"`{path}`" for path in assemble(spec._checked.model).potentials)
    gamma = getattr(model, "gamma", None)
    if spec.discount is not None and gamma is not None and not math.isclose(gamma, spec.discount):
        effect = f", so the potential {potentials} can change the best policy" if potentials else ""
        message = f"the learner's gamma is {gamma} but the spec's discount is {spec.discount}"
        warnings.warn(f"{message}{effect}; pass gamma={spec.discount}", stacklevel=2)
    for name, fix in _reshapers(venv) if potentials else ():
        message = f"{name} normalises or clips the reward on top of the potential {potentials}"
        warnings.warn(f"{message}, which can then change the best policy; {fix}", stacklevel=2)


def batch_payer(venv: VecEnv) -> VecRewardWrapper | NativeVecEnv | None:
    payers = (
        layer for layer in _layers(venv) if isinstance(layer, VecRewardWrapper | NativeVecEnv)
    )
    return next(payers, None)


def paying_spec(venv: VecEnv) -> Spec | None:
    if payer := batch_payer(venv):
        return payer.reward_spec
    return venv.get_attr("reward_spec", 0)[0] if venv.has_attr("reward_spec") else None


def _layers(venv: Any) -> Iterator[VecEnv]:
    """From the outside in."""
    while isinstance(venv, VecEnvWrapper):
        yield venv
        venv = venv.venv
    yield venv


def _reshapers(venv: VecEnv) -> Iterator[tuple[str, str]]:
    payer = batch_payer(venv)
    for layer in _layers(venv):
        if layer is payer:
            return
        if isinstance(layer, VecNormalize) and layer.norm_reward:
            yield "VecNormalize", "pass norm_reward=False"
    # An environment's text lists its wrappers from the outside in, also from another process.
    for name in re.findall(r"<(\w+)", venv.env_method("__str__", indices=0)[0]):
        if name == "RewardWrapper":
            return
        if name in _RESHAPING:
            yield name, "remove it, or clip in the spec's `reward =`, which spares potentials"
