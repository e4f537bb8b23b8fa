"""`compute_reward` answers with the spec, so that HER relabels with it."""

import numpy as np
import pytest
from stable_baselines3 import DQN, HerReplayBuffer
from wrappers.drivers import wrapped
from wrappers.scripted import Reach

from rewardlang import RewardError


@pytest.fixture(params=["single", "sync NEXT_STEP", "sb3 dummy"])
def mode(request):
    return request.param


GOALS = """
discount 0.99
input here: vector[2] from obs.achieved_goal
input goal: vector[2] from obs.desired_goal
input effort: number from info.effort
input time: number from obs.observation[1]
input push: number from action
input place: number from env.place
param k = 3
"""
NEAR = GOALS + "term near weight -k = distance(here, goal)\n"
ACHIEVED, DESIRED = np.array([[0.0, 0], [1, 1], [2, 0]]), np.array([[3.0, 4], [1, 1], [0, 0]])
INFOS = [{"effort": 1.0}, {"effort": 2.0}, {"effort": 4.0}]


def relabel(env, *arguments):
    if hasattr(env, "env_method"):
        (answer,) = env.env_method("compute_reward", *arguments, indices=[0])
        return answer
    return env.compute_reward(*arguments)


@pytest.mark.parametrize("infos", [INFOS, np.array(INFOS)], ids=["list", "array"])
def test_a_batch_is_relabelled_from_goals_infos_and_progress(mode, infos):
    env = wrapped(
        mode, NEAR + "term own weight 100 = env_reward\nterm e = effort * progress", [Reach]
    )
    env.progress = 0.5
    assert relabel(env, ACHIEVED, DESIRED, infos).tolist() == [-114.5, 1, -104]


def test_one_goal_gives_one_number(mode):
    env = wrapped(mode, NEAR + "term e = effort", [Reach])
    paid = relabel(env, ACHIEVED[0], DESIRED[0], INFOS[0])
    assert (np.shape(paid), paid) == ((), -14)


def test_relabelling_follows_new_params(mode):
    env = wrapped(mode, NEAR, [Reach])
    relabel(env, ACHIEVED, DESIRED, INFOS)
    env.set_params(k=1)
    assert relabel(env, ACHIEVED, DESIRED, INFOS).tolist() == [-5, 0, -2]


def test_a_metric_does_not_stand_in_the_way(mode):
    env = wrapped(mode, NEAR + "metric clock = time + step", [Reach])
    assert relabel(env, ACHIEVED, DESIRED, INFOS).tolist() == [-15, 0, -6]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("term t = time", "time"),
        ("term t = push", "push"),
        ("term t = place", "place"),
        ("term t = step", "step"),
        ("term t = terminated", "terminated"),
        ("term t = prev(here[0])", "prev"),
        ("term t = once(here[0] > 1)", "once"),
        ("memory far start 0 next far + 1\nterm t = far", "memory|far"),
        ("potential pull = here[0]", "potential|pull|prev"),
    ],
)
def test_a_spec_that_needs_more_is_refused(mode, line, named):
    env = wrapped(mode, NEAR + line, [Reach])
    with pytest.raises(RewardError, match=named):
        relabel(env, ACHIEVED, DESIRED, INFOS)


def test_the_empty_infos_that_her_passes_by_default_name_the_fix(mode):
    env = wrapped(mode, NEAR + "term e = effort", [Reach])
    with pytest.raises(RewardError, match="copy_info_dict"):
        relabel(env, ACHIEVED, DESIRED, [{}] * 3)


@pytest.mark.parametrize("mode", ["single", "sb3 dummy"])
def test_her_trains_on_the_spec(mode):
    model = DQN(
        "MultiInputPolicy",
        wrapped(mode, NEAR + "term e = effort", [Reach, Reach]),
        replay_buffer_class=HerReplayBuffer,
        replay_buffer_kwargs={"copy_info_dict": True},
        buffer_size=200,
        learning_starts=30,
        policy_kwargs={"net_arch": [8]},
        seed=0,
    )
    batch = model.learn(60).replay_buffer.sample(100)
    here, goal = (batch.next_observations[key][:, 0] for key in ("achieved_goal", "desired_goal"))
    # Real goals are 20 or more away, and an episode gets no farther than 10.
    assert 0 < (goal <= 10).sum() < 100
    expected = -3 * abs(here - goal) + batch.actions[:, 0]
    assert batch.rewards[:, 0].tolist() == expected.tolist()
