"""Environments that a function makes, and inputs that functions give."""

import json
import sys
from functools import partial
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo import ParallelEnv

import rewardlang
from rewardlang import parse, record
from rewardlang.env import indoor
from rewardlang.rollouts.factories import time_limit
from rewardlang.rollouts.replay import replay
from rewardlang.search.planning import plan_task


class Walk(gymnasium.Env):
    """From the seed, `stride` a step, until it has taken 2 + seed % 3 steps."""

    observation_space, action_space = spaces.Box(-99, 99, (1,)), spaces.Discrete(2)

    def __init__(self, stride=1, has_cost=False):
        self.stride, self.has_cost, self.buffer = stride, has_cost, np.zeros(1)

    def reset(self, *, seed=None, options=None):
        self.x, self.left = seed or 0, 2 + (seed or 0) % 3
        return np.float32([self.x]), {}

    def step(self, action):
        assert self.left
        self.x, self.left = self.x + self.stride, self.left - 1
        cost = [0.25] * self.has_cost
        return np.float32([self.x]), 1.0, *cost, not self.left, False, {"left": self.left}

    def scaled(self, factor):
        self.buffer[0] = factor * self.x
        return self.buffer


def paid(spec, **options):
    return replay(spec, record(spec, **options))[0].tolist()


def mean_return(spec, **options):
    [found] = rewardlang.score(spec, **options).values()
    return found.episode_return.mean


def test_settings_are_a_factorys_arguments():
    spec = parse("input x: number from obs[0]\nterm t = x")
    assert paid(spec, world=Walk, episodes=2, settings={"stride": 10}) == [10, 20, 11, 21, 31]
    assert paid(spec, world=Walk, episodes=2, settings={"max_episode_steps": 1}) == [1, 2]
    with pytest.raises(ValueError, match=r"Walk` cannot be made: .*'pace'"):
        record(world=Walk, settings={"pace": 1})


def test_a_recording_is_scored_again_without_its_functions(tmp_path):
    spec = parse(
        "input a: vector[1] from obs\ninput b: vector[1]\ninput hand: { x: number }\n"
        "term t = a[0] - prev(a[0]) + b[0] + hand.x"
    )
    inputs = {
        "a": lambda env: env.scaled(100),
        "b": lambda env: env.scaled(10),
        "hand": lambda env: SimpleNamespace(x=env.x),
    }
    assert mean_return(spec, world=Walk, inputs=inputs, episodes=1) == 111 + 122
    record(spec, world=Walk, inputs=inputs, episodes=1).save(tmp_path / "walk.npz")
    assert mean_return(spec, recording=tmp_path / "walk.npz") == 111 + 122
    before_any_spec = record(world=Walk, inputs={"b": inputs["b"]}, episodes=1)
    assert mean_return(parse("input b: vector[1]\nterm t = b[0]"), recording=before_any_spec) == 30


def test_a_function_is_called_only_when_a_wrapper_would_call_it():
    calls = []
    spec = parse("input n: number\ninput unread: number\nterm t = n")
    inputs = {"n": lambda env: calls.append(1) or len(calls), "unread": lambda env: 1 / 0}
    assert mean_return(spec, world=Walk, inputs=inputs, episodes=1) == 1 + 2


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda env: env.y, "at reset, input `x`: its function raised AttributeError"),
        (lambda env: 1 / env.left, "^input `x`: its function raised ZeroDivisionError"),
        (lambda env: [1, 2], r"input `x`.* has shape \(2,\)"),
        (lambda env: [1, 2] if env.x == 2 else 1, r"input `x`.* has shape \(2,\)"),
        (lambda env: None if env.x == 2 else 1, "input `x`: there is no `inputs.x` at step 2"),
        ("no_such_rig:x", "input `x`: cannot load `no_such_rig:x`"),
    ],
)
def test_a_faulty_function_is_named(function, message):
    with pytest.raises(ValueError, match=message):
        mean_return(
            parse("input x: number\nterm t = x - prev(x)"),
            world=Walk,
            inputs={"x": function},
            episodes=1,
        )


def stacked():
    env = wrappers.RescaleAction(gymnasium.make("Pendulum-v1", max_episode_steps=5), -1, 1)
    return wrappers.FrameStackObservation(wrappers.NormalizeObservation(env), 2)


@pytest.mark.filterwarnings("ignore")
def test_a_spec_that_names_the_world_reads_beneath_a_factorys_wrappers():
    spec = parse('world "Pendulum-v1"\nterm t = obs[2] + 10 * action[0]')
    plain, expected = gymnasium.make("Pendulum-v1"), []
    plain.reset(seed=0)
    for _ in range(5):
        expected.append(plain.step([1.0])[0][2] + 10)
    half = lambda obs: np.float32([0.5])  # noqa: E731
    assert paid(spec, world=stacked, policy=half, episodes=1) == pytest.approx(expected)
    with pytest.raises(ValueError, match="names no world"):
        record([spec, parse("term t = 1")], world=stacked)
    with pytest.raises(ValueError, match=r"the recording is of .*stacked"):
        rewardlang.score(spec, recording=record(world=stacked, episodes=1))
    with pytest.raises(ValueError, match="makes `CartPole-v1`, but the spec is in `Pendulum-v1`"):
        record(spec, world=partial(gymnasium.make, "CartPole-v1"))
    assert record(world=lambda: plain, episodes=1).env_id == "Pendulum-v1"


def test_a_time_limit_counts_only_where_steps_are_the_learners():
    task, _ = plan_task(parse("term t = 1"), stacked, None, None)
    assert task.limit == 5
    assert time_limit(task.simulator.make({"max_episode_steps": 9}, None, False)) == 9
    assert time_limit(wrappers.MaxAndSkipObservation(gymnasium.make("Pendulum-v1"))) is None


