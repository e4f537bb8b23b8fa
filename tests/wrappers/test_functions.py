"""Inputs given by the user's functions of the unwrapped environment."""

import pickle
import threading
from copy import deepcopy
from functools import partial
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from wrappers.drivers import captured, every_mode, vectorised, wrapped
from wrappers.scripted import Reach, Scripted, Thrifty, walk
from wrappers.test_parallel import Race

import rewardlang
from rewardlang import RewardError

MOVED = "input x: number\nparam k = 1\nterm moved = k * (x - prev(x))"
SHORT, LONG = [walk(1, 3), walk(10, 14, end="truncated")], [walk(0, 1, 4, 9)]
LAP = partial(Scripted, LONG)


def place(env):
    return env.x


def spin(env):
    return env.state[1]


@every_mode
def test_a_function_is_read_at_reset_and_before_any_autoreset(drive):
    run = drive(MOVED, SHORT, LONG, inputs={"x": lambda env: 2 * env.x})
    assert run.rewards() == [[4, 8], [2, 6, 10]]


def test_a_live_buffer_is_copied(drive):
    spec = """
    input at: vector[1]
    input rows: table of vector[1]
    term t = sum(at - prev(at)) + 10 * (rows[0][0] - prev(rows[0][0]))
    """
    inputs = {"at": lambda env: env.position, "rows": lambda env: env.position[None]}
    assert drive(spec, SHORT, LONG, kind=Thrifty, inputs=inputs).rewards() == [
        [22, 44],
        [11, 33, 55],
    ]


def test_functions_may_share_a_buffer_and_each_is_called_once(drive):
    buffer, calls = np.zeros(2), []

    def filled(name, env, scale):
        calls.append(name)
        buffer[:] = scale * env.x, 10 * scale * env.x
        return {"p": buffer[:1], "q": buffer[1:]}

    spec = """
    input a: record { p: vector[1], q: vector[1] }
    input b: record { p: vector[1], q: vector[1] }
    input unread: number
    term t = sum(a.p + b.p + a.q + b.q)
    """
    inputs = {name: partial(filled, name, scale=k) for name, k in [("a", 1), ("b", 100)]}
    run = drive(spec, [walk(0, 1, 2)], inputs=inputs | {"unread": lambda env: 1 / 0})
    assert run.step()[0].reward == 1111
    assert calls == ["a", "b"]


def test_records_tables_and_single_fields(drive):
    spec = """
    input hand: record { tip: record { z: number }, shut: bool, pad: number }
    input balls: table { z: number, kind: enum(red, blue) }
    input goal: record { x: number, y: number } from info
    term tip = hand.tip.z
    term shut = hand.shut
    term pad = hand.pad
    term blue = sum(b.z for b in balls if b.kind == "blue")
    term goal = goal.x + goal.y
    """
    inputs = {
        "hand.pad": lambda env: -env.x,
        "hand": lambda env: {"tip": SimpleNamespace(z=2 * env.x), "shut": True, "pad": 99},
        "balls": lambda env: [{"z": 5, "kind": "red"}, {"z": 7 * env.x, "kind": "blue"}],
        "goal.y": lambda env: 100,
    }
    [paid] = drive(spec, [walk(0, 3)], inputs=inputs).step()
    assert paid.terms == {"tip": 6, "shut": 1, "pad": -3, "blue": 21, "goal": 103}


def test_a_function_is_given_the_unwrapped_environment_and_replaces_a_source():
    inner = gymnasium.wrappers.NormalizeObservation(gymnasium.make("Pendulum-v1"))
    spec = 'world "Pendulum-v1"\ninput w: number from obs[0]\nterm t = w - obs[2]'
    env = rewardlang.RewardWrapper(inner, spec, inputs={"w": spin})
    env.reset(seed=0)
    assert env.step(np.ones(1, np.float32))[1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("mode", ["single", "sync SAME_STEP", "async NEXT_STEP", "sb3 subproc"])
def test_changes_of_spec_and_params_keep_the_functions(drive):
    run = drive(MOVED, [walk(0, 2)], inputs={"x": f"{__name__}:place"})
    paid = run.paid[0]
    run.wrapper.set_params(k=5)
    run.wrapper.set_spec("term t = -1")
    while len(paid) < 2:
        run.step()
    assert [each.reward for each in paid] == [10, -1]
    run.wrapper.set_spec("input x: number\nterm t = 10 * x")
    run.reset()
    assert run.step()[0].reward == 20


@every_mode
def test_a_function_that_raises_is_named(drive):
    run = drive(MOVED, LONG, inputs={"x": lambda env: {0: 0}[env.x]})
    with pytest.raises(RewardError, match=r"input `x`: its function raised KeyError: 1\.0"):
        run.step()


def test_the_functions_own_error_is_the_cause(drive):
    with pytest.raises(RewardError, match=r"at reset, input `x`.*ZeroDivisionError") as caught:
        drive(MOVED, LONG, inputs={"x": lambda env: 1 / env.x})
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("vector[3]", np.zeros(2), r"input `v`: `inputs.v` has shape \(2,\), but a vector\[3\]"),
        ("vector[3]", None, "input `v`.* must hold numbers, but is None"),
        ("record { p: vector[3] }", {"q": 1}, r"input `v.p`: there is no `inputs.v.p`.* has `?q"),
    ],
)
def test_a_wrong_result_is_named(drive, kind, value, message):
    spec = f"input v: {kind}\nterm t = sum(v{'.p' * ('record' in kind)})"
    with pytest.raises(RewardError, match=message):
        drive(spec, LONG, inputs={"v": lambda env: value}).step()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": place, "speed": place}, "function for `speed`, which is not an input"),
        ({"x.y": place}, "function for `x.y`, which is not an input"),
        ({"x": place, "terminated": place}, "input `terminated` is built in"),
        ({"x": 3.0}, "input `x`: .* float, not a function"),
        ({"x": "place"}, "input `x`: name a function as `module:name`"),
        ({"x": "no_such_module:place"}, "input `x`: cannot load .*No module named"),
        ({"x": "math:place"}, "input `x`: cannot load `math:place`"),
        ({"x": "math:pi"}, "input `x`: `math:pi` .* not a function"),
        (place, "`inputs` is a dict"),
        ({}, "input `x` has no source.*`inputs=` or `--input x="),
    ],
)
def test_mistakes_are_refused_when_the_wrapper_is_made(inputs, message):
    with pytest.raises(RewardError, match=message):
        rewardlang.RewardWrapper(LAP(), MOVED, inputs=inputs)


