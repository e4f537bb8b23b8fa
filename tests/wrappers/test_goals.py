"""`compute_reward` answers with the spec, so that HER relabels with it."""

import numpy as np
import pytest
from stable_baselines3 import DQN, HerReplayBuffer
from stable_baselines3.common.envs import BitFlippingEnv
from wrappers.drivers import wrapped
from wrappers.scripted import Reach

from rewardlang import RewardError, RewardWrapper
from rewardlang.sb3 import check_pipeline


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
        ("input won: bool from info.is_success\nterm t = won", "won.*new goal"),
        ("term t = prev(goal[0])", "prev.*new goal"),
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


def her(env, **buffer):
    return DQN(
        "MultiInputPolicy",
        env,
        replay_buffer_class=HerReplayBuffer,
        replay_buffer_kwargs=buffer,
        buffer_size=200,
        learning_starts=50,
        policy_kwargs={"net_arch": [8]},
        seed=0,
    )


EARLIER = "term past = 7 * push + 100 * time + 1000 * step + 10 * prev(here[0])\n"


@pytest.mark.parametrize("mode", ["single", "sb3 dummy"])
def test_her_trains_on_the_spec(mode):
    env = wrapped(mode, NEAR + EARLIER + "term e = effort", [Reach, Reach])
    batch = her(env, copy_info_dict=True).learn(60).replay_buffer.sample(100)
    here, goal = (batch.next_observations[key][:, 0] for key in ("achieved_goal", "desired_goal"))
    # Real goals are 20 or more away, and an episode gets no farther than 10.
    assert 0 < (goal <= 10).sum() < 100
    time, before = batch.next_observations["observation"][:, 1], batch.observations["achieved_goal"]
    expected = -3 * abs(here - goal) + 8 * batch.actions[:, 0] + 1100 * time + 10 * before[:, 0]
    assert batch.rewards[:, 0].tolist() == expected.tolist()


def test_a_vector_environments_info_serves_too():
    envs = wrapped("sync NEXT_STEP", NEAR + EARLIER, [Reach, Reach])
    envs.reset(seed=0)
    obs, *_, info = envs.step(np.array([0, 1]))
    goals = obs["achieved_goal"]
    assert envs.compute_reward(goals, goals, info).tolist() == [1100, 1107]


def test_a_buffer_that_drops_the_infos_is_refused_before_training():
    with pytest.raises(RewardError, match=r"push.*copy_info_dict"):
        check_pipeline(her(RewardWrapper(Reach(), NEAR + "term t = push")))


def test_her_relabels_discrete_goals():
    spec = """
    input here: number from obs.achieved_goal
    input goal: number from obs.desired_goal
    term t = 5 if here == goal else -2
    """
    model = her(RewardWrapper(BitFlippingEnv(4, discrete_obs_space=True), spec)).learn(40)
    batch = model.replay_buffer.sample(100)
    reached = batch.next_observations["achieved_goal"] == batch.next_observations["desired_goal"]
    assert 0 < reached.sum() < 100
    assert batch.rewards.tolist() == (7 * reached - 2).tolist()