def test_a_step_may_return_a_cost():
    spec = parse("input hazard: number from info.cost\nterm t = env_reward - hazard")
    gymnasium.register("CostlyWalk-v0", partial(Walk, has_cost=True), disable_env_checker=True)
    try:
        for world in ("CostlyWalk-v0", partial(Walk, has_cost=True)):
            assert paid(spec, world=world, episodes=1) == [0.75, 0.75]
    finally:
        del gymnasium.registry["CostlyWalk-v0"]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environment_plays_the_same_episodes_in_rounds(mode):
    def batch():
        return SyncVectorEnv([Walk] * 3, autoreset_mode=mode)

    spec = parse(
        "input x: number from obs[0]\ninput left: number from info.left\nterm t = x + left"
    )
    # x + left stays at seed + 2 + seed % 3.
    assert paid(spec, world=batch, episodes=4) == [2] * 2 + [4] * 3 + [6] * 4 + [5] * 2
    inside = {"world": batch, "episodes": 2, "inputs": {"x": lambda env: 10 * env.x}}
    if mode == AutoresetMode.SAME_STEP:
        with pytest.raises(ValueError, match="read inside each environment"):
            paid(spec, **inside)
    else:
        assert paid(spec, **inside) == [11, 20, 22, 31, 40]


class Relay(ParallelEnv):
    """`early` runs steps 1 and 2, and `late` appears after step 1 to run 2 to 4."""

    possible_agents = ("early", "late")

    def observation_space(self, agent):
        return spaces.Discrete(9)

    def action_space(self, agent):
        return spaces.Discrete(9)

    def reset(self, seed=None, options=None):
        self.agents, self.time = ["early"], 0
        return {"early": 0}, {}

    def step(self, actions):
        assert list(actions) == self.agents
        self.time += 1
        self.agents = [["early", "late"], ["late"], ["late"], []][self.time - 1]
        there = dict.fromkeys([*actions, *self.agents], self.time)
        ended = {agent: agent not in self.agents for agent in there}
        return there, dict.fromkeys(there, 1), ended, dict.fromkeys(there, False), {}


def test_each_agents_life_is_an_episode():
    spec = parse(
        "input time: number from obs\ninput move: number from action\ninput rank: number\n"
        "term t = 1000 * terminated + 100 * rank + 10 * move + prev(time)"
    )
    options = {
        "world": Relay,
        "episodes": 2,
        "policy": {"early": lambda obs: 3, "late": lambda obs: 4},
        "inputs": {"rank": lambda env: {"early": 1, "late": 2}},
    }
    assert paid(spec, **options) == [130, 1131, 241, 242, 1243] * 2
    assert mean_return(spec, **options) == (1261 + 1726) / 2


def test_a_parallel_world_is_scored_as_it_pays():
    spec, make = rewardlang.load("indoor/household"), partial(indoor.parallel_env, days=1)
    recording = record(spec, world=partial(make, reward=spec), episodes=1)
    assert len(recording.lengths) == len(make().possible_agents) > 1
    assert replay(spec, recording)[0] == pytest.approx(recording.outcomes["env_reward"], abs=1e-6)
    with pytest.raises(ValueError, match=r"plays one learner.*leave out `learners`"):
        rewardlang.exploit(spec, {"learners": "all", "days": 1}, steps=100)


def test_the_search_and_the_solver_take_functions():
    spec = parse("input x: number\nterm t = -x\nobjective far = x")

    class Choice(Walk):
        def step(self, action):
            self.stride = int(action)
            return super().step(action)

    inputs = {"x": lambda env: env.stride}
    found = rewardlang.exploit(spec, steps=3000, world=lambda: Choice(), inputs=inputs)
    assert (found.verdict, found.best_paid.objective) == ("exploited", 0)
    assert mean_return(spec, recording=found.recording) == -found.recording.lengths[1] / 2

    lake = partial(gymnasium.make, "FrozenLake-v1", is_slippery=False)
    text = "input last: number constant\ninput cell: number from obs\nterm t = cell == last"
    options = {"world": lake, "inputs": {"last": lambda env: env.nrow * env.ncol - 1}}
    assert rewardlang.solve(parse(text), **options).verdict == "agree"
    with pytest.raises(ValueError, match="input `last` is not in the world's table"):
        rewardlang.solve(parse(text.replace(" constant", "")), **options)


def test_the_command_line_names_functions_in_the_current_folder(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [place for place in sys.path if place])
    (tmp_path / "near_rig.py").write_text(
        "import gymnasium\n"
        "def make(g=1):\n    return gymnasium.make('Pendulum-v1', g=g, max_episode_steps=2)\n"
        "def pull(env):\n    return env.g\n"
        "def Near():\n    return make(5).unwrapped\n"
        "gymnasium.register('Near', Near, max_episode_steps=3)\n"
    )
    (tmp_path / "pull.reward").write_text("input pull: number\nterm t = pull")
    command = "score", "pull.reward", "--input", "pull=near_rig:pull", "--episodes", 1, "--json"
    try:
        for words, total in ((("near_rig:make", "--env", "g=7"), 14), (("near_rig:Near",), 15)):
            [found] = json.loads(cli(*command, "--world", *words).output)["scores"].values()
            assert found["episode_return"]["mean"] == total
        assert "is a function" in cli("new", "--world", "near_rig:make").output
        missing = cli(*command, "--world", "near_rig:maker")
        assert missing.exit_code == 2
        assert "cannot load `near_rig:maker`" in missing.output
    finally:
        sys.modules.pop("near_rig", None)
        gymnasium.registry.pop("Near", None)
