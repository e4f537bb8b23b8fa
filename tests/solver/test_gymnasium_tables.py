import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from support.toy_text import CLIFF, TAXI

import rewardlang
import rewardlang.env

from .textbook import q_values

OWN = "discount 0.95\nterm own = env_reward"


def spec(world, lines, discount=0.9):
    return rewardlang.parse(f'world "{world}"\ndiscount {discount}\n{lines}')


@pytest.mark.parametrize("world", ["FrozenLake-v1", "FrozenLake8x8-v1", CLIFF, TAXI])
def test_values_are_those_of_plain_value_iteration(world):
    found = rewardlang.solve(spec(world, "term own = env_reward\npotential p = sin(obs)", 0.8))
    q = q_values(gymnasium.make(world).unwrapped.P, 0.8, sweeps=160)[found.states]
    assert found.baseline.q == pytest.approx(q, abs=1e-11)
    assert found.spec.q == pytest.approx(q - np.sin(found.states)[:, None], abs=1e-11)
    assert found.verdict == "agree"


def test_the_cliff_takes_thirteen_steps():
    """Sutton and Barto's Example 6.6."""
    found = rewardlang.solve(spec(CLIFF, "term own = env_reward", discount=1))
    assert (found.spec.start_value, found.spec.fate.steps) == (-13, 13)
    assert found.spec.fate.endings == {47: 1}


def test_the_reported_chance_of_finishing_is_what_the_policy_gets():
    found = rewardlang.solve(spec("FrozenLake-v1", "term own = env_reward", 0.99))
    policy = dict(zip(found.states, found.spec.policy.tolist(), strict=True))
    played = rewardlang.score(
        spec("FrozenLake-v1", "term own = env_reward"),
        policy=lambda obs: policy[obs],
        episodes=150,
        settings={"max_episode_steps": 10_000},
    )
    [score] = played.values()
    assert score.episode_return.mean == pytest.approx(found.spec.fate.endings[15], abs=0.09)


def test_settings_reach_the_world():
    lake = spec("FrozenLake-v1", "term cost = -1")
    found = rewardlang.solve(lake, settings={"is_slippery": False, "desc": ["HSFG"]})
    assert found.spec.fate.endings == {0: 1}
    assert found.regret == pytest.approx(0.9)


def test_paying_for_a_pick_up_teaches_the_taxi_never_to_deliver():
    lines = "let aboard = obs // 4 % 5 == 4\nterm own = env_reward\n"
    found = rewardlang.solve(spec(TAXI, lines + "term pick weight 10 = aboard > prev(aboard)"))
    assert found.spec.fate.finishes == 0
    assert all(loop.terms == {"own": -1, "pick": 5} for loop in found.spec.fate.loops)
    assert found.spec.fate.loops


def test_an_input_outside_the_table_is_refused():
    with pytest.raises(rewardlang.RewardError, match="not in the world's table"):
        rewardlang.solve(spec(TAXI, "input p: number from info.prob\nterm t = p"))


def test_a_switch_takes_no_text():
    with pytest.raises(ValueError, match="true or false, not `no`"):
        rewardlang.solve(spec("FrozenLake-v1", "term t = 1"), settings={"is_slippery": "no"})


@pytest.fixture
def solved(monkeypatch):
    def solved(make):
        entry = gymnasium.envs.registration.EnvSpec("Mine-v0", make, max_episode_steps=50)
        monkeypatch.setitem(gymnasium.registry, "Mine-v0", entry)
        return rewardlang.solve(rewardlang.parse(OWN), world="Mine-v0").spec.start_value

    return solved


def lake():
    return FrozenLakeEnv(is_slippery=False)


def costly(env):
    return wrappers.TransformReward(env, lambda paid: paid - 0.5)


class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


@pytest.mark.parametrize(
    ("wrap", "value"),
    [
        # The goal is six steps away, and the nearest hole two.
        (wrappers.RecordEpisodeStatistics, 0.95**5),
        (costly, -0.5 * 1.95),
        (lambda env: Doubled(costly(env)), -1.95),
        (lambda env: wrappers.ClipReward(Doubled(env), 0, 1.5), 1.5 * 0.95**5),
    ],
)
def test_registered_reward_wrappers_are_applied(solved, wrap, value):
    assert solved(lambda: wrap(lake())) == pytest.approx(value)


class Cornered(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward + (self.unwrapped.s == 14)


class Taxed(FrozenLakeEnv):
    def step(self, action):
        state, paid, *rest = super().step(action)
        return state, paid - 1, *rest


class Moved(FrozenLakeEnv):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = 2
        return 2, {}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wrappers.NormalizeReward(lake()), "wrapped in `NormalizeReward`"),
        (lambda: wrappers.StickyAction(lake(), 0.5), "wrapped in `StickyAction`"),
        (lambda: wrappers.TransformAction(lake(), lambda a: 3 - a, None), "`TransformAction`"),
        (lambda: wrappers.TransformObservation(lake(), abs, None), "`TransformObservation`"),
        (lambda: rewardlang.RewardWrapper(lake(), "term t = 1"), "wrapped in `RewardWrapper`"),
        (lambda: costly(gymnasium.make("rewardlang/Arena-v0")), "wrapped in `TransformReward`"),
        (lambda: Cornered(lake()), "to state 14 with reward 1, which its table"),
        (Taxed, "its table of transitions does not list"),
        (Moved, "starts in state 2"),
    ],
)
def test_what_the_table_does_not_say_is_refused(solved, make, message):
    with pytest.raises(ValueError, match=message):
        solved(make)


@pytest.mark.parametrize(("limit", "notes"), [(12, 1), (13, 0)])
def test_a_time_limit_that_would_cut_the_policy_short_is_noted(limit, notes):
    found = rewardlang.solve(
        spec(CLIFF, "term t = env_reward"), settings={"max_episode_steps": limit}
    )
    assert sum("cuts episodes at" in note for note in found.notes) == notes
