"""No fact given to z3 rules out a real episode, whatever is NaN, infinite or empty in it.

A generated condition is played on the compiled reward. The claim that this episode does not give
that result is then false. `FUZZ_EXAMPLES` sets how many there are.
"""

import os
from random import Random

import numpy as np
import pytest

import rewardlang
from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.properties import runner

INPUTS = """
    input x: number in [-4, 4]
    input y: number
    input on: bool
    input cars: table { gap: number in [-4, 4] }
"""
LEAVES = ["x", "y", "x", "y", "prev(x)", "on", "step", "0", "0.5", "3", "-2", "inf", "count(cars)"]
FORMS = [
    *(f"({{}}) {op} ({{}})" for op in ("+", "-", "*", "/", "%", "//", "**")),
    *(f"{name}({{}})" for name in ("abs", "sign", "floor", "sqrt", "log", "exp", "tanh", "acos")),
    *(f"{name}({{}}, {{}})" for name in ("min", "max", "atan2")),
    *(f"{name}(c.gap * ({{}}) for c in cars)" for name in ("sum", "prod")),
    *(f"{name}((c.gap for c in cars if c.gap < ({{}})), default=1)" for name in ("min", "mean")),
    "({}) if on else ({})",
    "({}) if ({}) < 1 else inf",
    "count(c.gap > ({}) for c in cars)",
    "cars[floor(x)].gap + ({})",
    "[x, y][floor(y)] + ({})",
]


def formula(rng, depth):
    if not depth:
        return f"1 * {rng.choice(LEAVES)}" if rng.random() < 0.7 else "x"
    return rng.choice(FORMS).format(formula(rng, depth - 1), formula(rng, rng.randrange(depth)))


def episode(rng):
    """The inputs at reset and on each step, and a condition that holds at its end."""
    sizes, steps = [-2.0, -1.0, 0.0, 0.0, 0.5, 1.0, 3.0], rng.randint(1, 2)
    gaps, y, on = rng.choices(sizes, k=rng.randrange(3)), rng.choice(sizes), rng.random() < 0.5
    xs = rng.choices(sizes, k=steps + 1)
    facts = [f"step == {steps}", f"x == {xs[-1]}", f"prev(x) == {xs[-2]}", f"y == {y}"]
    facts += [f"on == {on}", f"count(cars) == {len(gaps)}"]
    facts += [f"cars[{row}].gap == {gap}" for row, gap in enumerate(gaps)]
    moments = [{"x": x, "y": y, "on": on, "cars.gap": gaps} for x in xs]
    return [{k: np.array([v]) for k, v in m.items()} for m in moments], " and ".join(facts)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_EXAMPLES", 8))))
def test_what_an_episode_refutes_is_not_proved(seed):
    rng = Random(seed)
    value, (moments, is_this_episode) = formula(rng, rng.randint(1, 3)), episode(rng)
    lines = INPUTS + f"let a = {value}\nmemory m start 1 next m + a\n"
    tests = [f"{name} {test}" for name in "am" for test in ("< 0.123", "> -0.123", "< inf")]
    try:
        terms = "".join(f"term t{i} = {test}\n" for i, test in enumerate(tests))
        reward = rewardlang.parse(lines + terms).compile()
    except rewardlang.SpecError:
        pytest.skip("its constants alone are undefined")
    state = reward.start(moments[0])
    for inputs in moments[1:]:
        _, paid, state = reward.step(state, inputs)
    results = [f"({test}) == {bool(paid[f't{i}'][0])}" for i, test in enumerate(tests)]
    seen = " and ".join([is_this_episode, *results[: rng.choice([3, 6])]])
    spec, deadline = rewardlang.parse(lines + f"term t = x\nproperty p: not ({seen})"), Deadline(60)
    assert not runner._checks(spec.checked, deadline)["p"]().is_proved(deadline), (value, seen)
