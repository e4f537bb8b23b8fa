"""A spec's costs reach the learner, and an environment's own cost is neither lost nor mixed in."""

from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers import Autoreset
from stable_baselines3 import A2C
from stable_baselines3.common.logger import Logger
from wrappers.drivers import driver, every_mode, row_of, vectorised, wrapped
from wrappers.scripted import Scripted, walk
from wrappers.test_parallel import Race

import rewardlang
import rewardlang.env
from rewardlang.env.indoor import parallel_env
from rewardlang.sb3 import NativeVecEnv, RewardCallback, VecRewardWrapper

FREE = "input x: number from obs[0]\nterm t = x\n"
COSTLY = FREE + "cost far weight 2 = x\ncost high = x > 2"
STILL = np.zeros((2, 1))


def risky(*places):
    """A walk whose own cost is ten times its place."""
    first, *rest = walk(*places)
    return [first, *(replace(m, info={"cost": 10 * m.obs.item()}) for m in rest)]


SHORT, LONG = [risky(0, 3), risky(0, 1)], [risky(0, 1, 2, 6)]
MAKERS = [partial(Scripted, SHORT), partial(Scripted, LONG)]


def costs(run):
    return [[paid.info.get("cost") for paid in steps] for steps in run.play()]


@every_mode
def test_each_cost_and_their_sum_are_given_and_not_paid(drive):
    run = drive(COSTLY, SHORT, LONG)
    assert costs(run) == [[7, 2], [2, 4, 13]]
    assert run.rewards() == [[3, 1], [1, 2, 6]]
    assert run.play()[1][2].info["reward_costs"] == {"far": 12, "high": 1}


def test_a_spec_without_costs_leaves_the_cost_alone(drive):
    run = drive(FREE, SHORT, [walk(0, 1, 2)])
    assert costs(run) == [[30, 10], [None, None]]
    assert "reward_costs" not in run.play()[0][0].info


@every_mode
def test_a_spec_reads_the_cost_that_it_replaces(drive):
    run = drive("input own: number from info.cost\nterm t = -own\ncost c = own + 1", SHORT, LONG)
    assert run.rewards() == [[-30, -10], [-10, -20, -60]]
    assert costs(run) == [[31, 11], [11, 21, 61]]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [(COSTLY, FREE, [[7, 10], [2, 4, 13]]), (FREE, COSTLY, [[30, 2], [10, 20, 60]])],
)
def test_each_episode_has_the_cost_of_its_own_spec(drive, first, second, expected):
    run = drive(first, SHORT, LONG)
    run.wrapper.set_spec(second)
    assert costs(run) == expected


@pytest.mark.parametrize("cost", ["info_x", "1e308 * (x + 1)", "sqrt(-x)"])
def test_a_cost_that_is_not_finite_is_refused(drive, cost):
    script = [replace(moment, info={"x": np.nan}) for moment in walk(0, 3)]
    run = drive(f"{FREE}input info_x: number from info.x\ncost bad = {cost}", [script])
    with pytest.raises(rewardlang.RewardError, match=r"cost `bad` is (nan|inf)"):
        run.step()


def test_a_step_that_python_cannot_compute_has_its_cost_too():
    run = driver("single", FREE + "cost c = min(1 / x, 5)", [walk(0, 0, 2)])
    assert costs(run) == [[5, 0.5]]


def test_a_dummy_step_has_no_cost():
    envs = wrapped("sync NEXT_STEP", COSTLY, MAKERS)
    envs.reset()
    envs.step(STILL)
    info = envs.step(STILL)[-1]
    assert info["cost"].tolist() == [0, 4]
    assert info["_cost"].tolist() == info["_reward_costs"].tolist() == [False, True]


def test_same_step_gives_the_ending_cost_in_both_places():
    envs = wrapped("sync SAME_STEP", COSTLY, MAKERS)
    envs.reset()
    info = envs.step(STILL)[-1]
    assert (info["cost"].tolist(), info["_cost"].tolist()) == ([7, 2], [True, True])
    final = info["final_info"]
    assert (final["cost"].tolist(), final["_cost"].tolist()) == ([7, 0], [True, False])


def test_a_vec_env_gives_costs_on_every_step_and_their_totals():
    venv = VecRewardWrapper(vectorised("sb3 dummy", MAKERS), COSTLY)
    venv.reset()
    infos = [venv.step(STILL)[-1][1] for _ in range(3)]
    assert [(info["cost"], info["reward_costs"]["far"]) for info in infos] == [
        *((2, 2), (4, 4), (13, 12))
    ]
    assert infos[2]["episode_reward_costs"] == {"far": 18, "high": 1}
    assert "reward_terms" not in infos[2]


@pytest.mark.parametrize("mode", ["single", "sb3 dummy"])
def test_the_callback_logs_costs(mode):
    model = A2C("MlpPolicy", wrapped(mode, COSTLY, MAKERS[1:]), n_steps=6)
    model.set_logger(logger := Logger(None, []))
    model.learn(6, RewardCallback(), log_interval=None)
    logged = {k: v for k, v in logger.name_to_value.items() if k.startswith("reward/")}
    assert logged == {
        "reward/total": 9,
        "reward/terms/t": 9,
        "reward/cost": 19,
        "reward/costs/far": 18,
        "reward/costs/high": 1,
    }


