"""PettingZoo: one row and one memory for each agent."""

import pickle
import warnings

import numpy as np
import pytest
from pettingzoo import ParallelEnv
from pettingzoo.test import parallel_api_test
from wrappers.scripted import box

import rewardlang

SPACE = box(1)

# An agent's place at each time. It ends on its last one, and `late` joins after one step.
PLACES = {"hare": [0, 4, 6], "tortoise": [1, 2, 3, 5], "late": [None, 10, 17, 18]}


class Race(ParallelEnv):
    metadata = {"name": "race"}  # noqa: RUF012
    render_mode = None

    def __init__(self, agents=("hare", "tortoise")):
        self.possible_agents = list(agents)
        self.places = {}

    def observation_space(self, agent):
        return SPACE

    def action_space(self, agent):
        return SPACE

    def reset(self, seed=None, options=None):
        self.time = 0
        return self._show()

    def step(self, actions):
        self.time += 1
        obs, infos = self._show()
        ended = {agent: self.time == len(PLACES[agent]) - 1 for agent in obs}
        self.agents = [agent for agent in obs if not ended[agent]]
        terminated = {agent: ended[agent] and agent == "hare" for agent in obs}
        truncated = {agent: ended[agent] and agent != "hare" for agent in obs}
        return obs, {a: x / 2 for a, x in self.places.items()}, terminated, truncated, infos

    def _show(self):
        now = {agent: PLACES[agent][self.time :] for agent in self.possible_agents}
        self.places.clear()
        self.places |= {
            agent: float(xs[0]) for agent, xs in now.items() if xs and xs[0] is not None
        }
        self.runners = {agent: {"at": [x]} for agent, x in self.places.items()}
        self.agents = list(self.places)
        obs = {agent: np.array([x]) for agent, x in self.places.items()}
        return obs, {agent: {"x": x} for agent, x in self.places.items()}


def advance(env):
    pushes = {"hare": 1.0, "tortoise": 2.0, "late": 3.0}
    return env.step({agent: np.array([pushes[agent]]) for agent in env.agents})


def race(env):
    env.reset()
    rewards = []
    while env.agents:
        rewards.append(advance(env)[1])
    return rewards


@pytest.mark.parametrize("source", ["obs[0]", "info.x", "env.places", "env.runners.at[0]"])
def test_each_agent_has_its_own_past_in_each_episode(source):
    spec = f"input x: number from {source}\nterm t = x - prev(x) + 100 * once(x > 2)"
    env = rewardlang.ParallelRewardWrapper(Race(), spec)
    expected = [{"hare": 104, "tortoise": 1}, {"hare": 2, "tortoise": 101}, {"tortoise": 2}]
    assert [race(env), race(env)] == [expected] * 2


def test_each_agent_ends_in_its_own_way():
    spec = "discount 0.5\ninput x: number from obs[0]\npotential p = x"
    assert race(rewardlang.ParallelRewardWrapper(Race(), spec)) == [
        {"hare": 2 - 0, "tortoise": 1 - 1},
        {"hare": 0 - 4, "tortoise": 1.5 - 2},
        {"tortoise": 2.5 - 3},
    ]


def test_actions_rewards_and_shared_state_reach_the_right_agent():
    spec = """
    input push: number from action[0]
    input time: number from env.time
    term push = push
    term own = env_reward
    metric time = time
    """
    env = rewardlang.ParallelRewardWrapper(Race(), spec)
    env.reset()
    _, rewards, _, _, infos = advance(env)
    assert infos == {
        "hare": {"x": 4, "reward_terms": {"push": 1, "own": 2}, "reward_metrics": {"time": 1}},
        "tortoise": {"x": 2, "reward_terms": {"push": 2, "own": 1}, "reward_metrics": {"time": 1}},
    }
    values = [*rewards.values(), *infos["hare"]["reward_terms"].values()]
    assert {type(value) for value in values} == {float}


def test_an_agent_that_joins_late_starts_its_episode_there():
    spec = "input x: number from obs[0]\nterm t = x - prev(x) + 100 * step"
    rewards = race(rewardlang.ParallelRewardWrapper(Race(PLACES), spec))
    assert [paid["late"] for paid in rewards] == [0, 107, 201]


def test_live_changes_survive_a_pickle():
    spec = "param k = 1\nterm t = k * step + progress"
    env = rewardlang.ParallelRewardWrapper(Race(), spec, progress=0)
    env.reset()
    advance(env)
    env.set_params(k=10)
    env.progress = 0.5
    env.set_spec("term t = -1\n")
    env = pickle.loads(pickle.dumps(env))
    assert advance(env)[1] == {"hare": 20.5, "tortoise": 20.5}
    assert race(env)[0] == {"hare": -1, "tortoise": -1}


@pytest.mark.parametrize("source", ["obs[1]", "info.y", "env.plaices"])
def test_a_missing_source_is_named(source):
    with pytest.raises(rewardlang.RewardError) as caught:
        race(rewardlang.ParallelRewardWrapper(Race(), f"input x: number from {source}\nterm t = x"))
    assert source in str(caught.value)


@pytest.mark.parametrize("agents", [["hare", "tortoise"], list(PLACES)])
def test_pettingzoo_accepts_the_wrapper(agents):
    env = rewardlang.ParallelRewardWrapper(Race(agents), "input x: number from obs[0]\nterm t = x")
    assert isinstance(env, ParallelEnv)
    with warnings.catch_warnings(action="error"):
        parallel_api_test(env, num_cycles=10)
