"""Training starts with a warning if the learner or another wrapper would undo the shaping."""

import warnings
from functools import partial

import pytest
from gymnasium.wrappers import ClipReward, NormalizeReward, TransformReward
from stable_baselines3 import A2C
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize
from wrappers.drivers import vectorised
from wrappers.scripted import Scripted, walk

from rewardlang import RewardWrapper
from rewardlang.sb3 import NativeVecEnv, RewardCallback, VecRewardWrapper, check_pipeline

PLAIN = "discount 0.9\ninput x: number from obs[0]\nterm t = x\n"
SHAPED = PLAIN + "potential p = x"
bare = partial(Scripted, [walk(0, 1, 2)])


def single(spec=SHAPED):
    return RewardWrapper(bare(), spec)


def batched(spec=SHAPED, make=bare):
    return VecRewardWrapper(DummyVecEnv([make]), spec)


def model_for(env, gamma=0.9, policy="MlpPolicy"):
    return A2C(policy, env, gamma=gamma, policy_kwargs={"net_arch": []})


def warnings_of(model):
    with warnings.catch_warnings(record=True, action="always") as caught:
        check_pipeline(model)
    model.env.close()
    return [
        str(warning.message) for warning in caught if warning.category is not DeprecationWarning
    ]


@pytest.mark.parametrize("make", [single, batched, lambda: VecMonitor(batched(PLAIN))])
def test_another_gamma_is_reported_with_both_values(make):
    (message,) = warnings_of(model_for(make(), gamma=0.75))
    assert "0.75" in message
    assert "0.9" in message


def test_a_native_world_is_checked_too():
    model = model_for(NativeVecEnv("epidemic/constant", 2), policy="MultiInputPolicy")
    assert ["0.96" in message for message in warnings_of(model)] == [True]


def clipped(env):
    return ClipReward(env, -1, 1)


HARMFUL = {
    "VecNormalize": lambda: VecNormalize(batched(), gamma=0.9),
    "VecNormalize over singles": lambda: VecNormalize(DummyVecEnv([single] * 2), gamma=0.9),
    "NormalizeReward": lambda: NormalizeReward(single(), gamma=0.9),
    "ClipReward": lambda: clipped(single()),
    "ClipReward in workers": lambda: vectorised("sb3 subproc", [lambda: clipped(single())] * 2),
    "TransformReward": lambda: TransformReward(single(), abs),
}


@pytest.mark.parametrize("name", HARMFUL)
def test_a_wrapper_that_bends_a_potential_is_named_once(name):
    (message,) = warnings_of(model_for(HARMFUL[name]()))
    assert name.split()[0] in message
    assert "potential" in message


HARMLESS = {
    "single": single,
    "batched": batched,
    "no discount": lambda: single("term t = 1\n"),
    "no potential": lambda: VecNormalize(batched(PLAIN), gamma=0.9),
    "observations only": lambda: VecNormalize(batched(), norm_reward=False),
    "clipped underneath": lambda: RewardWrapper(clipped(bare()), SHAPED),
    "clipped under a batch": lambda: batched(make=lambda: clipped(bare())),
    "normalised underneath": lambda: VecRewardWrapper(VecNormalize(DummyVecEnv([bare])), SHAPED),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_sound_pipeline_is_left_in_peace(name):
    assert warnings_of(model_for(HARMLESS[name]())) == []


def test_the_callback_checks_when_training_starts():
    with pytest.warns(UserWarning, match="discount"):
        model_for(batched(), gamma=0.5).learn(5, RewardCallback())
