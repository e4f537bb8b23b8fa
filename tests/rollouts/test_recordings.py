"""Specs written after a recording was made, against RewardWrapper and against sums by hand."""

from dataclasses import astuple

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rewardlang
from rewardlang.rollouts import columns, playing, recording_file
from rewardlang.rollouts.replay import replay


class Yard(gymnasium.Env):
    """Awkward on purpose: it reuses a buffer, spoils the action, and its info comes and goes."""

    observation_space = spaces.Dict(
        place=spaces.Box(-99, 99, (2,), np.float64),
        pair=spaces.Tuple((spaces.Discrete(9), spaces.Box(0, 255, (20, 20, 3), np.uint8))),
    )
    action_space = spaces.Box(-1, 1, (2,), np.float64)

    def __init__(self, ends=True):
        self.place, self.ends, self.gear = np.zeros(2), ends, "low"

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place[:], self.steps, self.length = 0, 0, 3 + seed
        return self._observe(), {"load": 0, "cars": []}

    def step(self, action):
        self.place += action
        action[:] = 0
        self.steps += 1
        self.gear = ("low", "high")[self.steps % 2]
        cars = [{"at": self.place + index, "mass": index} for index in range(self.steps % 3)]
        info = {"load": self.steps / 2, "deep": {"n": self.steps}, "cars": cars, "self": self}
        info |= {"gear": self.gear, **({"bonus": 1} if self.steps != 2 else {})}
        return self._observe(), self.steps**2, self.ends and self.steps == self.length, False, info

    def _observe(self):
        image = np.full((20, 20, 3), self.steps % 9, np.uint8)
        return {"place": self.place, "pair": (self.steps % 9, image)}


@pytest.fixture(autouse=True)
def yard(monkeypatch):
    entry = gymnasium.envs.registration.EnvSpec("Yard-v0", Yard, disable_env_checker=True)
    monkeypatch.setitem(gymnasium.registry, "Yard-v0", entry)


def wander(obs):
    return np.cos(obs["place"] * [2, 3] + 1)


def live(env_id, spec, policy, episodes):
    env, rewards = rewardlang.RewardWrapper(gymnasium.make(env_id), spec), []
    for seed in range(episodes):
        (obs, _), ended = env.reset(seed=seed), False
        while not ended:
            obs, reward, terminated, truncated, _ = env.step(policy(obs))
            rewards.append(reward)
            ended = terminated or truncated
    return rewards


def saved(*specs, **options):
    rewardlang.record(specs, **options).save("r.npz")
    return recording_file.read("r.npz")


YARD = {"world": "Yard-v0", "policy": wander, "episodes": 3}
CARS = "input cars: table { at: vector[2], mass: number } from info.cars\n"


@pytest.mark.parametrize(
    "text",
    [
        "input p: vector[2] from obs.place\nterm t = p[0] - 2 * prev(p)[1]",
        "input a: vector[2] from action\nterm t = a[0] + 3 * prev(a)[1]",
        "input pixel: number from obs.pair[1][4, 5, 0]\nterm t = pixel - 2 * prev(pixel)",
        "input n: number from info.deep.n start 7\nterm t = n * prev(n)",
        "input n: number from info.load\ndiscount 0.9\npotential p = n + 1",
        'input g: enum(high, low) from info.gear\nterm t = g == "high"',
        'input g: enum(high, low) from env.gear\nterm t = g == "high"',
        "input y: number from env.place[1]\nterm t = y - prev(y)",
        "term t = env_reward - prev(env_reward) + 10 * terminated + step",
        CARS + "term t = sum(c.mass + norm(c.at) for c in cars)",
        CARS + "memory m start count(c for c in cars) next m + count(c for c in cars)\nterm t = m",
    ],
)
def test_a_later_spec_is_paid_as_the_wrapper_pays_it(text):
    first = "input p: vector[2] from env.place\ninput g: enum(low, high) from env.gear\nterm t = 1"
    spec, recording = rewardlang.parse(text), saved(rewardlang.parse(first), **YARD)
    expected = live("Yard-v0", spec, wander, 3)
    assert len(set(expected)) > 1
    assert replay(spec, recording)[0] == pytest.approx(expected, rel=1e-12)
    assert rewardlang.score(spec, recording="r.npz") == rewardlang.score(spec, **YARD)


