"""Wrapping changes nothing but the reward, and that is what a plain single environment earns.

Each pipeline is built twice. In one, ours pays a spec. In the other, which never touches it, plain
Python works out the same reward inside each environment, and a stand-in hands it on.
"""

from copy import deepcopy
from functools import cache, partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers import vector
from stable_baselines3.common import atari_wrappers, vec_env
from stable_baselines3.common.monitor import Monitor
from wrappers.drivers import stacked

import rewardlang
from rewardlang import RewardError
from rewardlang.sb3 import VecRewardWrapper

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def box(*shape, dtype=np.float32):
    return spaces.Box(-2, 2, shape, dtype)


class Dice(gymnasium.Env):
    """Shows samples of its space, and ends in every way. Its info is an int, then a float."""

    def __init__(self, observations=None, actions=None):
        self.observation_space = deepcopy(box(3) if observations is None else observations)
        self.action_space = deepcopy(box(2) if actions is None else actions)
        self._buffer, self._info = None, {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1000)))
        self.time = 0
        return self._show(1)

    def step(self, action):
        self.taken, self.time = deepcopy(action), self.time + 1
        terminated = bool(self.np_random.random() < 0.3)
        obs, info = self._show(2 if self.np_random.random() < 0.5 else 1 / 3)
        return obs, 0.1 * self.time, terminated, self.time == 3, info

    def _show(self, share):
        self.shown, self.share = self.observation_space.sample(), share
        self.depth = self.np_random.random()
        return deepcopy(self.shown), {"share": share}


class Thrifty(Dice):
    """Writes every observation into one array."""

    def _show(self, share):
        obs, info = super()._show(share)
        self._buffer = obs if self._buffer is None else self._buffer
        self._buffer[:] = obs
        return self._buffer, info


@pytest.fixture(autouse=True, scope="module")
def registered():
    gymnasium.register("Dice-v0", Dice, max_episode_steps=9)
    yield
    del gymnasium.registry["Dice-v0"]


def spec_text(obs, action, is_inside, has_world):
    return f"""
    {'world "Dice-v0"' * has_world}
    discount 0.5
    input x: number from obs{obs}
    input push: number from action{action}
    input share: number from info.share
    {"input depth: number from env.depth" if is_inside else "let depth = 0"}
    term now = x + 3 * push + 5 * share + 7 * depth + 11 * step
    term before = 13 * prev(share) + 17 * prev(depth)
    term ending = 19 * terminated + 23 * (truncated {"" if is_inside else "and not terminated"})
    {"" if has_world else "term own = 29 * (env_reward > 0.1)"}
    potential height = x
    """


class ByHand(gymnasium.Wrapper):
    """`spec_text`, from the attributes of the environment."""

    def __init__(self, env, obs, action, is_inside, has_world):
        super().__init__(env)
        self.x, self.push, self.is_inside, self.has_world = obs, action, is_inside, has_world

    def state(self):
        dice = self.unwrapped
        return float(self.x(dice.shown)), dice.share, dice.depth * self.is_inside

    def reset(self, **arguments):
        result = self.env.reset(**arguments)
        self.last, self.steps, self.has_ended = self.state(), 0, False
        return result

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        if self.has_ended:  # Under `Autoreset`.
            self.last, self.steps, self.has_ended = self.state(), 0, False
            return obs, reward, terminated, truncated, {**info, "pay": 0.0}
        (x, share, depth), last, self.steps = self.state(), self.last, self.steps + 1
        pay = x + 3 * float(self.push(self.unwrapped.taken)) + 5 * share + 7 * depth
        pay += 11 * self.steps + 13 * last[1] + 17 * last[2] + 19 * terminated
        pay += 23 * (truncated and (self.is_inside or not terminated))
        pay += 29 * (not self.has_world and reward > 0.1)
        pay += 0.5 * x * (not terminated) - last[0]
        self.last, self.has_ended = (x, share, depth), terminated or truncated
        return deepcopy(obs), reward, terminated, truncated, {**info, "pay": float(pay)}


class SingleStandIn(gymnasium.Wrapper):
    def step(self, action):
        obs, _, *flags, info = self.env.step(action)
        return obs, info["pay"], *flags, info


class VectorStandIn(VectorWrapper):
    def step(self, actions):
        obs, _, *flags, info = self.env.step(actions)
        pay = sum(part.get("pay", np.zeros(SIZE)) for part in (info, info.get("final_info", {})))
        return obs, pay, *flags, info


