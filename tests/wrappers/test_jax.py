"""The JAX wrappers on small stand-ins. `make integration-jax` has the real libraries."""

import pickle
import re
import sys
from dataclasses import dataclass, replace
from importlib import import_module

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax_episodes import assert_reckoned, flat, rollout, spec_on

from rewardlang import RewardError
from rewardlang.jax import GymnaxRewardWrapper, PlaygroundRewardWrapper

LIMIT, GAINS = 4, np.array([0.5, 1, 3])
KEYS = jax.random.split(jax.random.PRNGKey(0), len(GAINS))
KEY = np.zeros(2, np.uint32)
PUSHES = np.random.default_rng(0).uniform(-1, 1, (30, len(GAINS)))


@jax.tree_util.register_dataclass
@dataclass
class Data:
    x: jax.Array
    time: jax.Array


@jax.tree_util.register_dataclass
@dataclass
class State:
    data: Data
    obs: jax.Array
    reward: jax.Array
    done: jax.Array
    metrics: dict
    info: dict

    replace = replace


def start(key):
    return Data(key[0] % 7 / 10, 0.0)


def either(condition, *trees):
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), *trees)


class Playground:
    mjx_model, dt = None, 0.25
    unwrapped = property(lambda self: self)

    def __init__(self, **info):
        self.info = info

    def reset(self, key):
        zero = np.float32(0)
        return State(start(key), jnp.arange(3.0), zero, zero, {"reward/own": zero}, self.info)

    def step(self, state, push):
        data = Data(state.data.x + push, state.data.time + 1)
        state.metrics["reward/own"] += 1
        return state.replace(data=data, done=(abs(data.x) > 1).astype(float))


class Gymnax:
    default_params = Data(0, 0)

    def is_truncated(self, state):
        return state.time >= LIMIT

    def reset(self, key, params):
        return start(key).x, start(key)

    def step_env(self, key, state, push, params):
        state = Data(state.x + push, state.time + 1)
        return state.x, state, 0.0, abs(state.x) > 1, {}

    def step(self, key, state, push, params):
        last, state, reward, fell, info = self.step_env(key, state, push, params)
        late = self.is_truncated(state)
        obs, state = either(fell | late, self.reset(key, params), (last, state))
        return obs, state, reward, fell, late, info | {"final_observation": last}


def test_gymnax_boundaries():
    env = GymnaxRewardWrapper(Gymnax(), spec_on("from env.x", "action"), params={"gain": 1})

    def step(before, push):
        _, state, *rest = jax.vmap(env.step)(KEYS, before, push)
        return state, (before.env_state.x, *rest)

    state = env.with_params(jax.jit(jax.vmap(env.reset))(KEYS)[1], gain=GAINS)
    before, reward, fell, late, info = rollout(step, state, PUSHES)
    frames = [(before + PUSHES, PUSHES, fell, late)]
    assert_reckoned(flat(reward, info), GAINS, before=before, frames=frames, done=fell | late)
    assert (fell & ~late).any()
    assert (late & ~fell).any()


def test_playground_boundaries_under_an_action_repeat():
    env = PlaygroundRewardWrapper(
        Playground(),
        spec_on("", "action"),
        inputs={"x": lambda env: env.data.x},
        params=lambda key: {"gain": 1 + key[0] % 9},
        episode_length=LIMIT,
    )

    def step(before, push, key):
        state, rewards = jax.lax.scan(
            lambda s, _: (s := env.step(s, push), s.reward), before, length=2
        )
        done = (state.done > 0) | (state.data.time >= LIMIT)
        noted = state.metrics | {"reward": rewards.sum()}, before.data.x, state.data.time, done
        return state.replace(data=either(done, start(key), state.data)), noted

    state = jax.jit(jax.vmap(env.reset))(KEYS)
    paid, before, time, done = rollout(lambda s, a: jax.vmap(step)(s, a, KEYS), state, PUSHES)
    middle, end, gains = before + PUSHES, before + 2 * PUSHES, env.params_of(state)["gain"]
    frames = [
        (middle, PUSHES, abs(middle) > 1, 0 * time),
        (end, PUSHES, abs(end) > 1, time == LIMIT),
    ]
    assert_reckoned(paid, gains, before=before, frames=frames, done=done)
    assert (abs(middle) > 1).any()
    assert len(set(gains.tolist())) > 1
    assert paid["env/reward/own"][-1].tolist() == [2 * len(PUSHES)] * len(GAINS)


