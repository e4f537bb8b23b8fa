"""Three episodes of walking the corridor visit x = 1; 1, 2; and 1, 2, 3."""

from dataclasses import astuple
from math import isinf
from statistics import fmean, pstdev

import gymnasium
import numpy as np
import pytest

import rewardlang
from rewardlang.env.epidemic import WORLD
from rewardlang.wrappers.scoring import score

XS = [1, 1, 2, 1, 2, 3]


def walked(body, **options):
    spec = rewardlang.parse(f"world corridor\n{body}")
    [result] = score(spec, policy="walk", episodes=3, **options).values()
    return result


def summary(values):
    return pytest.approx((fmean(values), pstdev(values)), abs=1e-12)


def test_statistics_pool_the_steps_of_all_episodes():
    result = walked("term far = x\nterm swing weight 2 = 2 - x\nmetric square = x * x")
    assert astuple(result.terms["far"]) == summary(XS)
    assert astuple(result.terms["swing"]) == summary([2, 2, 0, 2, 0, -2])
    assert astuple(result.reward) == summary([3, 3, 2, 3, 2, 1])
    assert astuple(result.metrics["square"]) == summary([1, 1, 4, 1, 4, 9])
    assert result.shares == pytest.approx({"far": 10 / 18, "swing": 8 / 18})
    assert astuple(result.episode_return) == summary([3, 5, 6])
    assert astuple(result.episode_length) == summary([1, 2, 3])


@pytest.mark.parametrize(
    ("body", "options", "returns"),
    [
        ("term t = x - prev(x)", {}, [1, 2, 3]),
        ("term t = step", {}, [1, 3, 6]),
        ("memory m start length next m + x\nterm t = m", {}, [2, 3 + 5, 4 + 6 + 9]),
        ("memory m start 0 next m + 1\nterm t = m", {}, [1, 3, 6]),
        ("term t = once(x >= 2)", {}, [0, 1, 1]),
        ("term t = terminated", {"settings": {"limit": 2}}, [1, 1, 0]),
        ("term t = truncated", {"settings": {"limit": 2}}, [0, 1, 1]),
        ("term t = 1", {"seed": 4}, [5, 6, 7]),
        # Undiscounted shaping sums to Φ(end) − Φ(reset), and Φ is 0 after termination.
        ("discount 1\npotential p = x + length", {}, [-1, -2, -3]),
        ("discount 1\npotential p = x + length", {"settings": {"limit": 2}}, [-1, -2, 2]),
        # Both would be infinite on the step after an ending.
        ("term t = 1 / (length + 1 - step)", {}, [1, 1 + 1 / 2, 1 + 1 / 2 + 1 / 3]),
        ("term t = 1 / (x - prev(x))", {}, [1, 2, 3]),
    ],
)
def test_returns(body, options, returns):
    assert astuple(walked(body, **options).episode_return) == summary(returns)


def test_a_constant_has_no_spread_and_nothing_has_no_share():
    assert astuple(walked("term t = 0.1").reward) == (0.1, 0)
    assert walked("term t = 0").shares == {"t": 0}


def test_an_infinite_metric_is_reported_as_it_is():
    assert isinf(walked("term t = x\nmetric m = 1 / (x - 1)").metrics["m"].mean)


def test_an_infinite_reward_names_the_episode_and_step():
    with pytest.raises(rewardlang.RewardError, match="`t` is inf at step 3 of episode 2"):
        walked("term t = 1 / (3 - x)")


def test_specs_share_episodes_that_follow_the_seed(write):
    name = write("term t = x / step")
    scores = score([name, name], episodes=5)
    assert list(scores) == ["a.reward", "a.reward (2)"]
    assert scores["a.reward"] == scores["a.reward (2)"] == score(name, episodes=5)["a.reward"]
    # With the length held at one step, only the policy's draws differ.
    cut = [score(name, episodes=5, seed=seed, settings={"limit": 1}) for seed in (1, 2)]
    assert cut[0][name].reward != cut[1][name].reward


def test_a_policy_may_be_a_function(write):
    scores = score(
        {"mine": write("term t = x")}, policy=lambda inputs, rng: np.full((3, 1), 2.0), episodes=3
    )
    assert astuple(scores["mine"].reward) == summary([2 * x for x in XS])


def test_replay_pays_what_single_epidemics_pay_live():
    spec = rewardlang.load("epidemic/potential_field")
    settings = {"simulation_time": 40, "beta": 1.0, "grid_size": 30}
    env = gymnasium.make(WORLD.env_id, reward=spec, **settings)
    episodes, directions = [], []
    for seed in range(7, 13):
        env.reset(seed=seed)
        rewards, ended = [], False
        while not ended:
            [action] = WORLD.baselines["greedy"](env.unwrapped.reward_inputs(), None)
            _, reward, terminated, truncated, info = env.step(action)
            rewards.append(reward)
            directions.append(info["reward_terms"]["movement.direction"])
            ended = terminated or truncated
        episodes.append(rewards)
    lengths = [len(rewards) for rewards in episodes]
    assert len(set(lengths)) > 2

    [result] = score(spec, policy="greedy", episodes=6, seed=7, settings=settings).values()
    assert astuple(result.episode_length) == summary(lengths)
    assert astuple(result.episode_return) == summary([sum(rewards) for rewards in episodes])
    assert astuple(result.terms["movement.direction"]) == summary(directions)


def test_a_grid_is_scored_under_its_names(write):
    spec = rewardlang.load(write("param w = 0\nterm t = w * x"))
    scores = score(spec.grid(w=[1, 2]), policy="walk", episodes=3)
    means = {name: result.reward.mean for name, result in scores.items()}
    assert means == pytest.approx({"w=1": fmean(XS), "w=2": 2 * fmean(XS)})
