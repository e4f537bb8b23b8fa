"""Looks between the spec and the learner for what would undo the spec's guarantees."""

import math
import re
import warnings
from collections.abc import Iterator
from itertools import takewhile

from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from rewardlang.ir.formulas import assemble
from rewardlang.runtime.errors import RewardError
from rewardlang.sb3.native import NativeVecEnv
from rewardlang.sb3.wrapper import VecRewardWrapper, layers_of
from rewardlang.spec import Spec
from rewardlang.syntax.diagnostics import listing
from rewardlang.wrappers.goals import KEEP_INFOS, relabeller
from rewardlang.wrappers.layers import layer_named, names_of

_SKIPPING = re.compile("Skip|Repeat|AtariPreprocessing")


def check_pipeline(model: BaseAlgorithm) -> None:
    """Warn if the learner's γ or its steps are not the spec's, or a potential is bent."""
    venv = model.get_env()
    if venv is None or (spec := paying_spec(venv)) is None:
        raise ValueError("this model's environment has no spec: wrap it in a reward wrapper")
    if isinstance(buffer := getattr(model, "replay_buffer", None), HerReplayBuffer):
        needed = relabeller(spec).from_infos
        if needed and not buffer.copy_info_dict:
            raise RewardError(f"relabelling reads {listing(needed)} from the infos: {KEEP_INFOS}")
    for name in skips(venv):
        warnings.warn(skip_warning(name), stacklevel=2)
    if buffer is not None and _normalises_beneath(model, venv):
        message = (
            "the replay buffer scales and clips the spec's reward by VecNormalize's statistics"
        )
        fix = "put VecNormalize outside the reward wrapper, or pass norm_reward=False"
        warnings.warn(f"{message} of the environment's own reward; {fix}", stacklevel=2)
    potentials = ", ".join(f"`{path}`" for path in assemble(spec.model).potentials)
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
        layer for layer in layers_of(venv) if isinstance(layer, VecRewardWrapper | NativeVecEnv)
    )
    return next(payers, None)


def paying_spec(venv: VecEnv) -> Spec | None:
    if payer := batch_payer(venv):
        return payer.reward_spec
    return venv.get_attr("reward_spec", 0)[0] if venv.has_attr("reward_spec") else None


def skips(venv: VecEnv) -> list[str]:
    return [name for name in _above(venv) if _SKIPPING.search(name)]


def skip_warning(name: str) -> str:
    return (
        f"{name} is a frame skip outside the reward wrapper, so the spec runs several times for "
        "each step of the learner: the learner's gamma is not the spec's discount, and a potential "
        "can change the best policy; put the frame skip inside the reward wrapper"
    )


def _normalises_beneath(model: BaseAlgorithm, venv: VecEnv) -> bool:
    normaliser, payer = model.get_vec_normalize_env(), batch_payer(venv)
    return bool(normaliser and normaliser.norm_reward and payer and normaliser in layers_of(payer))


def _reshapers(venv: VecEnv) -> Iterator[tuple[str, str]]:
    payer = batch_payer(venv)
    for layer in takewhile(lambda layer: layer is not payer, layers_of(venv)):
        if isinstance(layer, VecNormalize) and layer.norm_reward:
            yield "VecNormalize", "pass norm_reward=False"
    for name in _above(venv):
        if name == "AtariWrapper" or layer_named(name).changes & {"reward", "scale"}:
            yield name, "remove it, or clip in the spec's `reward =`, which leaves potentials out"


def _above(venv: VecEnv) -> list[str]:
    """The wrappers of a single environment that lie between its spec and the learner."""
    texts = () if batch_payer(venv) else venv.env_method("__str__")
    # A world pays its spec itself, beneath them all.
    chains = (takewhile(lambda name: name != "RewardWrapper", names_of(text)) for text in texts)
    return list(dict.fromkeys(name for chain in chains for name in chain))