def test_sources_progress_and_a_time_out():
    spec = """
        input ends: vector[2] from obs[[0, 2]]
        input dt: number from env.dt
        input hand: record { pads: table of vector[2] }
        term t = progress * (ends[1] + dt + sum(hand.pads[:, 1])) + 10 * truncated - terminated
    """
    inputs = {"hand": lambda env: {"pads": [env.obs[1:], env.obs[:2]]}}
    env = PlaygroundRewardWrapper(Playground(time_out=1), spec, 0, inputs=inputs)
    env = pickle.loads(pickle.dumps(env))

    @jax.jit
    def paid(key, progress):
        state = env.with_params(env.reset(key), progress=progress)
        after = env.step(state, 5.0)
        return after.reward, state.metrics["env/reward/own"]

    assert paid(KEY, 0.5) == (0.5 * (2 + 0.25 + 3) + 10, 0)


def trace(spec, *, info=None, change=None, **options):
    env = PlaygroundRewardWrapper(Playground(**info or {}), spec, **options)
    jax.eval_shape(lambda key: env.step(env.with_params(env.reset(key), change), 0.0), KEY)


X, GAIN = "input x: number\nterm t = x", "param gain = 1 in [0, 2]\nterm t = gain"


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (X, {}, "input `x` has no source"),
        (X, {"inputs": {"x": lambda env: env.nope}}, "input `x`: its function raised Attribute"),
        (X, {"inputs": {"x": lambda env: float(env.data.x)}}, "input `x`: its function raised"),
        (X, {"inputs": {"x": lambda env: env.obs}}, "input `x`: `inputs.x` has shape (3,), but"),
        (X, {"inputs": {"x": lambda env: env.data}}, "`inputs.x` is a Data, not a regular array"),
        (X, {"inputs": {"x": lambda env: None}}, "`inputs.x` must hold numbers"),
        ("input x: number from obs[3]\nterm t = x", {}, "no `obs[3]`; `obs` has shape (3,)"),
        ("input x: number from env.dta\nterm t = x", {}, "did you mean `data`"),
        ("input x: number from info.x\nterm t = prev(x)", {}, "give it a `start` value"),
        ("term t = progress", {}, "pass `progress=0`"),
        ("term t = truncated", {"info": {"episode_done": 0}}, "put the training wrappers outside"),
        (GAIN, {"info": {"AutoResetWrapper_preserve_info": 1}}, "must be a dict"),
        (GAIN, {"episode_length": 0}, "`episode_length` is a whole number above 0"),
        (GAIN, {"params": {"gian": 1}}, "did you mean `gain`"),
        (GAIN, {"params": {"gain": "a"}}, "`gain` must hold numbers"),
        (GAIN, {"params": {"gain": [1, 2]}}, "`env.with_params(state, …)` takes one value for"),
        (GAIN, {"params": {"gain": 1}, "change": {"gain": 3}}, "`gain` = 3 is outside its range"),
        (GAIN, {"change": {"gain": 1}}, "no place for `gain`: give a first value in `params=`"),
    ],
)
def test_mistakes(spec, options, message):
    with pytest.raises(RewardError, match=re.escape(message)):
        trace(spec, **options)


def test_what_would_be_paid_wrongly_is_refused():
    env = PlaygroundRewardWrapper(Playground(), "term t = truncated")
    state = jax.eval_shape(env.reset, KEY)
    with pytest.raises(RewardError, match="the same `episode_length=`"):
        env.step(state.replace(info=state.info | {"episode_done": 0}), 0.0)
    with pytest.raises(RewardError, match="with_params"):
        env.progress = 0.5
    with pytest.raises(AttributeError, match="would leave out the spec"):
        GymnaxRewardWrapper(Gymnax(), "term t = 1").step_env  # noqa: B018


def test_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    for name in [name for name in sys.modules if name.startswith("rewardlang.jax")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ModuleNotFoundError, match="install rewardlang's `jax` extra"):
        import_module("rewardlang.jax")