class VecStandIn(vec_env.VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        obs, _, dones, infos = self.venv.step_wait()
        return obs, np.array([info["pay"] for info in infos]), dones, infos


# A wrapper that changes less must not be taken for the next one, whose name it has.
NAMESAKE = type("Doubled", (gymnasium.RewardWrapper,), {})


class Doubled(gymnasium.Wrapper):
    """Changes both ways, in place, and says so neither by its class nor by its spaces."""

    def step(self, action):
        obs, *rest = self.env.step(action / 2)
        obs *= 2
        return obs, *rest


SIZE = 2
parsed = cache(rewardlang.parse)
SINGLE = {
    "TimeLimit": partial(wrappers.TimeLimit, max_episode_steps=2),
    "Autoreset": wrappers.Autoreset,
    "OrderEnforcing": wrappers.OrderEnforcing,
    "RecordEpisodeStatistics": wrappers.RecordEpisodeStatistics,
    "Monitor": Monitor,
    "RepeatAction": lambda env: wrappers.RepeatAction(env, 2),
    "NormalizeReward": wrappers.NormalizeReward,
    "ClipReward": partial(wrappers.ClipReward, min_reward=0, max_reward=30),
    "TransformReward": partial(wrappers.TransformReward, func=lambda reward: reward / 2),
    "ClipRewardEnv": atari_wrappers.ClipRewardEnv,
}
SINGLE_HIDING = {
    "NormalizeObservation": wrappers.NormalizeObservation,
    "FrameStackObservation": partial(wrappers.FrameStackObservation, stack_size=3),
    "TimeAwareObservation": lambda env: wrappers.TimeAwareObservation(env),
    "DelayObservation": partial(wrappers.DelayObservation, delay=1),
    "RescaleObservation": lambda env: wrappers.RescaleObservation(env, 0.0, 1.0),
    "ReshapeObservation": partial(wrappers.ReshapeObservation, shape=(3, 1)),
    "DtypeObservation": partial(wrappers.DtypeObservation, dtype=np.int32),
    "MaxAndSkipObservation": partial(wrappers.MaxAndSkipObservation, skip=2),
    "MaxAndSkipEnv": partial(atari_wrappers.MaxAndSkipEnv, skip=2),
    "ClipAction": wrappers.ClipAction,
    "RescaleAction": lambda env: wrappers.RescaleAction(env, np.float32(-9), np.float32(9)),
    "StickyAction": partial(wrappers.StickyAction, repeat_action_probability=0.5),
    "Doubled": Doubled,
}
VECTOR = {
    "RecordEpisodeStatistics": vector.RecordEpisodeStatistics,
    "NormalizeReward": vector.NormalizeReward,
    "ClipReward": partial(vector.ClipReward, min_reward=0, max_reward=30),
    "DictInfoToList": vector.DictInfoToList,
}
VECTOR_HIDING = {
    "NormalizeObservation": vector.NormalizeObservation,
    "RescaleObservation": lambda env: vector.RescaleObservation(env, 0.0, 1.0),
    "ReshapeObservation": partial(vector.ReshapeObservation, shape=(3, 1)),
    "ClipAction": vector.ClipAction,
    "RescaleAction": lambda env: vector.RescaleAction(env, np.float32(-9), np.float32(9)),
}
VEC = {
    "VecMonitor": vec_env.VecMonitor,
    "VecCheckNan": vec_env.VecCheckNan,
    "VecNormalize rewards": partial(vec_env.VecNormalize, norm_obs=False),
}
VEC_HIDING = {
    "VecNormalize": vec_env.VecNormalize,
    "VecFrameStack": partial(vec_env.VecFrameStack, n_stack=3),
}


def same(env):
    return env


def batch(mode, make):
    kind, *options = mode.split()
    if kind == "single":
        return make()
    makers = [(lambda: rewardlang.CaptureWrapper(make())) if "captured" in options else make] * SIZE
    if kind == "dummy":
        return vec_env.DummyVecEnv(makers)
    if kind == "subproc":
        return vec_env.SubprocVecEnv(makers, "fork")
    autoreset = AutoresetMode[options[0]]
    if kind == "sync":
        return SyncVectorEnv(makers, autoreset_mode=autoreset)
    is_shared = make().observation_space.shape is not None
    return AsyncVectorEnv(makers, is_shared, context="fork", autoreset_mode=autoreset)


def play(env, actions):
    """Everything that it returns."""
    if isinstance(env, vec_env.VecEnv):
        env.seed(0)
        seen = [env.reset()]
        for pair in actions:
            seen.append(deepcopy(env.step(pair if actions.is_nested else np.array(pair))))
        return seen
    seen = [deepcopy(env.reset(seed=0))]
    is_single = isinstance(env, gymnasium.Env)
    for pair in actions:
        seen.append(deepcopy(env.step(pair[0] if is_single else stacked(actions.space, pair))))
        ended = np.logical_or(*seen[-1][2:4])
        if is_single and ended and "Autoreset" not in str(env):
            seen.append(deepcopy(env.reset()))
        elif env.metadata.get("autoreset_mode") == AutoresetMode.DISABLED and ended.any():
            seen.append(deepcopy(env.reset(options={"reset_mask": ended})))
    return seen


class Actions(list):
    def __init__(self, space):
        self.space, self.is_nested = space, space.shape is None
        source = spaces.Box(-3, 3, (2,)) if space == box(2) else deepcopy(space)
        source.seed(0)
        super().__init__([source.sample() for _ in range(SIZE)] for _ in range(10))


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        added = {"pay", "reward_terms", "episode_reward_terms", "t"}
        keys = [{key for key in part if key.lstrip("_") not in added} for part in (ours, theirs)]
        assert keys[0] == keys[1]
        for key in keys[0]:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, tuple | list) or getattr(theirs, "dtype", None) == np.dtype(object):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif theirs is None or isinstance(theirs, str):
        assert ours == theirs
    else:
        assert np.asarray(ours).dtype.kind == np.asarray(theirs).dtype.kind
        if not np.array_equal(ours, theirs):  # Which is many times quicker.
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)


