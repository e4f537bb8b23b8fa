"""`changed`, held to formulas worked out by hand."""

import pytest

import rewardlang
from rewardlang.testing import check_properties

DECLARED = """
discount 0.5
input x: number in [-9, 9]
input size: number in [1, 9] constant
input v: vector[2] in [-9, 9]
input lane: enum(left, right)
input cars: table { at: vector[2] in [-9, 9], load: number in [0, 9], braking: bool }
input grid: table[2] of vector[3] in [0, 9]
input yard: record { vans: table { load: number in [0, 9] } }
param gain = 2
param goal = [3, 4]
let load = sum(c.load for c in cars)
let first = cars[0].load if count(cars) > 0 else 0
"""

# What is paid, an expression with `changed`, and what it must come to.
CASES = [
    ("term t = x ** 2", "changed(reward, x=x + 1)", "reward + 2 * x + 1"),
    ("term t = x - size", "changed(total, x=size, size=x)", "-reward"),
    ("term t = x", "changed(changed(terms.t, x=2 * x), x=x + 1)", "2 * x + 2"),
    ("term t = sum(v) + v[0]", "changed(reward, v=v * [0, 3])", "3 * v[1]"),
    ("term t = sum(v) + v[0]", "changed(reward, v=x)", "3 * x"),
    ("term t = 1", "changed(v + x, x=1)[1]", "v[1] + 1"),
    ('term t = x if lane == "left" else 7', 'changed(reward, lane="right")', "7"),
    ("term t weight gain = x", "changed(reward, gain=gain + size)", "(2 + size) * x"),
    ("term t = distance(v, goal)", "changed(reward, goal=[0, 0])", "norm(v)"),
    ("term t = load", "changed(reward, cars.load=cars.load + x)", "load + x * count(cars)"),
    ("term t = load", "changed(reward, cars.load=load)", "load * count(cars)"),
    (
        "term t = count(c.braking for c in cars)",
        "changed(reward, cars.braking=True)",
        "count(cars)",
    ),
    (
        "term t = sum(a.load * b.load for a in cars for b in cars)",
        "changed(reward, cars.load=cars.at[1])",
        "sum(c.at[1] for c in cars) ** 2",
    ),
    ("term t = grid[1][2]", "changed(reward, grid=grid * [0, 0, 2])", "2 * grid[1][2]"),
    (
        "term t = sum(a.load for a in yard.vans)",
        "changed(reward, yard.vans.load=3 * yard.vans.load)",
        "3 * reward",
    ),
    # The loop around `changed` is not the loop inside the reward.
    (
        "term t = sum(c.load * x for c in cars)",
        "sum(changed(reward, x=c.load) for c in cars)",
        "load ** 2",
    ),
    (
        "term t = load",
        "sum(changed(reward + c.load, cars.load=cars.load * c.load) for c in cars)",
        "load ** 2 + sum(c.load ** 2 for c in cars)",
    ),
    ("term t = sum(e * x for e in v)", "sum(changed(reward, x=e) for e in v)", "sum(v) ** 2"),
    (
        "term t = sum(c.load * c.at[0] for c in cars if c.braking)",
        "changed(reward, cars=shuffled(cars), cars.load=2 * cars.load)",
        "2 * reward",
    ),
    ("term t = x - prev(x)", "changed(reward, x=0)", "-prev(x)"),
    ("term t = x - prev(x)", "changed(reward, prev(x)=0)", "x"),
    ("term t = x - prev(prev(x))", "changed(reward, prev(x)=0)", "reward"),
    ("term t = size + prev(size)", "changed(reward, size=1)", "2"),
    ("potential p = x", "changed(reward, x=4, terminated=False)", "2 - prev(x)"),
    ("potential p = x", "changed(reward, terminated=True)", "-prev(x)"),
    ("memory m start 0 next m + x\nterm t = m", "changed(reward, x=1)", "prev(m) + 1"),
    (
        "memory m start x next m + x\nmemory n start 0 next 2 * m\nterm t = n",
        "changed(reward, x=0)",
        "2 * prev(m)",
    ),
    ("term t = once(x > 0)", "changed(reward, x=0)", "0"),
    (
        "term t = sum(c.load * once(c.braking) for c in cars)",
        "changed(reward, cars=shuffled(cars))",
        "reward",
    ),
    ("term t = x\nterm u = 5 * x\ndrop u", "changed(reward, x=3)", "3"),
]


@pytest.mark.parametrize(("paid", "expression", "expected"), CASES)
def test_value(paid, expression, expected):
    # With `==`, every rounding error has to be cleared by the exact evaluation too.
    spec = rewardlang.parse(f"{DECLARED}{paid}\nproperty p: {expression} == {expected}")
    outcome = check_properties(spec, "p", examples=80, time_limit=None)["p"]
    assert outcome.status == "passed", outcome.message


def test_shuffling_shows_a_dependence_on_order():
    claim = "property p: changed(reward, cars=shuffled(cars)) == reward"
    outcome = check_properties(rewardlang.parse(f"{DECLARED}term t = first\n{claim}"), "p")["p"]
    after = outcome.counterexample[1]
    assert (sorted(after["cars.load"]), after["shuffled(cars)"]) == ([0, 1], [1, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("property p: changed(reward) > 0", "at least one NAME=VALUE"),
        ("property p: changed(reward, gian=1) > 0", "did you mean `gain`"),
        ("property p: changed(reward, load=1) > 0", "`load` is neither"),
        ("property p: changed(reward, cars=1) > 0", "cars=shuffled(cars)"),
        ("property p: changed(reward, cars=shuffled(grid)) > 0", "cars=shuffled(cars)"),
        ("property p: count(shuffled(cars)) > 0", "inside `changed`"),
        ("property p: changed(reward, x=1, x=2) > 0", "given twice"),
        ("property p: changed(reward, x=v) > 0", "where a number is needed"),
        ("property p: changed(reward, v=[1, 2, 3]) > 0", "where a vector[2] is needed"),
        ('property p: changed(reward, lane="up") > 0', "is not one of"),
        ("property p: changed(reward, cars.braking=1) > 0", "a condition"),
        ("property p: changed(reward, x=cars.load) > 0", "is a table"),
        ("property p: changed(reward, prev(size)=1) > 0", "the same at every step"),
        ("property p: prev(changed(x, x=1)) > 0", "inside `prev`"),
        ("property p: once(changed(x, x=1) > 0)", "inside `once`"),
        ("let other = changed(x, x=1)\nterm u = other", "outside a property"),
        ("metric m = changed(reward, x=1)", "outside a property"),
        ("reward = changed(total, x=1)", "outside a property"),
        ("memory m start 0 next changed(x, x=1)", "outside a property"),
    ],
)
def test_mistake(text, message):
    with pytest.raises(rewardlang.SpecError) as caught:
        rewardlang.parse(f"{DECLARED}term t = x\n{text}")
    assert message in str(caught.value)


def test_close():
    reward = rewardlang.parse("input a: number\ninput b: number\nterm t = close(a, b)").compile()
    inf = float("inf")
    a, b = [0.1 + 0.2, 0, 1e12, inf, 1, 0, inf], [0.3, 1e-12, 1e12 + 1, inf, 1.00001, 1e-8, 5]
    assert reward({"a": a, "b": b}).tolist() == [1, 1, 1, 1, 0, 0, 0]
