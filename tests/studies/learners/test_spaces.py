"""A learner is taught in the environment's own spaces, or the one that it cannot take is named."""

import json
from contextlib import closing
from copy import deepcopy

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rewardlang
from rewardlang.rollouts.simulators import find_simulator
from rewardlang.studies.learners.algorithms import make_envs
from rewardlang.studies.learners.spaces import counted_from_zero

pytestmark = pytest.mark.usefixtures("no_report")

BOX, TWO = spaces.Box(0, 2, (1,)), spaces.Discrete(2)
SPEC = 'world "Echo-v0"\ndiscount 0.1\nterm a = env_reward'


@pytest.fixture
def echo():
    """Registers an environment that pays minus its action, and returns the actions it is sent."""
    sent = []

    def register(observations, actions, shown=None):
        class Echo(gymnasium.Env):
            observation_space, action_space = observations, actions

            def reset(self, *, seed=None, options=None):
                return observations.sample() if shown is None else deepcopy(shown), {}

            def step(self, action):
                sent.append(np.ravel(action).tolist())
                return self.reset()[0], -float(np.sum(action)), False, False, {}

        gymnasium.register("Echo-v0", Echo, max_episode_steps=2)
        return sent

    yield register
    del gymnasium.registry["Echo-v0"]


@pytest.mark.parametrize(
    ("actions", "algorithm", "options", "expected"),
    [
        (spaces.Discrete(3, start=-1), "A2C", {}, [-1]),
        (spaces.Discrete(3, start=-1), "DQN", {"learning_starts": 40, "buffer_size": 200}, [-1]),
        (spaces.MultiDiscrete([3, 3], start=[-1, 5]), "A2C", {}, [-1, 5]),
    ],
)
def test_actions_that_do_not_start_at_0(echo, tmp_path, actions, algorithm, options, expected):
    sent = echo(spaces.Discrete(2, start=4), actions, 5)
    options = {"learning_rate": 0.1, "net_arch": [], "n_envs": 2, **options}
    results = rewardlang.train(
        rewardlang.parse(SPEC), tmp_path, algorithm=algorithm, steps=200, episodes=1,
        hyperparameters=options,
    )  # fmt: skip
    [run] = results.variants[0].runs
    assert {action[0] for action in sent} == {-1, 0, 1}
    assert run.scores == [-2 * sum(expected)]
    sent.clear()
    rewardlang.record(world="Echo-v0", policy=results.model_path(run), episodes=1)
    assert sent[-2:] == [expected] * 2


def test_a_run_with_no_record_was_taught_other_actions_and_is_not_reused(echo, tmp_path):
    echo(BOX, spaces.Discrete(3, start=-1))
    options = {"algorithm": "A2C", "steps": 1, "episodes": 1, "hyperparameters": {"n_envs": 1}}
    rewardlang.train(rewardlang.parse(SPEC), tmp_path, **options)
    [path] = tmp_path.glob("runs/*/run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"environment": None}))
    again = rewardlang.train(rewardlang.parse(SPEC), tmp_path, **options)
    assert again.variants[0].run_ids != [path.parent.name]


def test_the_learner_sees_an_index_and_the_spec_the_observation(echo):
    echo(spaces.Dict(k=spaces.Discrete(3, start=5)), TWO, {"k": 7})
    spec = rewardlang.parse('world "Echo-v0"\nterm a = obs.k')
    with closing(counted_from_zero(make_envs(spec, find_simulator("Echo-v0"), {}, 1))) as envs:
        assert envs.reset()["k"] == [2]
        *_, (seen, paid, _, [info]) = (envs.step(np.zeros(1, int)) for _ in range(2))
    assert (seen["k"], info["terminal_observation"]["k"], paid) == ([2], 2, [7])


@pytest.mark.parametrize(
    ("observations", "actions", "cause"),
    [
        (spaces.Dict(i=spaces.Box(0, 255, (7, 7, 3), np.uint8)), TWO, "`i` is an image"),
        (spaces.Dict(t=spaces.Text(4)), TWO, "`t` is in Text.*FilterObservation"),
        (spaces.Box(0, 1, ()), TWO, "observation is in Box.*FlattenObservation"),
        (spaces.Tuple([BOX, TWO]), TWO, "Tuple.*FlattenObservation"),
        (spaces.Dict(d=spaces.Dict(b=BOX)), TWO, "`d` is in Dict"),
        (spaces.Sequence(BOX), TWO, "Sequence"),
        (spaces.MultiDiscrete([[2, 2], [2, 2]]), TWO, "MultiDiscrete"),
        (BOX, spaces.Dict(a=TWO), "actions are in Dict"),
    ],
)
def test_a_space_that_cannot_be_learned_in_is_named(echo, tmp_path, observations, actions, cause):
    echo(observations, actions)
    with pytest.raises(ValueError, match=cause):
        rewardlang.train(rewardlang.parse(SPEC), tmp_path / "out")
    assert not (tmp_path / "out").exists()
