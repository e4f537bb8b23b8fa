"""The top-level components as a vector, where MO-Gymnasium expects to find it."""

import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import Autoreset
from wrappers.drivers import vectorised
from wrappers.scripted import Reach, Scripted, box, walk

import rewardlang

SPEC = rewardlang.parse("""
discount 0.5
input x: number from obs[0]
term far weight 2 = x
potential near = -x
group style weight 10 {
    term alive = 1
    blend mixed {
        term high = x > 2
        term low weight 3 = x < 2
    }
}
""")
SHORT, LONG = partial(Scripted, [walk(2, 3)]), partial(Scripted, [walk(4, 1, 2)])
STILL = np.zeros((2, 1))


def vectored(env, spec=SPEC):
    env = rewardlang.RewardWrapper(env, spec, vector_reward=True)
    env.reset()
    return env


def test_each_top_level_component_is_an_element():
    env = vectored(LONG())
    reward = env.step(STILL[0])[1]
    assert reward.tolist() == [2, 3.5, 17.5]
    assert reward.dtype == np.float32
    for holder in (env, env.unwrapped):
        assert (holder.reward_names, holder.reward_dim) == (("far", "near", "style"), 3)
        assert reward in holder.reward_space


def test_a_final_form_adds_its_adjustment():
    env = vectored(LONG(), SPEC.source + "reward = min(total, 1)")
    assert env.reward_names[-1] == "(adjustment)"
    assert env.step(STILL[0])[1].tolist() == [2, 3.5, 17.5, -18.5]


def test_a_dropped_component_keeps_its_place_and_other_names_are_refused():
    env = vectored(LONG())
    env.set_spec(SPEC.without("far", "near", "low"))
    with pytest.raises(rewardlang.RewardError, match=r"\[far, near, style\].*make it \[t\]"):
        env.set_spec("term t = 1")
    env.reset()
    assert env.step(STILL[0])[1].tolist() == [0, 0, 10]


@pytest.mark.parametrize(
    ("mode", "second"), [("sync NEXT_STEP", [0, 0, 0]), ("sync SAME_STEP", [6, 2, 12.5])]
)
def test_a_batch_has_a_row_for_each_environment(mode, second):
    envs = rewardlang.VectorRewardWrapper(vectorised(mode, [SHORT, LONG]), SPEC, vector_reward=True)
    envs.reset()
    assert envs.unwrapped.reward_space.shape == (3,)
    assert envs.step(STILL)[1].tolist() == [[6, 2, 12.5], [2, 3.5, 17.5]]
    assert envs.step(STILL)[1].tolist() == [second, [4, 1, 10]]


def test_an_autoreset_step_pays_a_vector_of_zeros():
    env = vectored(Autoreset(SHORT()))
    env.step(STILL[0])
    assert env.step(STILL[0])[1].tolist() == [0, 0, 0]


def test_an_environment_with_objectives_of_its_own_steps_by_them():
    class Twofold(Scripted):
        reward_dim, reward_space = 2, box(2)

        def step(self, action):
            obs, _, *flags, info = super().step(action)
            return obs, np.ones(2) + np.zeros(self.reward_dim), *flags, info

    env = vectored(Twofold([walk(4, 1, 2)]))
    assert env.step(STILL[0])[1].tolist() == [2, 3.5, 17.5]
    assert env.unwrapped.reward_dim == 3


def test_it_is_rebuilt_and_pickled():
    env = vectored(gymnasium.make("Pendulum-v1"), "term a = 1\nterm b = 2")
    env.set_params({"b.weight": 3})
    for twin in (
        gymnasium.make(EnvSpec.from_json(env.spec.to_json())),
        pickle.loads(pickle.dumps(env)),
    ):
        twin.reset()
        assert twin.step(np.zeros(1, np.float32))[1].tolist() == [1, 6]
        assert twin.unwrapped.reward_dim == 2


def test_hindsight_replay_is_not_given_the_plain_sum():
    with pytest.raises(rewardlang.RewardError, match="vector_reward"):
        vectored(Reach(), "term t = env_reward").compute_reward(np.zeros(2), np.zeros(2), {})
