"""The built-in worlds take new params and a new spec as the wrappers do."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import rewardlang
from rewardlang.env.indoor import parallel_env
from rewardlang.sb3 import NativeVecEnv

OLD = "param k = 1\nmemory m start 0 next m + 1\nterm old = k * m\n"
NEW = "param k = 1\nmemory m start 0 next m + 1\nterm new = -k * m\n"
ARENA, STAY = "rewardlang/Arena-v0", 4
WORLDS = {
    "single": lambda: gymnasium.make(ARENA, reward=OLD).unwrapped,
    "vector": lambda: gymnasium.make_vec(ARENA, 2, reward=OLD),
    "parallel": lambda: parallel_env(reward=OLD),
    "sb3": lambda: NativeVecEnv("world arena\n" + OLD, 2),
}


def pay(env):
    if hasattr(env, "possible_agents"):
        return env.step(dict.fromkeys(env.agents, 0))[1][env.agents[0]]
    return np.ravel(env.step([STAY] * 2 if hasattr(env, "num_envs") else STAY)[1])[0]


@pytest.mark.parametrize("name", WORLDS)
def test_params_change_at_once_and_a_spec_at_the_next_reset(name):
    env = WORLDS[name]()
    env.reset()
    assert pay(env) == 1
    env.set_params(k=10)
    assert pay(env) == 20
    env.set_spec(NEW)
    env.set_params(k=100)
    env = pickle.loads(pickle.dumps(env))
    assert pay(env) == 300
    env.reset()
    assert pay(env) == -100
    assert env.reward_spec == rewardlang.parse(NEW).with_params(k=100)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("NextStep", [[2, 1], [3, 2], [0, 3], [-1, 0], [-2, -1]]),
        ("SameStep", [[2, 1], [3, 2], [-1, 3], [-2, -1], [-3, -2]]),
    ],
)
def test_each_row_takes_a_new_spec_at_its_own_reset(mode, expected):
    envs = gymnasium.make_vec(ARENA, 2, reward=OLD, time_limit=3, autoreset_mode=mode)
    envs.reset(), envs.step([STAY] * 2)
    envs.reset(options={"reset_mask": np.array([False, True])})
    envs.set_spec(NEW)
    assert [envs.step([STAY] * 2)[1].tolist() for _ in expected] == expected


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("epidemic/constant", "written for world 'epidemic'"),
        ("input x: number\nterm t = x", "declares x"),
        ('map maze = "arena/four_rooms"\nterm t = 1', "not the one that the world is laid out by"),
    ],
)
def test_a_spec_that_does_not_fit_changes_nothing(spec, message):
    env = gymnasium.make(ARENA, reward=OLD, maze="S.G\n").unwrapped
    with pytest.raises(ValueError, match=message):
        env.set_spec(spec)
    env.reset()
    assert pay(env) == 1


def test_env_spec_rebuilds_the_world_with_its_present_spec():
    env = gymnasium.make("rewardlang/Epidemic-v0", reward_ablation="no_S").unwrapped
    env.set_spec(OLD)
    env.set_params(k=5)
    rebuilt = gymnasium.make(EnvSpec.from_json(env.spec.to_json())).unwrapped
    assert rebuilt.reward_spec == rewardlang.parse(OLD).with_params(k=5)
