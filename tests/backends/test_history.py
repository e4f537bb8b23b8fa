"""The functions that look back, on every backend, against a plain loop and against rtamt."""

from itertools import takewhile

import numpy as np
import pytest
from support import assert_close

import rewardlang

DECLARATIONS = """
input x: number
input v: vector[2]
input action: number
input down: vector[2] of bool start [True, False]
input feet: table[2] { z: number }
memory air start 0 next 0 if [f.z < 0 for f in feet] else air + 1
memory fibonacci start 1 next fibonacci + prev(fibonacci, 6)
memory smooth start x next mean(window(smooth, 2)) + initial(smooth)
"""
STEPS, BATCH = 24, 3


def ago(history, steps):
    return history[max(len(history) - 1 - steps, 0)]


def streak(flags):
    return len(list(takewhile(bool, flags[:0:-1])))


def fibonacci(history):
    values = [1]
    for _ in history[1:]:
        values.append(values[-1] + ago(values, 5))
    return values[-1]


def smooth(history):
    values = [history[0]]
    for _ in history[1:]:
        values.append((values[-1] + ago(values, 1)) / 2 + values[0])
    return values[-1]


# Each is given the values of one episode so far, from its reset on.
CASES = {
    **{f"prev(x, {n})": lambda h, n=n: ago(h["x"], n) for n in (0, 1, 3, 5, 9, 1000)},
    "prev(v, 7)[1]": lambda h: ago(h["v"], 7)[1],
    "prev(x - prev(x), 6)": lambda h: ago(h["x"], 6) - ago(h["x"], 7),
    "prev(prev(x, 5), 5)": lambda h: ago(h["x"], 10),
    "prev(action, 5)": lambda h: ago([0, *h["action"][1:]], 5),
    "sum(f.z for f in prev(feet, 6))": lambda h: ago(h["feet.z"], 6).sum(),
    "sum(f.z * g.z for f, g in zip(feet, prev(feet)))": lambda h: h["feet.z"][-1] @ h["feet.z"][-2],
    "count(prev(down))": lambda h: ago([[1, 0], *h["down"][1:]], 1) @ np.ones(2),
    "dot(window(x, 3), [1, 10, 100])": lambda h: sum(ago(h["x"], 2 - i) * 10**i for i in range(3)),
    "std(window(x, 8))": lambda h: np.std([ago(h["x"], i) for i in range(8)]),
    "window(x, 1)[0]": lambda h: h["x"][-1],
    "count(window(x > 0, 6))": lambda h: sum(ago(h["x"], i) > 0 for i in range(6)),
    "sum(max(window(f.z, 2)) for f in feet)": lambda h: h["feet.z"][-2:].max(axis=0).sum(),
    "x - initial(x)": lambda h: h["x"][-1] - h["x"][0],
    "initial(v * x)[1] + initial(action)": lambda h: h["v"][0, 1] * h["x"][0],
    "initial(feet)[1].z": lambda h: h["feet.z"][0, 1],
    "ever(x > 1)": lambda h: (h["x"][1:] > 1).any(),
    "prev(ever(x > 1))": lambda h: (h["x"][1:-1] > 1).any(),
    "always(x < 1)": lambda h: (h["x"][1:] < 1).all(),
    "streak(x > -0.5)": lambda h: streak(h["x"] > -0.5),
    "streak(down)[1]": lambda h: streak(h["down"][:, 1]),
    "[streak(f.z > 0) for f in feet][1]": lambda h: streak(h["feet.z"][:, 1] > 0),
    "air[0]": lambda h: streak(h["feet.z"][:, 0] >= 0),
    "fibonacci": lambda h: fibonacci(h["x"]),
    "smooth": lambda h: smooth(h["x"]),
}


def drawn(rng):
    shapes = {"x": (), "v": (2,), "action": (), "feet.z": (2,)}
    numbers = {name: rng.normal(size=(BATCH, *shape)) for name, shape in shapes.items()}
    return numbers | {"down": rng.random((BATCH, 2)) < 0.7}


def test_against_a_plain_loop_with_restarts(build):
    lines = [f"term m{i} = {expression}" for i, expression in enumerate(CASES)]
    reward, rng = (
        build(rewardlang.parse("\n".join([DECLARATIONS, *lines]))),
        np.random.default_rng(0),
    )
    moments, first = [drawn(rng)], np.zeros(BATCH, int)
    state = reward.start(moments[0])
    for step in range(STEPS):
        moments.append(drawn(rng))
        _, terms, state = reward.step(state, moments[-1])
        for row in range(BATCH):
            history = {k: np.array([m[k][row] for m in moments[first[row] :]]) for k in moments[0]}
            for i, (expression, expected) in enumerate(CASES.items()):
                assert_close(terms[f"m{i}"][row], float(expected(history)), expression)
        if step in (4, 13):
            restart = np.arange(BATCH) == step % 2
            fresh = drawn(rng)
            state = reward.start(fresh, state, restart)
            moments[-1] = {
                k: np.where(restart.reshape(-1, *[1] * (v.ndim - 1)), v, moments[-1][k])
                for k, v in fresh.items()
            }
            first[restart] = len(moments) - 1


@pytest.mark.parametrize(
    ("ours", "theirs", "first"),
    [
        ("ever(x > 1)", "once(x > 1)", 0),
        ("always(x < 1)", "historically(x < 1)", 0),
        ("streak(x > -1) >= 3", "historically[0:2](x > -1)", 2),
        ("any(window(x > 1, 4))", "once[0:3](x > 1)", 3),
        ("all(window(x < 1, 4))", "historically[0:3](x < 1)", 3),
        ("prev(x > 0, 2)", "prev(prev(x > 0))", 2),
    ],
)
def test_against_rtamt(ours, theirs, first):
    """It has no reset, so a bounded operator is compared from the step at which it is full."""
    rtamt = pytest.importorskip("rtamt")
    monitor = rtamt.StlDiscreteTimeSpecification()
    monitor.declare_var("x", "float")
    monitor.spec = theirs
    monitor.parse()
    reward = rewardlang.parse(f"input x: number\nterm t = {ours}").compile()
    state, outcomes = reward.start({"x": 5.0}), set()
    for step, x in enumerate(np.random.default_rng(1).normal(size=60)):
        paid, _, state = reward.step(state, {"x": x})
        holds = monitor.update(step, [("x", x)]) > 0
        if step >= first:
            assert paid[0] == holds
            outcomes.add(holds)
    assert len(outcomes) == 2