def compare(mode, make, inner=same, below=same, above=same, obs=None, action=None, world=True):
    """`inner` is round each environment, and `below` and `above` are next to ours."""
    kind = mode.split()[0]
    is_inside = kind not in ("async", "subproc") or "captured" in mode
    (obs_path, read_obs), (action_path, read_action) = obs or FIRST, action or FIRST
    text = spec_text(obs_path, action_path, is_inside, world)
    ours, stand_in = rewardlang.VectorRewardWrapper, VectorStandIn
    if kind == "single":
        ours, stand_in = rewardlang.RewardWrapper, SingleStandIn
    elif kind in ("dummy", "subproc"):
        ours, stand_in = VecRewardWrapper, VecStandIn
    actions = Actions(make().action_space)
    envs = batch(mode, lambda: inner(make()))
    try:
        played = play(above(ours(below(envs), parsed(text))), actions)
    finally:
        envs.close()
    plain = mode.replace("async", "sync").replace("subproc", "dummy").replace(" captured", "")
    envs = batch(plain, lambda: ByHand(inner(make()), read_obs, read_action, is_inside, world))
    assert_same(played, play(above(stand_in(below(envs))), actions))


FIRST = "[0]", lambda value: value[0]
WHOLE = "", lambda value: value
IN_PROCESS = ["sync NEXT_STEP", "sync SAME_STEP", "sync DISABLED", "dummy"]
CAPTURED = ["async SAME_STEP captured", "subproc captured"]
BARE = ["async NEXT_STEP", "subproc"]
dice = partial(gymnasium.make, "Dice-v0", disable_env_checker=True)


def offered(name):
    if name == "RepeatAction" and not hasattr(wrappers, name):
        pytest.skip("this Gymnasium does not have it")
    return (SINGLE | SINGLE_HIDING)[name]


@pytest.mark.parametrize("side", ["below", "above"])
@pytest.mark.parametrize("name", SINGLE | SINGLE_HIDING)
def test_a_wrapper_of_one_environment(name, side):
    if side == "below":
        compare("single", dice, inner=offered(name))
    elif name == "TimeLimit":
        with pytest.raises(RewardError, match="TimeLimit inside"):
            compare("single", dice, above=offered(name))
    else:
        compare("single", dice, above=offered(name))


