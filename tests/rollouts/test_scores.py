"""Three episodes of walking the corridor visit x = 1; 1, 2; and 1, 2, 3."""

from dataclasses import astuple
from math import isinf
from statistics import fmean, pstdev

import gymnasium
import numpy as np
import pytest

import rewardlang
from rewardlang.env.epidemic import WORLD
from rewardlang.rollouts.scoring import score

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


@pytest.mark.parametrize(
    ("body", "effects"),
    [
        # The reward is 0.01x. Without either factor it is 0, or with `neutral 1` the other factor.
        ("term a = x\nterm b = 0.01\nreward = terms.a * terms.b", {"a": 1, "b": 1}),
        (
            "term a neutral 1 = x\nterm b neutral 1 = 0.01\nreward = terms.a * terms.b",
            {"a": 0.01 * 4, "b": 0.99 * 10},
        ),
        ("term a = x\nterm b = 2\nreward = total", {"a": 10, "b": 12}),
        ("term a = x\nterm b = 2\nreward = terms.a / terms.b", {"a": 1, "b": 1}),
        ("term a = x\nterm b = 99\nreward = terms.a", {"a": 1, "b": 0}),
        ("term a = x\nterm b = 9\nreward = min(total, 9)", {"a": 0, "b": 1}),
        ("term a = x\nreward = -5 if x > 2 else total", {"a": 7, "(adjustment)": 5}),
        (
            "group g weight 2 {\nterm a = x\nterm b neutral 1 = 3\n}\nreward = 3 * terms.g",
            {"g.a": 6 * 10, "g.b": 6 * 2 * 6},
        ),
        # Φ = 1 pays −1 at each of the three endings.
        ("discount 1\nterm a = x\npotential p = 1\nreward = 2 * total", {"a": 20, "p": 3}),
        ("term a = x\nterm b neutral 1 = 3\nreward = terms.a * terms.b\ndrop b", {"a": 1, "b": 0}),
    ],
)
def test_shares_follow_the_final_form(body, effects):
    result, whole = walked(body), sum(effects.values())
    expected = {"(adjustment)": 0} | {path: size / whole for path, size in effects.items()}
    assert result.shares == pytest.approx(expected)
    assert not result.metrics


def test_progress_is_held_where_it_is_given_and_reported(cli, write):
    body = "discount 1\nterm t weight progress = 4\npotential p = progress"
    assert (walked(body).reward.mean, walked(body).progress) == (0, 0)
    result = walked(body, progress=0.25)
    assert (result.episode_return.mean, result.progress) == (2 - 0.25, 0.25)
    assert walked("term t = 1", progress=0.25).progress is None
    with pytest.raises(ValueError, match="from 0 to 1"):
        walked(body, progress=2)
    assert "`progress` is held at 0; --progress" in cli("score", write(body)).stdout
    for command in ("score", "watch"):
        assert "`progress` is held at 0.5\n" in cli(command, "a.reward", "--progress", "0.5").stdout


def test_progress_reaches_the_reward_of_the_world_itself(monkeypatch):
    def make():
        return rewardlang.RewardWrapper(gymnasium.make("CartPole-v1"), "term t = 1 + progress")

    entry = gymnasium.envs.registration.EnvSpec("Paid-v0", make)
    monkeypatch.setitem(gymnasium.registry, "Paid-v0", entry)
    own = rewardlang.parse("term t = env_reward")
    for progress, paid in ((None, 1), (0.5, 1.5)):
        [result] = score(own, world="Paid-v0", episodes=1, progress=progress).values()
        assert result.reward.mean == paid


@pytest.mark.parametrize("most", [1, 3, 5])
def test_reading_and_playing_in_parts_changes_no_score(monkeypatch, most):
    monkeypatch.setattr("rewardlang.rollouts.replay._MOST_READ", most)
    monkeypatch.setattr("rewardlang.rollouts.scoring._PART_BYTES", 50 * most)
    at = "input at: number from env.x[0]\n"
    result = walked(at + "memory m start 0 next m + at - prev(at)\nterm t = m")
    assert astuple(result.reward) == summary(XS)
    assert astuple(result.episode_return) == summary([1, 3, 6])
    with pytest.raises(rewardlang.RewardError, match="`t` is inf at step 3 of episode 2"):
        walked(at + "term t = 1 / (3 - at)")


class Screen(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (84, 84, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, is_broken=False):
        if is_broken:
            raise NotImplementedError

    def reset(self, *, seed=None, options=None):
        return np.full((84, 84, 3), 7, np.uint8), {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


@pytest.fixture
def screen(monkeypatch):
    entry = gymnasium.envs.registration.EnvSpec("Screen-v0", Screen, max_episode_steps=25)
    monkeypatch.setitem(gymnasium.registry, "Screen-v0", entry)
    plane = "input g: table[84] of vector[84] from obs[:, :, 1]\n"
    return rewardlang.parse(plane + "term b = mean(mean(r) for r in g, default=0)")


def test_images_are_scored_without_holding_them_all(screen, monkeypatch):
    monkeypatch.setattr("rewardlang.rollouts.columns.MOST_BYTES", 60 * 84 * 84)
    monkeypatch.setattr("rewardlang.rollouts.scoring._PART_BYTES", 30 * 84 * 84)
    [result] = score(screen, world="Screen-v0", episodes=5).values()
    assert astuple(result.episode_return) == (7 * 25, 0)


def test_a_world_that_cannot_be_played_says_why(screen):
    with pytest.raises(ValueError, match=r"made: NotImplementedError in test_scores.py, line \d+"):
        score(screen, world="Screen-v0", settings={"is_broken": True})
    for call in (score, rewardlang.record, rewardlang.solve):
        with pytest.raises(ValueError, match=r"`world` is a name, .* or a function that makes"):
            call(screen, world=Screen())