def test_each_agent_has_its_cost():
    env = rewardlang.ParallelRewardWrapper(Race(), COSTLY)
    env.reset()
    infos = env.step(dict.fromkeys(env.agents, np.zeros(1)))[-1]
    assert {agent: info["cost"] for agent, info in infos.items()} == {"hare": 9, "tortoise": 4}
    assert infos["hare"]["reward_costs"] == {"far": 8, "high": 1}


def test_an_agent_is_not_shown_what_a_spec_beneath_reports():
    inner = rewardlang.ParallelRewardWrapper(Race(), COSTLY + "\nmetric m = x")
    env = rewardlang.ParallelRewardWrapper(inner, FREE)
    env.reset()
    info = env.step(dict.fromkeys(env.agents, np.zeros(1)))[-1]["hare"]
    assert set(info) == {"x", "reward_terms", "cost"}


TIMED = "term alive = 1\ncost late = step\ncost flat weight 0.5 = True"
CALM = {"simulation_time": 2, "beta": 0, "reward": rewardlang.parse("world epidemic\n" + TIMED)}


@pytest.mark.parametrize("autoreset", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_batched_world_gives_costs_as_single_ones_do(autoreset):
    make = partial(gymnasium.make_vec, "rewardlang/Epidemic-v0", 2)
    chosen = {"autoreset_mode": autoreset}
    for envs in (make(**chosen, **CALM), make("sync", chosen, **CALM)):
        envs.reset(seed=0)
        infos = [row_of(envs.step(np.zeros((2, 3)))[-1], 1) for _ in range(3)]
        if autoreset == AutoresetMode.SAME_STEP:
            assert [info.get("cost") for info in infos] == [1.5, None, 1.5]
            assert infos[1]["final_info"]["cost"] == 2.5
        else:
            assert [info.get("cost") for info in infos] == [1.5, 2.5, None]
        assert infos[0]["reward_costs"] == {"late": 1, "flat": 0.5}


def test_a_native_vec_env_gives_costs():
    venv = NativeVecEnv(CALM["reward"], 2, simulation_time=2, beta=0)
    venv.reset()
    infos = [venv.step(np.zeros((2, 3)))[-1][0] for _ in range(3)]
    assert [info["cost"] for info in infos] == [1.5, 2.5, 1.5]
    assert infos[1]["episode_reward_costs"] == {"late": 3, "flat": 1}


def test_each_resident_has_a_cost():
    env = parallel_env(reward="world indoor\n" + TIMED)
    env.reset(seed=0)
    infos = env.step({agent: env.action_space(agent).sample() for agent in env.agents})[-1]
    assert {info["cost"] for info in infos.values()} == {1.5}


class SixValues(gymnasium.Wrapper):
    """Moves the cost out of the info, as Safety-Gymnasium has it."""

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, info.pop("cost", 0.0), terminated, truncated, info


class Stacked(SyncVectorEnv):
    """Steps environments that return six values, and does so itself."""

    def step(self, actions):
        steps = [env.step(action) for env, action in zip(self.envs, actions, strict=True)]
        *columns, _ = zip(*steps, strict=True)
        return *map(np.array, columns), {}


class SixColumns(VectorWrapper):
    def step(self, actions):
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        return obs, rewards, info.get("cost", np.zeros(2)), terminated, truncated, info


OWN = FREE + "input own: number from info.cost\ncost c = own + 1"
FROM_ENV = "input x: number from env.x\nterm t = x\ninput own: number from info.cost\ncost c = -own"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [(FREE, [30, 0, 10]), (COSTLY, [7, 0, 2]), (OWN, [31, 0, 11]), (FROM_ENV, [-30, 0, -10])],
)
def test_a_cost_that_step_returns_is_returned(spec, expected):
    env = rewardlang.RewardWrapper(SixValues(Autoreset(MAKERS[0]())), spec)
    env.reset()
    steps = [env.step(STILL[0]) for _ in range(3)]
    assert [step[1:5] for step in steps] == [
        *((3, expected[0], True, False), (0, 0, False, False), (1, expected[2], True, False))
    ]
    assert steps[0][5].get("cost") == (None if spec == FREE else expected[0])

    envs = rewardlang.VectorRewardWrapper(SixColumns(SyncVectorEnv(MAKERS)), spec)
    envs.reset()
    assert [envs.step(STILL)[2][0] for _ in range(3)] == expected

    envs = Stacked([lambda: rewardlang.CaptureWrapper(SixValues(MAKERS[0]()))] * 2)
    envs = rewardlang.VectorRewardWrapper(envs, spec)
    envs.reset()
    assert envs.step(STILL)[2].tolist() == [expected[0]] * 2


def test_a_returned_cost_follows_each_episodes_own_spec():
    envs = rewardlang.VectorRewardWrapper(SixColumns(SyncVectorEnv(MAKERS)), COSTLY)
    envs.reset()
    envs.set_spec(FREE)
    assert [envs.step(STILL)[2].tolist() for _ in range(3)] == [[7, 2], [0, 4], [10, 13]]
