"""The libraries' own checkers and learners accept the wrappers, and training is logged."""

import warnings
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common import env_checker
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from wrappers.drivers import vectorised
from wrappers.scripted import Scripted, walk

import rewardlang
from rewardlang.sb3 import NativeVecEnv, RewardCallback, VecRewardWrapper

SPEC = """
discount 0.99
input x: number from obs[0]
input held: number from env.state[1]
memory best start x next max(best, x)
term cost weight -1 = 1 + x ** 2
potential calm = 0 * held * best
metric x = x
"""


def small():
    """Made afresh, since SAC writes into `policy_kwargs`."""
    return {"policy_kwargs": {"net_arch": [8]}, "seed": 0}


@pytest.mark.parametrize("name", ["Pendulum-v1", "CartPole-v1"])
def test_both_checkers_pass(name):
    def complaints(check, env):
        with warnings.catch_warnings(record=True, action="always") as caught:
            check(env, skip_render_check=True)
        return len(caught)

    for check in (check_env, env_checker.check_env):
        bare = complaints(check, gymnasium.make(name))
        assert complaints(check, rewardlang.RewardWrapper(gymnasium.make(name), SPEC)) == bare


def single(name):
    return rewardlang.RewardWrapper(gymnasium.make(name, max_episode_steps=20), SPEC)


def batched(name):
    inner = make_vec_env(lambda: gymnasium.make(name, max_episode_steps=20), 2)
    return VecRewardWrapper(inner, SPEC)


LEARNERS = {
    "PPO": (partial(PPO, n_steps=32, batch_size=32, n_epochs=1), "Pendulum-v1"),
    "A2C": (partial(A2C, n_steps=16), "CartPole-v1"),
    "SAC": (partial(SAC, buffer_size=400, batch_size=8, train_freq=16), "Pendulum-v1"),
    "DQN": (partial(DQN, buffer_size=400, batch_size=8, train_freq=16), "CartPole-v1"),
}


@pytest.mark.parametrize("make", [single, batched])
@pytest.mark.parametrize("name", LEARNERS)
def test_learners_train_on_the_spec(name, make):
    learner, env_id = LEARNERS[name]
    model = learner("MlpPolicy", make(env_id), **small())
    before = model.policy.parameters_to_vector()
    seen = []

    def watch(step, _):
        for obs, reward, info in zip(step["new_obs"], step["rewards"], step["infos"], strict=True):
            seen.append((reward, -1 - info.get("terminal_observation", obs)[0] ** 2))
        return True

    after = model.learn(192, watch).policy.parameters_to_vector()
    assert len(seen) == 192
    np.testing.assert_allclose(*np.transpose(seen), rtol=1e-6)
    assert np.isfinite(after).all()
    assert (after != before).any()


LOGGED = """
input x: number from obs[0]
term alive = 1
group motion weight 2 {
    term moved = x - prev(x)
}
metric place = x
metric schedule = progress
"""
LAP = partial(Scripted, [walk(0, 1, 2, 6)])


def inner_wrappers(mode):
    return vectorised(mode, [lambda: rewardlang.RewardWrapper(LAP(), LOGGED)] * 2)


def outer_wrapper():
    return VecRewardWrapper(vectorised("sb3 dummy", [LAP] * 2), LOGGED)


def scalars(folder):
    events = EventAccumulator(str(next(folder.iterdir()))).Reload()
    return {tag: [e.value for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: rewardlang.RewardWrapper(LAP(), LOGGED),
        partial(inner_wrappers, "sb3 dummy"),
        partial(inner_wrappers, "sb3 subproc"),
        outer_wrapper,
        lambda: VecNormalize(VecMonitor(outer_wrapper())),
    ],
    ids=["single", "inside dummy", "inside subproc", "outside", "under others"],
)
def test_the_callback_logs_to_tensorboard_and_drives_progress(make, tmp_path):
    model = PPO("MlpPolicy", make(), n_steps=12, batch_size=12, tensorboard_log=tmp_path, **small())
    model.learn(96, RewardCallback()).env.close()
    logged = scalars(tmp_path)
    expected = {"total": 15, "terms/alive": 3, "terms/motion.moved": 12, "metrics/place": 3}
    assert {tag: set(logged[f"reward/{tag}"]) for tag in expected} == {
        tag: {value} for tag, value in expected.items()
    }
    schedule = logged["reward/metrics/schedule"]
    assert 0 <= schedule[0] < 0.25 < schedule[-1] < 1
    assert (np.diff(schedule) > 0).all()


def test_the_callback_logs_for_off_policy_learners_too(tmp_path):
    model = SAC("MlpPolicy", outer_wrapper(), buffer_size=99, tensorboard_log=tmp_path, **small())
    model.learn(48, RewardCallback())
    assert set(scalars(tmp_path)["reward/total"]) == {15}


def test_progress_stops_at_one_when_the_last_rollout_overshoots():
    venv = outer_wrapper()
    A2C("MlpPolicy", venv, n_steps=8, **small()).learn(20, RewardCallback())
    assert venv.progress == 1


def test_ppo_trains_on_a_native_world(tmp_path):
    venv = NativeVecEnv("epidemic/constant", 4, simulation_time=3, beta=0)
    settings = {"n_steps": 8, "batch_size": 32, "gamma": 0.96, "tensorboard_log": tmp_path}
    PPO("MultiInputPolicy", venv, **settings, **small()).learn(64, RewardCallback())
    logged = scalars(tmp_path)
    assert logged["reward/terms/health"] == logged["rollout/ep_rew_mean"] == [3, 3]
    assert venv.progress > 0.9
