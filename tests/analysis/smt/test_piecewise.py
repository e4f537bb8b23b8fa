"""Generated piecewise-linear formulas: identities are decided, and nothing false is proved.

Each rewrite is an identity of the reals, so each pair is equal by construction. A false claim is
false at a point that the test chooses. `FUZZ_EXAMPLES` sets how many there are.
"""

import os
from collections import Counter
from random import Random

import numpy as np
import pytest

import rewardlang
from rewardlang.analysis.deadline import Deadline
from rewardlang.analysis.properties import runner
from rewardlang.testing import check_properties

COUNT = int(os.environ.get("FUZZ_EXAMPLES", 6))
INPUTS = """
    discount 0.9
    input x: number in [-5, 5]
    input y: number in [0, 10]
    input z: number
    input on: bool
"""
REWRITES = [
    ("max({a}, {b})", "{a} if {a} > {b} else {b}"),
    ("max({a}, {k})", "({a} + {k} + abs({a} - {k})) / 2"),
    ("min({a}, {b})", "-max(-{a}, -{b})"),
    ("min({a}, {b}) + max({a}, {b})", "{b} + {a}"),
    ("abs({a})", "max({a}, 0) - min({a}, 0)"),
    ("abs({a})", "{a} * sign({a})"),
    ("max({a} - {k}, 0)", "({a} > {k}) * ({a} - {k})"),
    ("clip({a}, -{k}, {k})", "-{k} if {a} < -{k} else {k} if {a} >= {k} else {a}"),
    ("ramp({a}, 0, {k})", "(max({a}, 0) - max({a} - {k}, 0)) / {k}"),
    ("{k} * min({a}, {b})", "min({k} * {b}, {k} * {a})"),
    ("{a} if on else {b}", "{b} + on * ({a} - {b})"),
    ("{a} if x < {k} and y > 1 else {b}", "{b} if x >= {k} or not y > 1 else {a}"),
    ("{a} if x + y > {k} else {b}", "{b} if y + x <= {k} else {a}"),
    ("{a} - {k} * {b}", "-({b} * {k} - {a})"),
]


def pair(rng, depth):
    if not depth:
        return [rng.choice(["x", "y", "z", "x", "y", "(x - y)", "(0.3 * x + 1)"])] * 2
    a, b = pair(rng, depth - 1), pair(rng, rng.randrange(depth))
    k, forms = rng.choice([0.1, 0.5, 0.7, 2, 3]), rng.sample(rng.choice(REWRITES), 2)
    return [f"({form.format(a=a[i], b=b[i], k=k)})" for i, form in enumerate(forms)]


def pairs(seed):
    rng = Random(seed)
    return [pair(rng, rng.randint(1, 3)) for _ in range(COUNT)]


def spec_of(text):
    return rewardlang.parse(INPUTS + text)


def test_identities_are_proved_as_properties():
    specs = (spec_of(f"term t = {a}\nproperty p: reward == {b}") for a, b in pairs(0))
    found = [check_properties(spec, "p", examples=8, time_limit=None)["p"] for spec in specs]
    print("proved", proved := sum(outcome.proved for outcome in found), "of", COUNT)
    assert {outcome.status for outcome in found} == {"passed"}
    assert proved >= 0.95 * COUNT


def test_identities_are_identical():
    specs = ([spec_of(f"term t = {side}") for side in both] for both in pairs(1))
    print(found := Counter(rewardlang.diff(*both, time_limit=100).relation for both in specs))
    assert found["identical"] >= 0.95 * COUNT
    assert found["identical"] + found["unknown"] == COUNT


def test_no_false_claim_is_proved():
    rng, found = Random(2), Counter()
    for a, b in pairs(2):
        x, y, z = rng.randint(-500, 500) / 100, rng.randint(0, 1000) / 100, rng.randint(-99, 99)
        offset = f"abs(x - {x}) + abs(y - {y}) + abs(z - {z})"
        bump = rng.choice([f"max(0, 0.001 - ({offset}))", f"({offset} < 1e-6)"])
        spec = spec_of(f"term t = {a} + {bump} - {b}\nproperty p: reward < 1e-4")
        at = {"x": x, "y": y, "z": z, "on": True}
        assert spec.compile()({k: np.array([v]) for k, v in at.items()}) > 5e-4
        deadline = Deadline(100)
        assert not runner._checks(spec.checked, deadline)["p"]().is_proved(deadline)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("rewardlang.analysis.properties.shrinking._ROUNDS", 0)
            found[check_properties(spec, "p", examples=8, time_limit=None)["p"].status] += 1
    print(found)
    assert found["failed"] >= 0.95 * COUNT