def test_lunar_lander_replays_its_own_reward():
    spec = rewardlang.load("gymnasium/lunar_lander")
    recording = saved(spec, episodes=3)
    own = replay(rewardlang.parse("term t = env_reward"), recording)[0]
    assert np.count_nonzero(own == -100) == 3
    assert replay(spec, recording)[0] == pytest.approx(own, abs=1e-3)


@pytest.mark.parametrize("source", ["obs.agent_adherence[0]", "env.progress"])
def test_a_built_in_world_gives_its_inputs_observation_and_own_reward(source):
    spec = rewardlang.parse(
        f"world epidemic\ninput o: number from {source}\n"
        "term t = o + env_reward + agent.position[0] + sum(h.position[1] for h in humans)"
    )
    settings = {"simulation_time": 6}
    env = rewardlang.RewardWrapper(gymnasium.make("rewardlang/Epidemic-v0", **settings), spec)
    expected, move = [], np.array([1.0, 0.5, 1.0])
    for seed in (0, 1):
        env.reset(seed=seed)
        expected += [env.step(move)[1] for _ in range(6)]
    recording = saved(spec, policy=lambda obs: move, episodes=2, settings=settings)
    assert replay(spec, recording)[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("from info.laod", r"`info.laod` was not recorded; .*`info.deep.n`.*mean `info.load`"),
        ("from env.steps", r"`env.steps` was not recorded; .*`obs.place`.* given to `record`"),
        ("", "has no `from`"),
        ("from info.bonus start 0", "no `info.bonus` at step 2 of episode 0"),
        ("from info.deep.n", "at the reset of episode 0; .*`start`"),
        ("from obs.place", r"`obs.place` has shape \(2,\)"),
        ("from obs.place[2]", r"no `obs.place\[2\]`"),
    ],
)
def test_what_was_not_recorded_is_named(declaration, message):
    spec = rewardlang.parse(f"input x: number {declaration}\nterm t = x - prev(x)")
    with pytest.raises(rewardlang.RewardError, match=message):
        rewardlang.score(spec, recording=rewardlang.record(**YARD))


def test_a_wrong_source_is_refused_while_recording():
    spec = rewardlang.parse("input x: number from env.step_s\nterm t = x")
    with pytest.raises(rewardlang.RewardError, match="did you mean `steps`"):
        rewardlang.record(spec, **YARD)


def test_images_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr(columns, "MOST_BYTES", 10_000)  # The 15 images are 1,200 bytes each.
    with pytest.raises(ValueError, match=r"most of all for `obs.pair\[1\]`.*--omit"):
        rewardlang.record(**YARD)
    spec = rewardlang.parse("input pixel: number from obs.pair[1][0, 0, 0]\nterm t = pixel")
    small = rewardlang.record(spec, **YARD, omit=["obs.pair"])
    for scores in (rewardlang.score(spec, **YARD), rewardlang.score(spec, recording=small)):
        [result] = scores.values()
        assert result.episode_return.mean == pytest.approx((6 + 10 + 15) / 3)


def test_an_endless_episode_is_refused(monkeypatch):
    monkeypatch.setattr(playing, "MOST_STEPS", 10)
    with pytest.raises(ValueError, match="max_episode_steps"):
        rewardlang.record(**YARD, settings={"ends": False})
    limited = rewardlang.record(**YARD, settings={"ends": False, "max_episode_steps": 12})
    assert limited.lengths.tolist() == [12, 12, 12]


def test_random_play_follows_the_seed():
    spec = rewardlang.parse('world "Yard-v0"\nterm t = action[0]')

    def paid(seed):
        [result] = rewardlang.score(
            spec, episodes=2, seed=seed, settings={"max_episode_steps": 3}
        ).values()
        return astuple(result.reward)

    assert paid(1) == paid(1) != paid(2)
