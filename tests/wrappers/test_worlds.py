"""Built-in worlds under the wrappers, and as a native SB3 VecEnv."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from wrappers.drivers import wrapped

import rewardlang
import rewardlang.env
from rewardlang.sb3 import NativeVecEnv

SPEC = """
world epidemic
discount 0.5
term health = agent.state == "susceptible"
term mask = agent.adherence - prev(agent.adherence)
term crowd = count(h for h in humans if h.state == "infected") / 8
potential east = agent.position[0]
metric effort = norm(action.move)
"""
# Dangerous and short, so that episodes end both ways within a few steps.
SETTINGS = {"simulation_time": 4, "beta": 1, "distance_decay": 0.1, "safe_distance": 5}
world = partial(gymnasium.make, "rewardlang/Epidemic-v0", **SETTINGS)
ACTIONS = np.random.default_rng(0).random((16, 3, 3), np.float32)


def test_a_wrapped_world_pays_as_if_it_had_been_given_the_spec():
    own = world(reward=rewardlang.parse(SPEC))
    env = rewardlang.RewardWrapper(world(), SPEC)
    for seed in range(4):
        own.reset(seed=seed), env.reset(seed=seed)
        for action in ACTIONS[:, 0]:
            _, expected, terminated, truncated, own_info = own.step(action)
            _, reward, *_, info = env.step(action)
            assert reward == pytest.approx(expected)
            assert info["reward_terms"] == pytest.approx(own_info["reward_terms"])
            if terminated or truncated:
                break


@pytest.mark.parametrize(
    ("vectorisation", "autoreset"),
    [("sync", "NextStep"), ("sync", "SameStep"), ("native", "NextStep")],
)
def test_so_does_a_wrapped_batch(vectorisation, autoreset):
    chosen = {"autoreset_mode": gymnasium.vector.AutoresetMode(autoreset)}
    make = partial(gymnasium.make_vec, "rewardlang/Epidemic-v0", 3, **SETTINGS)
    own = make(reward=rewardlang.parse(SPEC), **chosen)
    inner = make("sync", chosen) if vectorisation == "sync" else make(**chosen)
    envs = rewardlang.VectorRewardWrapper(inner, SPEC)
    own.reset(seed=0), envs.reset(seed=0)
    for actions in ACTIONS:
        assert envs.step(actions)[1] == pytest.approx(own.step(actions)[1])


def test_a_native_batch_that_resets_on_the_ending_step_is_refused_with_the_fix():
    envs = gymnasium.make_vec("rewardlang/Epidemic-v0", 2, autoreset_mode="SameStep")
    with pytest.raises(rewardlang.RewardError, match="reward="):
        rewardlang.VectorRewardWrapper(envs, SPEC)


def test_a_library_name_is_a_spec(mode):
    assert wrapped(mode, "epidemic/constant", [world]).reward_spec == rewardlang.load(
        "epidemic/constant"
    )


def test_the_native_vec_env_equals_single_environments_in_a_dummy_one():
    native = NativeVecEnv(SPEC, 3, **SETTINGS)
    dummy = DummyVecEnv([lambda: Monitor(world(reward=rewardlang.parse(SPEC)))] * 3)
    assert isinstance(native, VecEnv)
    assert native.seed(7) == dummy.seed(7)
    np.testing.assert_equal(native.reset(), dict(dummy.reset()))
    endings, history = set(), [[], [], []]
    for actions in ACTIONS:
        obs, rewards, dones, infos = native.step(actions)
        own_obs, own_rewards, own_dones, own_infos = dummy.step(actions)
        np.testing.assert_equal((obs, dones), (dict(own_obs), own_dones))
        assert rewards == pytest.approx(own_rewards)
        for steps, done, info, own in zip(history, dones, infos, own_infos, strict=True):
            steps.append(own)
            assert "reward_terms" not in info
            assert ("episode" in info) == ("episode_reward_terms" in info) == done
            assert info.get("TimeLimit.truncated", False) == own["TimeLimit.truncated"]
            if done:
                assert_summarises(info, steps)
                endings.add(own["TimeLimit.truncated"])
                steps.clear()
    assert endings == {False, True}


def assert_summarises(info, steps):
    last = steps[-1]
    np.testing.assert_equal(info["terminal_observation"], last["terminal_observation"])
    assert info["episode"]["l"] == len(steps)
    assert info["episode"]["r"] == pytest.approx(last["episode"]["r"], abs=1e-5)
    sums = {path: sum(s["reward_terms"][path] for s in steps) for path in last["reward_terms"]}
    assert info["episode_reward_terms"] == pytest.approx(sums)
    effort = np.mean([s["reward_metrics"]["effort"] for s in steps])
    assert info["episode_reward_metrics"] == pytest.approx({"effort": effort})


def test_the_native_vec_env_gives_terms_on_request_and_follows_progress():
    venv = NativeVecEnv("world epidemic\nterm t = 4 * progress", 3, per_step=True, **SETTINGS)
    venv.reset()
    venv.progress = 0.5
    for actions in ACTIONS[:6]:
        _, rewards, _, infos = venv.step(actions)
        assert rewards.tolist() == [2] * 3
        assert [info["reward_terms"] for info in infos] == [{"t": 2}] * 3
    assert venv.reward_spec.world == "epidemic"


@pytest.mark.parametrize("spec", ["term t = 1\n", 'world "Pendulum-v1"\nterm t = 1'])
def test_the_native_vec_env_needs_a_built_in_world(spec):
    with pytest.raises(ValueError, match="world"):
        NativeVecEnv(spec, 2)