@pytest.mark.parametrize("name", SINGLE | SINGLE_HIDING)
def test_a_wrapper_inside_a_batch(name):
    # The modes take turns, since a worker is slow to start.
    turn = list(SINGLE | SINGLE_HIDING).index(name)
    for mode in (IN_PROCESS[turn % 3], "dummy"):
        compare(mode, dice, inner=offered(name))
    if turn // 2 % 2:
        compare(CAPTURED[turn % 2], dice, inner=offered(name))
    elif name in SINGLE:
        compare(BARE[turn % 2], dice, inner=offered(name))
    else:
        with pytest.raises(RewardError, match=f"{name} may change it.*outside"):
            compare(BARE[turn % 2], dice, inner=offered(name))


def pipelines(modes, plain, hiding):
    return [
        pytest.param(mode, name, wrap, name in hiding, id=f"{mode}, {name}")
        for mode in modes
        for name, wrap in (plain | hiding).items()
    ]


@pytest.mark.parametrize(
    ("mode", "name", "wrap", "is_hiding"),
    pipelines(
        ["sync NEXT_STEP", "async NEXT_STEP", "async NEXT_STEP captured"], VECTOR, VECTOR_HIDING
    )
    + pipelines(
        ["sync SAME_STEP", "sync DISABLED"], {"statistics": vector.RecordEpisodeStatistics}, {}
    )
    + pipelines(["dummy", "subproc", "subproc captured"], VEC, VEC_HIDING),
)
def test_a_wrapper_of_a_batch(mode, name, wrap, is_hiding):
    if mode in ("sync NEXT_STEP", "sync SAME_STEP", "dummy"):
        compare(mode, dice, above=wrap)
    if name == "DictInfoToList" or (is_hiding and mode in BARE):
        with pytest.raises(RewardError, match=f"put {name} outside"):
            compare(mode, dice, below=wrap)
    else:
        compare(mode, dice, below=wrap)


class NeverEmpty(spaces.Sequence):
    def sample(self, mask=None, **others):
        return super().sample((int(self.np_random.integers(1, 4)), None))


def never_empty(space):
    return NeverEmpty(space, stack=space.shape == ())


SPACES = {
    "Box": (box(3, dtype=np.float64), FIRST),
    "scalar Box": (box(), WHOLE),
    "image": (spaces.Box(0, 255, (2, 2, 3), np.uint8), ("[1, 0, 2]", lambda value: value[1, 0, 2])),
    "Discrete": (spaces.Discrete(5, start=-2), WHOLE),
    "MultiDiscrete": (spaces.MultiDiscrete([4, 5], start=[-1, 0]), FIRST),
    "MultiBinary": (spaces.MultiBinary(3), FIRST),
    "Dict": (spaces.Dict(a=box(), _a=spaces.Discrete(2)), (".a", lambda value: value["a"])),
    "Tuple": (spaces.Tuple([box(2), box(2)]), ("[1][0]", lambda value: value[1][0])),
}
# Stable-Baselines3 cannot batch these.
UNSTACKED = {
    "nested": (spaces.Dict(a=spaces.Tuple([box(), box()])), (".a[1]", lambda value: value["a"][1])),
    "Sequence": (never_empty(box()), FIRST),
    "Sequence of vectors": (never_empty(box(2)), ("[0][1]", lambda value: value[0][1])),
    "Graph": (spaces.Graph(box(2), None), (".nodes[0, 1]", lambda value: value.nodes[0, 1])),
    "OneOf": (spaces.OneOf([box(2), box(3)]), ("[1][0]", lambda value: value[1][0])),
    "Text": (spaces.Tuple([spaces.Text(4), box()]), ("[1]", lambda value: value[1])),
    "Dict of a Sequence": (
        spaces.Dict(a=never_empty(box())),
        (".a[0]", lambda value: value["a"][0]),
    ),
}


@pytest.mark.parametrize("name", SPACES | UNSTACKED)
def test_every_kind_of_space(name):
    space, path = (SPACES | UNSTACKED)[name]
    modes = ["single", *IN_PROCESS[:3], "async SAME_STEP"]
    for mode in modes + ["dummy", "subproc"] * (name in SPACES):
        compare(mode, partial(Dice, space, space), obs=path, action=path, world=False)


@pytest.mark.parametrize("mode", ["single", *IN_PROCESS, *CAPTURED])
def test_an_environment_that_reuses_its_buffer(mode):
    compare(mode, Thrifty, world=False)
