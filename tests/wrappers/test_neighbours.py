"""What lies beneath and round a wrapper is neither changed nor misread."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import PendulumEnv
from gymnasium.envs.registration import WrapperSpec
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.wrappers import MaxAndSkipObservation, TimeLimit, TransformObservation
from pettingzoo.test.example_envs import generated_agents_parallel_v0
from stable_baselines3 import A2C, DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from wrappers.drivers import vectorised, wrapped
from wrappers.scripted import Moment, Scripted, box, episode, walk

import rewardlang
from rewardlang import CaptureWrapper, RewardError, RewardWrapper, VectorRewardWrapper
from rewardlang.sb3 import NativeVecEnv, RewardCallback, VecRewardWrapper

STILL = np.zeros((1, 1), np.float32)
GRAVITY = "input g: number from env.g\nterm t = g"


@pytest.mark.parametrize(
    "make",
    [
        lambda: VecRewardWrapper(DummyVecEnv([PendulumEnv]), GRAVITY),
        lambda: DummyVecEnv([lambda: RewardWrapper(PendulumEnv(), GRAVITY)]),
        lambda: VecRewardWrapper(
            vectorised("sb3 subproc", [lambda: CaptureWrapper(PendulumEnv())]), GRAVITY
        ),
    ],
)
def test_set_attr_reaches_the_environment(make):
    results = []
    for venv in (make(), DummyVecEnv([PendulumEnv])):
        venv.seed(0), venv.reset(), venv.set_attr("g", 0.0)
        results.append(venv.step(STILL))
        assert venv.get_attr("g") == [0]
        venv.close()
    assert results[0][0].tolist() == results[1][0].tolist()
    assert results[0][1] == 0


@pytest.mark.parametrize("mode", ["sync SAME_STEP", "sb3 dummy"])
def test_the_sub_environments_stay_as_they_were(mode):
    envs = wrapped(mode, GRAVITY, [PendulumEnv])
    envs.reset(), envs.step(STILL)
    [env] = envs.unwrapped.envs
    assert type(env) is PendulumEnv
    assert not {"step", "reset", "_add_info"} & {*vars(env), *vars(envs.unwrapped)}


@pytest.mark.parametrize("mode", ["sync NEXT_STEP", "sb3 dummy"])
def test_two_reward_wrappers_each_read_their_own_inputs(mode):
    wrap = VecRewardWrapper if "sb3" in mode else VectorRewardWrapper
    envs = wrapped(mode, GRAVITY, [PendulumEnv])
    envs = wrap(envs, "input m: number from env.m\nterm t = env_reward + m")
    envs.reset()
    assert envs.step(STILL)[1] == 10 + 1


def test_a_setting_cannot_seem_to_be_set_on_a_native_world():
    with pytest.raises(ValueError, match="setting"):
        NativeVecEnv("arena/sparse", 1).set_attr("slip", 0.5)


class Tenfold(VectorWrapper):
    def step(self, actions):
        *rest, info = self.env.step(actions)
        return *rest, {**info, "v": 10 * info["v"]}


@pytest.mark.parametrize("mode", ["sync NEXT_STEP", "async NEXT_STEP"])
def test_an_info_is_each_environments_own_unless_a_wrapper_has_changed_it(mode):
    moments = [Moment(info={"v": v, "w": w}) for v, w in ((2.0, 1), (3.0, 1 / 3))]
    envs = Tenfold(vectorised(mode, [partial(Scripted, [episode(m, m)]) for m in moments]))
    spec = "input v: number from info.v\ninput w: number from info.w\nterm t = v + w"
    envs = VectorRewardWrapper(envs, spec)
    envs.reset()
    assert envs.step(np.zeros((2, 1)))[1].tolist() == [21, 30 + 1 / 3]
    envs.close()


SPIN = 'world "Pendulum-v1"\nterm t = obs[2]'


@pytest.mark.parametrize("under", [VecNormalize, partial(VecFrameStack, n_stack=4)])
def test_a_world_is_read_beneath_what_changes_its_observations(under):
    plain = gymnasium.make("Pendulum-v1")
    venv = VecRewardWrapper(under(make_vec_env("Pendulum-v1", 1, seed=0)), SPIN)
    plain.reset(seed=0), venv.reset()
    assert [venv.step(STILL)[1][0] for _ in range(3)] == [
        plain.step(STILL[0])[0][2] for _ in range(3)
    ]


def tripled(env):
    return TransformObservation(env, lambda obs: 3 * obs, None)


def test_without_a_world_the_wrapped_observation_is_read():
    env = RewardWrapper(tripled(Scripted([walk(0, 2)])), "input x: number from obs[0]\nterm t = x")
    env.reset()
    assert env.step(STILL[0])[1] == 6


@pytest.mark.parametrize("is_entry_point", [True, False])
def test_a_registered_wrapper_is_part_of_its_world(monkeypatch, is_entry_point):
    lap = partial(Scripted, [walk(0, 2)])
    recipe = gymnasium.envs.registration.EnvSpec("Tripled-v0", lambda: tripled(lap()))
    if not is_entry_point:
        settings = {"func": lambda obs: 3 * obs, "observation_space": None}
        added = WrapperSpec(
            "TransformObservation", "gymnasium.wrappers:TransformObservation", settings
        )
        recipe.entry_point, recipe.additional_wrappers = lambda: lap(), (added,)
    monkeypatch.setitem(gymnasium.registry, "Tripled-v0", recipe)
    env = RewardWrapper(
        tripled(gymnasium.make("Tripled-v0")), 'world "Tripled-v0"\nterm t = obs[0]'
    )
    env.reset()
    obs, reward, *_ = env.step(STILL[0])
    assert (obs.tolist(), reward) == ([18], 6)


def test_a_normalised_reward_is_not_taken_for_the_worlds():
    with pytest.raises(RewardError, match="put VecNormalize outside"):
        VecRewardWrapper(VecNormalize(make_vec_env("Pendulum-v1")), SPIN + " + env_reward")


def test_a_native_batch_cannot_be_read_beneath_a_wrapper():
    envs = gymnasium.wrappers.vector.NormalizeObservation(gymnasium.make_vec("CartPole-v1", 2))
    with pytest.raises(RewardError, match="NormalizeObservation may change it"):
        VectorRewardWrapper(envs, 'world "CartPole-v1"\nterm t = obs[0]')


def test_a_hidden_truncation_is_refused_where_it_would_matter():
    venv = vectorised("sb3 subproc", [partial(Scripted, [walk(0, 1, end="both")])])
    with pytest.raises(RewardError, match="CaptureWrapper"):
        VecRewardWrapper(venv, "term t = truncated")
    venv = VecRewardWrapper(venv, "term t = terminated or truncated")
    venv.reset()
    assert venv.step(STILL)[1] == 1
    venv.close()


class Twice(gymnasium.Wrapper):
    """Also takes a step of its own at reset, which nobody is paid for."""

    def reset(self, **arguments):
        self.env.reset(**arguments)
        obs, *_, info = self.env.step(STILL[0])
        return obs, info

    def step(self, action):
        first = self.env.step(action)[1]
        obs, reward, *rest = self.env.step(action)
        return obs, first + reward, *rest


def trained(env, *steps):
    model = A2C("MlpPolicy", env, n_steps=1, policy_kwargs={"net_arch": []})
    for count in steps:
        model.learn(count, callback := RewardCallback(), reset_num_timesteps=False)
    return [episode["r"] for episode in model.ep_info_buffer], list(callback._recent)


def lap(steps, spec="term alive = 1\nmetric m = step"):
    return RewardWrapper(Scripted([walk(*range(steps + 1))]), spec)


def test_under_a_frame_skip_the_log_is_the_pay():
    with pytest.warns(UserWarning, match="MaxAndSkipObservation is a frame skip"):
        paid, logged = trained(MaxAndSkipObservation(lap(8), 4), 4)
    assert paid == [8, 8]
    assert logged == [{"total": 8, "terms/alive": 8, "metrics/m": 4.5}] * 2


def test_so_it_is_under_a_skip_of_ones_own():
    with pytest.warns(UserWarning, match="frame skip"):
        paid, logged = trained(Twice(lap(5)), 6)
    assert paid == [4, 4, 4]
    assert {episode["total"] for episode in logged} == {4}


def test_an_episode_that_spans_two_trainings_is_logged_whole():
    assert trained(lap(3), 2, 1)[1][0]["total"] == 3


def test_a_time_limit_that_the_spec_cannot_see_is_refused():
    env = RewardWrapper(gymnasium.make("Pendulum-v1"), "term t = truncated")
    TimeLimit(env, 200).reset()
    with pytest.raises(RewardError, match="put the TimeLimit inside"):
        DummyVecEnv([lambda: TimeLimit(env, 199)]).reset()


def test_a_replay_buffer_stores_the_specs_reward_over_a_normaliser():
    venv = VecRewardWrapper(VecNormalize(make_vec_env("CartPole-v1")), "term t = 7")
    model = DQN("MlpPolicy", venv, buffer_size=4, policy_kwargs={"net_arch": []})
    with pytest.warns(UserWarning, match="norm_reward=False"):
        model.learn(4, RewardCallback())
    assert model.replay_buffer.rewards.tolist() == [[7]] * 4


class Clocks(VectorEnv):
    """Its observations do not show which rows were reset."""

    num_envs, single_action_space, single_observation_space = 2, box(1), box(1)

    def __init__(self, mask_of):
        self.steps, self.mask_of = np.zeros(2), mask_of

    def reset(self, *, seed=None, options=None):
        self.steps[self.mask_of(options) if options else ...] = 0
        return np.zeros((2, 1)), {}

    def step(self, actions):
        self.steps += 1
        # A reward for each of three objectives.
        return np.zeros((2, 1)), np.ones((2, 3)), np.zeros(2, bool), np.zeros(2, bool), {}


def after_a_masked_reset(envs):
    envs = VectorRewardWrapper(envs, "term t = step")
    actions = np.zeros(2, int)
    envs.reset(seed=0), envs.step(actions)
    envs.reset(options={"reset_mask": np.array([True, False])})
    return envs.step(actions)[1].tolist()


@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.make_vec("CartPole-v1", 2),
        lambda: Clocks(lambda options: ...),
        lambda: Clocks(lambda options: options["reset_mask"]),
    ],
)
def test_the_episodes_that_restart_are_those_that_the_environment_reset(make):
    envs = make()
    assert after_a_masked_reset(envs) == envs.unwrapped.steps.tolist()


def test_a_mask_that_may_have_been_ignored_is_refused():
    with pytest.raises(RewardError, match="reset_mask"):
        after_a_masked_reset(Clocks(lambda options: dict(options) and ...))


def test_a_reward_of_several_numbers_matters_only_if_it_is_read(drive):
    script = [episode(*[Moment(reward=np.ones(2))] * 3)]
    assert drive("term t = step", script).rewards() == [[1, 2]]
    with pytest.raises(RewardError, match=r"`env_reward`.*\(2,\)"):
        drive("term t = env_reward", script).step()


def test_agents_must_be_listed():
    env = generated_agents_parallel_v0.parallel_env()
    with pytest.raises(RewardError, match="no `possible_agents`"):
        rewardlang.ParallelRewardWrapper(env, "term t = 1")
    env.possible_agents = []
    with pytest.raises(RewardError, match="not in `possible_agents`"):
        rewardlang.ParallelRewardWrapper(env, "term t = 1").reset()
