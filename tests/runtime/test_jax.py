"""The JAX backend under `jit`, `vmap`, `scan` and `grad`."""

import math
import pickle
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rewardlang

SPEC = rewardlang.parse("""
discount 0.9
input here: vector[2]
input others: table { position: vector[2], mood: enum(calm, cross) }
param home = [1, 2]
param gain = 0.5
map maze = ["G..", "##.", "..."]
field far = distance_field(maze, "G")
memory best start far(here) next min(best, far(here))
term record = prev(best) - best
term threat = gain * sum(distance(o.position, here) for o in others if o.mood == "cross")
term late = once(step > 1) + here[step % 2] + mean(window(here[0], 6))
potential homing = -distance(here, home)
metric closest = best
cost near = count(distance(o.position, here) < 1 for o in others)
""")
STEPS, BATCH = 7, 4
rng = np.random.default_rng(0)
SERIES = {
    "here": rng.integers(0, 24, (STEPS, BATCH, 2)) / 8,
    "others.position": rng.integers(0, 24, (STEPS, BATCH, 3, 2)) / 8,
    "others.mood": rng.integers(0, 2, (STEPS, BATCH, 3)),
    "terminated": rng.random((STEPS, BATCH)) < 0.3,
}
GAINS = np.array([0.0, 1.0, 2.0, 3.0])


def episode(reward, series, gain, scan=jax.lax.scan):
    def advance(state, inputs):
        paid, _, state = reward.step(state, inputs, params={"gain": gain})
        return reward.start(inputs, state, inputs["terminated"]), (paid, state.costs["near"])

    return scan(advance, reward.start({k: v[0] for k, v in series.items()}), series)[1]


def loop(advance, state, series):
    results = []
    for step in range(STEPS):
        state, result = advance(state, {name: values[step] for name, values in series.items()})
        results.append(result)
    return state, np.swapaxes(results, 0, 1)


@pytest.mark.parametrize("axis", ["batched", "one transition under vmap"])
def test_a_jitted_scan_with_restarts_is_the_numpy_loop(axis):
    reward, traces = pickle.loads(pickle.dumps(SPEC.compile("jax", metrics=True))), []

    def run(series, gain):
        traces.append(gain)
        return episode(reward, series, gain)

    run = jax.jit(run if axis == "batched" else jax.vmap(run, in_axes=(1, 0), out_axes=1))
    for gains in (GAINS, GAINS[::-1]):
        found = run(SERIES, gains)
        np.testing.assert_allclose(found, episode(SPEC.compile(), SERIES, gains, loop), atol=2e-5)
    assert (len(traces), found[0].dtype) == (1, jnp.float32)


def test_one_transition_has_no_batch_axis():
    reward = rewardlang.parse("input v: vector[2]\nterm b = norm(v)\nterm a = step").compile("jax")
    paid, terms, state = reward.step(reward.start({}), {"v": jnp.array([3.0, 4.0])})
    assert (paid.shape, float(paid), list(terms)) == ((), 6, ["b", "a"])
    assert float(reward.step(reward.restore(state.state_dict()), {"v": [0, 0]})[0]) == 2
    assert reward({"v": [[3, 4]], "step": 1}).shape == (1,)
    with pytest.raises(rewardlang.RewardError, match="`v` has shape"):
        reward({"v": jnp.ones(2), "step": jnp.ones(2)})


def test_rows_restart_by_traced_ids():
    reward = rewardlang.parse("input x: number\nterm t = step").compile("jax")
    inputs = {"x": jnp.zeros(3)}
    state = reward.step(reward.start(inputs), inputs)[2]
    state = jax.jit(lambda state, ids: reward.start(inputs, state, ids=ids))(state, jnp.array([1]))
    assert reward.step(state, inputs)[0].tolist() == [2, 1, 2]


BRANCHES = [
    ("sqrt(x)", -1, 1 / 4),
    ("sqrt(x)", 0, 1 / 4),
    ("log(x)", 0, 1 / 4),
    ("1 / x", 0, -1 / 16),
    ("x ** 1.5", -1, 3),
    ("x ** x", -0.5, 256 * (1 + math.log(4))),
    ("exp(-1000 * x) + x", -1, 1),
    ("x * log(x)", 0, 1 + math.log(4)),
    ("norm([x, x, x, x, x])", 0, math.sqrt(5)),
    ("acos(x / 8)", -9, -1 / math.sqrt(48)),
    ("atan2(x, x * x)", 0, -1 / 17),
    ("prod([1 / x, 2, 3, 4, 5])", 0, -120 / 16),
    ("sigmoid(100 * x) + softplus(100 * x)", -100, 100),
]


@pytest.mark.parametrize("mode", [jax.jacrev, jax.jacfwd])
def test_a_branch_not_taken_sends_no_gradient(mode):
    guarded = (f"term t{i} = {branch} if x > 1 else 0" for i, (branch, *_) in enumerate(BRANCHES))
    lines = [re.sub(r"\bx\b", f"v[{i}]", line) for i, line in enumerate(guarded)]
    reward = rewardlang.parse("\n".join([f"input v: vector[{len(lines)}]", *lines])).compile("jax")
    slopes = jax.jit(jax.vmap(mode(lambda v: reward({"v": v}))))
    _, bad, at_four = zip(*BRANCHES, strict=True)
    found = slopes(jnp.array([bad, [4.0] * len(bad)]))
    np.testing.assert_allclose(found, [np.zeros(len(bad)), at_four], rtol=1e-5)


def test_gradients_reach_params_and_flow_through_memory():
    text = "input x: number\nparam k = 1\nmemory m start 0 next k * m + x\nterm t = m"
    reward = rewardlang.parse(text).compile("jax")

    def last(k, xs):
        def advance(state, x):
            paid, _, state = reward.step(state, {"x": x}, params={"k": k})
            return state, paid

        return jax.lax.scan(advance, reward.start({"x": 0.0}), xs)[1][-1]

    # It is k² · 1 + k · 2 + 3.
    by_k, by_x = jax.grad(last, (0, 1))(0.5, jnp.array([1.0, 2.0, 3.0]))
    assert (float(by_k), by_x.tolist()) == (3, [0.25, 0.5, 1])


def test_finiteness_is_checked_only_when_asked_and_when_it_can_be():
    spec, inputs = (
        rewardlang.parse("input x: number\nterm t = log(x)"),
        {"x": jnp.array([1.0, 0.0])},
    )
    assert spec.compile("jax")(inputs).tolist() == [0, -math.inf]
    with pytest.raises(rewardlang.RewardError, match="`t` is -inf in row 1"):
        spec.compile("jax", check_finite=True)(inputs)
    with pytest.raises(rewardlang.RewardError, match="under `jit`"):
        jax.jit(spec.compile("jax", check_finite=True))(inputs)


def test_a_division_is_no_product_with_a_reciprocal():
    text = (
        "input x: number\nterm t = sum(floor(x * range(1, 99) / range(1, 99))) + floor(41 * x / 41)"
    )
    assert jax.jit(rewardlang.parse(text).compile("jax"))({"x": jnp.ones(9)}).tolist() == [99] * 9
