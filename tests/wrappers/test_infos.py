"""What the wrappers return beside the reward, and what they leave alone."""

from copy import deepcopy
from functools import partial

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecMonitor
from wrappers.drivers import row_of, vectorised, wrapped
from wrappers.scripted import Scripted, walk

import rewardlang
from rewardlang.sb3 import VecRewardWrapper

SPEC = "input x: number from obs[0]\nterm far weight 2 = x\nterm high = x > 2\nmetric place = x"
SHORT = partial(Scripted, [walk(0, 3), walk(5, 1, end="truncated")])
LONG = partial(Scripted, [walk(0, 1, 2, 6), walk(0, 4, 8, end="truncated")])
STILL = np.zeros((2, 1))


def test_a_single_environment_gets_python_floats():
    env = rewardlang.RewardWrapper(SHORT(), SPEC)
    env.reset()
    obs, reward, terminated, truncated, info = env.step(np.zeros(1, np.float32))
    assert (obs.tolist(), reward, terminated, truncated, info["x"]) == ([3], 7, True, False, 3)
    values = [reward, *info["reward_terms"].values(), *info["reward_metrics"].values()]
    assert [type(value) for value in values] == [float] * 4


def test_a_float32_simulator_is_paid_in_float64():
    spec = 'world "Pendulum-v1"\nterm t = obs[2] / 3 + env_reward * 0'
    env = rewardlang.RewardWrapper(gymnasium.make("Pendulum-v1"), spec)
    env.reset(seed=0)
    obs, reward, *_, info = env.step(np.ones(1, np.float32))
    assert type(reward) is float
    assert reward == pytest.approx(float(obs[2]) / 3, rel=1e-14)
    assert "reward_metrics" not in info


def test_a_final_form_shows_its_adjustment(drive):
    (paid,) = drive(SPEC + "\nreward = clip(total, -1, 1)", [walk(0, 3)]).step()
    assert (paid.reward, paid.terms) == (1, {"far": 6, "high": 1, "(adjustment)": -6})


def test_the_dummy_step_is_masked_and_not_counted():
    envs = wrapped("sync NEXT_STEP", "term alive = 1\nmetric m = 1", [SHORT, LONG])
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
    envs.reset()
    infos = [envs.step(STILL)[-1] for _ in range(3)]
    for key, name in [("reward_terms", "alive"), ("reward_metrics", "m")]:
        assert infos[1][f"_{key}"].tolist() == infos[1][key][f"_{name}"].tolist() == [False, True]
        assert infos[1][key][name].tolist() == [0, 1]
        assert infos[1][key][name].dtype == np.float64
    assert infos[2]["episode"]["r"].tolist() == infos[2]["episode"]["l"].tolist() == [1, 3]


def test_same_step_gives_the_ending_terms_in_both_places():
    envs = wrapped("sync SAME_STEP", SPEC, [SHORT, LONG])
    envs.reset()
    obs, *_, infos = envs.step(STILL)
    ended, going = row_of(infos, 0), row_of(infos, 1)
    assert (obs.tolist(), ended["final_obs"].tolist()) == ([[5], [1]], [3])
    assert ended["reward_terms"] == ended["final_info"]["reward_terms"] == {"far": 6, "high": 1}
    assert going["reward_terms"] == {"far": 2, "high": 0}
    assert "final_info" not in going


@pytest.mark.parametrize("mode", ["sync NEXT_STEP", "sync SAME_STEP"])
def test_vector_infos_convert_to_a_list(mode):
    envs = gymnasium.wrappers.vector.DictInfoToList(wrapped(mode, SPEC, [SHORT, LONG]))
    envs.reset()
    assert [info["reward_terms"]["far"] for info in envs.step(STILL)[-1]] == [6, 2]


def test_a_masked_reset_leaves_the_other_episodes_alone():
    spec = "input x: number from env.x\nterm t = x - prev(x) + 10 * step"
    envs = wrapped("sync DISABLED", spec, [LONG, LONG])
    envs.reset()
    envs.step(STILL)
    envs.reset(options={"reset_mask": np.array([True, False])})
    assert envs.step(STILL)[1].tolist() == [14, 21]


def test_sb3_gives_sums_and_means_when_an_episode_ends():
    venv = VecMonitor(VecRewardWrapper(vectorised("sb3 dummy", [SHORT, LONG]), SPEC))
    venv.reset()
    infos = [venv.step(STILL)[-1][1] for _ in range(5)]
    assert [info.get("episode_reward_terms") for info in infos] == [
        *(None, None, {"far": 18, "high": 1}),
        *(None, {"far": 24, "high": 2}),
    ]
    assert [infos[t]["episode_reward_metrics"] for t in (2, 4)] == [{"place": 3}, {"place": 6}]
    assert [infos[t]["episode"]["r"] for t in (2, 4)] == [19, 26]
    assert [infos[t]["terminal_observation"].tolist() for t in (2, 4)] == [[6], [8]]
    assert not any({"reward_terms", "reward_metrics"} & set(info) for info in infos)


def test_sb3_sums_restart_with_an_explicit_reset():
    venv = VecRewardWrapper(vectorised("sb3 dummy", [LONG, LONG]), SPEC)
    venv.reset()
    venv.step(STILL)
    venv.reset()
    venv.step(STILL)
    assert venv.step(STILL)[-1][0]["episode_reward_terms"] == {"far": 24, "high": 2}


@pytest.mark.parametrize("mode", ["single", "sync NEXT_STEP", "sb3 dummy"])
def test_the_caller_may_overwrite_whatever_it_passed_or_got(mode):
    spec = """
    input x: vector[1] from obs
    input push: vector[1] from action
    memory paid start 0 next paid + 1
    term moved = sum(x - prev(x))
    term jerk = sum(push - prev(push))
    term count = paid
    """
    env = wrapped(mode, spec, [LONG])
    env.reset()
    action = np.full((1,) if mode == "single" else (1, 1), 10.0)
    obs, reward, *_ = env.step(action)
    action += 20
    obs += 500
    reward += 500
    assert env.step(action)[1] == 1 + 20 + 2


@pytest.mark.parametrize("mode", ["single", "sync NEXT_STEP", "sb3 dummy"])
def test_a_later_step_changes_nothing_returned_earlier(mode):
    env = wrapped(mode, SPEC, [LONG])
    env.reset()
    action = np.zeros((1,) if mode == "single" else (1, 1))
    first = env.step(action)
    kept = deepcopy(first)
    env.step(action)
    np.testing.assert_equal(first, kept)


@pytest.mark.parametrize("mode", ["async SAME_STEP", "sb3 subproc"])
def test_captured_values_do_not_show_in_infos(drive):
    envs = drive("input x: number from env.x\nterm t = x", [walk(0, 1, 2)]).wrapper
    info = envs.step(np.zeros((1, 1)))[-1]
    keys = set(info[0]) - {"TimeLimit.truncated"} if isinstance(info, list | tuple) else set(info)
    assert {key.removeprefix("_") for key in keys} == {"x", "position", "reward_terms"}