@pytest.mark.parametrize("mode", ["async NEXT_STEP", "sb3 subproc"])
def test_what_cannot_reach_a_subprocess_is_refused(mode):
    wrap = rewardlang.sb3.VecRewardWrapper if "sb3" in mode else rewardlang.VectorRewardWrapper
    lock = threading.Lock()
    for make, message in [(LAP, "CaptureWrapper"), (partial(captured, LAP), "cannot be pickled")]:
        envs = vectorised(mode, [make])
        with pytest.raises(RewardError, match=f"input `x`.*{message}"):
            wrap(envs, MOVED, inputs={"x": lambda env: lock.locked()})
        envs.close()


def test_a_native_batch_is_refused_with_the_fix():
    with pytest.raises(RewardError, match=r'input `x`.*vectorization_mode="sync"'):
        rewardlang.VectorRewardWrapper(gymnasium.make_vec("CartPole-v1"), MOVED, inputs={"x": spin})


def test_stacked_wrappers_each_have_their_own_function():
    inner = wrapped("async NEXT_STEP", MOVED, [partial(captured, LAP)], {"x": place})
    spec = "input x: number\nterm t = x + env_reward"
    envs = rewardlang.VectorRewardWrapper(inner, spec, inputs={"x": lambda env: 100 * env.x})
    envs.reset()
    rewards = [envs.step(np.zeros((1, 1)))[1].item() for _ in range(2)]
    envs.close()
    assert rewards == [101, 403]


@pytest.mark.parametrize("copy", [deepcopy, lambda run: pickle.loads(pickle.dumps(run))])
def test_a_copy_made_in_mid_episode_has_the_lambda(drive, copy):
    run = drive(MOVED, LONG, inputs={"x": lambda env: 2 * env.x})
    run.step()
    twin = copy(run)
    twin.wrapper.set_params(k=10)
    assert twin.rewards() == [[2, 60, 100]]


@pytest.mark.parametrize("function", [lambda env: env.state[1], f"{__name__}:spin"])
def test_an_environment_is_rebuilt_from_its_spec(function):
    spec, inputs = "input x: number\nterm t = x", {"x": function}
    recipe = rewardlang.RewardWrapper(gymnasium.make("Pendulum-v1"), spec, inputs=inputs).spec
    is_text = isinstance(function, str)
    recipe = EnvSpec.from_json(recipe.to_json()) if is_text else pickle.loads(pickle.dumps(recipe))
    env = gymnasium.make(recipe)
    env.reset(seed=0)
    obs, reward, *_ = env.step(np.ones(1, np.float32))
    assert reward == pytest.approx(obs[2])


def test_agents_get_their_own_entry_or_the_one_value():
    spec = MOVED + "\ninput clock: number\nterm late = 100 * clock"
    inputs = {"x": lambda env: env.places, "clock": lambda env: env.time}
    env = rewardlang.ParallelRewardWrapper(Race(["hare", "tortoise", "late"]), spec, inputs=inputs)
    env.reset()
    assert [env.step(dict.fromkeys(env.agents, np.zeros(1)))[1] for _ in range(2)] == [
        {"hare": 104, "tortoise": 101, "late": 0},
        {"hare": 202, "tortoise": 201, "late": 207},
    ]


def test_hindsight_replay_does_not_read_the_source_that_a_function_replaced():
    spec = "input at: number from obs.achieved_goal[0]\nterm t = at"
    env = rewardlang.RewardWrapper(Reach(), spec, inputs={"at": lambda env: -env.place})
    with pytest.raises(RewardError, match=r"needs `?at`?, which cannot be known for a new goal"):
        env.compute_reward(np.zeros(2), np.zeros(2), {})
