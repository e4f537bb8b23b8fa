"""A reward that reads `progress` is paid only once somebody has said what it is."""

import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor
from wrappers.drivers import vectorised
from wrappers.scripted import Scripted, walk

import rewardlang
from rewardlang import RewardError
from rewardlang.env.indoor import parallel_env
from rewardlang.sb3 import NativeVecEnv, RewardCallback, VecRewardWrapper

SCHEDULED = "term t weight progress = 8\n"
ARENA = "rewardlang/Arena-v0"
lap = partial(Scripted, [walk(0, 1, 2, 3)])


def in_world(text, world="arena"):
    return rewardlang.parse(f"world {world}\n{text}")


def home():
    return parallel_env(reward=in_world("term t = 1", "indoor"))


PAYERS = {
    "single": lambda text, **given: rewardlang.RewardWrapper(lap(), text, **given),
    "vector": lambda text, **given: rewardlang.VectorRewardWrapper(
        vectorised("sync NEXT_STEP", [lap]), text, **given
    ),
    "vec": lambda text, **given: VecRewardWrapper(DummyVecEnv([lap]), text, **given),
    "native": lambda text, **given: NativeVecEnv(in_world(text), 1, **given),
    "world": lambda text, **given: gymnasium.make(ARENA, reward=in_world(text), **given).unwrapped,
    "worlds": lambda text, **given: gymnasium.make_vec(ARENA, 1, reward=in_world(text), **given),
    "parallel": lambda text, **given: rewardlang.ParallelRewardWrapper(home(), text, **given),
    "home": lambda text, **given: parallel_env(reward=in_world(text, "indoor"), **given),
}


def pay(env):
    if hasattr(env, "possible_agents"):
        return env.step(dict.fromkeys(env.agents, 0))[1][env.agents[0]]
    action = np.zeros_like(env.action_space.sample())
    return np.ravel(env.step(action[None] if hasattr(env, "step_wait") else action)[1])[0]


@pytest.mark.parametrize("name", PAYERS)
def test_it_is_an_error_until_it_is_set(name):
    env = PAYERS[name](SCHEDULED)
    env.reset()
    with pytest.raises(RewardError, match=r"`progress=`.*`\.progress`.*RewardCallback"):
        pay(env)
    env.progress = 0.5
    assert pay(env) == 4
    given = pickle.loads(pickle.dumps(PAYERS[name](SCHEDULED, progress=0.25)))
    given.reset()
    assert pay(given) == 2


@pytest.mark.parametrize("name", ["single", "vector", "vec"])
def test_it_matters_only_to_the_spec_that_is_being_paid(name):
    env = PAYERS[name]("let unused = progress\nterm t = 1")
    env.reset()
    env.set_spec("memory first start progress next first\nterm t = first")
    assert pay(env) == 1
    env.reset()
    with pytest.raises(RewardError, match="progress"):
        pay(env)


@pytest.mark.parametrize("is_wrapped", [True, False])
def test_env_spec_keeps_it(tmp_path, is_wrapped):
    path = tmp_path / "scheduled.reward"
    path.write_text(SCHEDULED)

    def rebuilt(later=None, **given):
        if is_wrapped:
            env = rewardlang.RewardWrapper(gymnasium.make("CartPole-v1"), path, **given)
        else:
            env = gymnasium.make(ARENA, reward=str(path), **given).unwrapped
        if later:
            env.progress = later
        env = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
        env.reset()
        return env

    assert pay(rebuilt(progress=0.25)) == 2
    assert pay(rebuilt(later=np.float32(0.5), progress=0.25)) == 4
    with pytest.raises(RewardError, match="progress"):
        pay(rebuilt())


@pytest.mark.parametrize("name", ["vec", "native"])
def test_set_attr_reaches_it(name):
    venv = VecMonitor(PAYERS[name](SCHEDULED)) if name == "vec" else PAYERS[name](SCHEDULED)
    venv.reset()
    venv.set_attr("progress", 0.5)
    assert (venv.get_attr("progress"), pay(venv)) == ([0.5], 4)


def test_it_is_not_set_for_some_environments_only():
    with pytest.raises(ValueError, match="all environments"):
        VecRewardWrapper(DummyVecEnv([lap] * 2), SCHEDULED).set_attr("progress", 0.5, [0])


def racer():
    env = lap()
    env.progress = 70
    return env


@pytest.mark.parametrize("is_batched", [True, False])
def test_an_environments_own_progress_is_left_to_it(is_batched):
    if is_batched:
        venv = VecRewardWrapper(DummyVecEnv([racer]), "term t = 1")
    else:
        venv = DummyVecEnv([lambda: rewardlang.RewardWrapper(racer(), "term t = 1")])
    A2C("MlpPolicy", venv, n_steps=2, policy_kwargs={"net_arch": []}).learn(2, RewardCallback())
    assert venv.get_attr("progress") == [70]


class Rewards(BaseCallback):
    def _on_training_start(self):
        self.paid = []

    def _on_step(self):
        self.paid.append(self.locals["rewards"][0])
        return True


@pytest.mark.parametrize("name", ["single", "vec", "native", "world"])
def test_a_second_training_starts_its_episodes_at_zero(name):
    env = PAYERS[name]("memory first start progress next first\nterm t = 1 + first")
    policy = "MultiInputPolicy" if env.observation_space.shape is None else "MlpPolicy"
    model, seen = A2C(policy, env, n_steps=2, policy_kwargs={"net_arch": []}), Rewards()
    for _ in range(2):
        model.learn(2, [RewardCallback(), seen])
        assert (seen.paid, env.progress) == ([1, 1], 1)
