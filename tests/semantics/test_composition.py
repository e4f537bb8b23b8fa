"""How terms, groups, blends and `reward =` combine, whole and with parts dropped."""

import numpy as np
import pytest
from support import assert_close, assert_terms_close

import rewardlang

GROUP = "group g weight 2 {\n term a weight 3 = x\n term b weight 5 neutral 1 = 1\n}"
BLEND = "blend m weight 2 {\n term a weight 3 = x\n term b = 8\n}"
NESTED = """
blend m {
    term a = x
    group g weight 3 {
        term b weight 2 = 8
        term c = 4
    }
}
"""
PRODUCT = "term a weight 2 neutral 1 = x\nterm b neutral 1 = 3\nreward = terms.a * terms.b"


@pytest.mark.parametrize(
    ("text", "dropped", "expected"),
    [
        ("term a = x\nterm b weight -0.5 = x", [], {"a": 4, "b": -2}),
        ("term a = x\nterm b weight -0.5 = x", ["a"], {"a": 0, "b": -2}),
        ("term a weight x - 1 = x > 0", [], {"a": 3}),
        ("term x = -x", [], {"x": -4}),
        ("term a weight 9 neutral -2 = x", ["a"], {"a": -2}),
        ("term a = 1 / (x - 4)\nterm b = x", ["a"], {"a": 0, "b": 4}),
        ("term a = x\nmetric m = 100 * x", [], {"a": 4}),
        ("term a = x\nproperty small: reward <= 10", [], {"a": 4}),
        (GROUP, [], {"g.a": 24, "g.b": 10}),
        (GROUP, ["g.a"], {"g.a": 0, "g.b": 10}),
        (GROUP, ["g.b"], {"g.a": 24, "g.b": 2}),
        (GROUP, ["g"], {"g.a": 0, "g.b": 2}),
        (BLEND, [], {"m.a": 6, "m.b": 4}),
        (BLEND, ["m.a"], {"m.a": 0, "m.b": 16}),
        (BLEND, ["m.b"], {"m.a": 8, "m.b": 0}),
        (BLEND, ["m"], {"m.a": 0, "m.b": 0}),
        ("blend m {\n term a weight x = 5\n term b = 10\n}", [], {"m.a": 4, "m.b": 2}),
        ("blend m {\n term a weight 0 = x\n}", [], {"m.a": 0}),
        ("blend m {\n term a weight x - 4 = x\n}", [], {"m.a": 0}),
        (NESTED, [], {"m.a": 1, "m.g.b": 12, "m.g.c": 3}),
        (NESTED, ["m.a"], {"m.a": 0, "m.g.b": 16, "m.g.c": 4}),
        (NESTED, ["m.g.b"], {"m.a": 1, "m.g.b": 0, "m.g.c": 3}),
        (NESTED, ["m.g.b", "m.g.c"], {"m.a": 4, "m.g.b": 0, "m.g.c": 0}),
        (PRODUCT, [], {"a": 8, "b": 3, "(adjustment)": 24 - 11}),
        (PRODUCT, ["a"], {"a": 1, "b": 3, "(adjustment)": 3 - 4}),
        ("term a = x\nreward = total", [], {"a": 4, "(adjustment)": 0}),
        ("term a = x\nreward = clip(total, -1, 1)", [], {"a": 4, "(adjustment)": -3}),
        (f"{GROUP}\nreward = terms.g.a", [], {"g.a": 24, "g.b": 10, "(adjustment)": -10}),
        (f"{GROUP}\nreward = terms.b", [], {"g.a": 24, "g.b": 10, "(adjustment)": -24}),
        ("term a = 1 / (x - 4)\nreward = 7 if x == 4 else total", [], {"a": 0, "(adjustment)": 7}),
    ],
)
def test_terms(build, text, dropped, expected):
    reward = build(rewardlang.parse(f"input x: number\n{text}").without(*dropped))
    inputs = {"x": np.array([4.0])}
    assert_terms_close(reward.terms(inputs), {path: [value] for path, value in expected.items()})
    assert_close(reward(inputs), [sum(expected.values())])


def test_a_blend_refuses_a_weight_that_turns_negative(build):
    reward = build("input x: number", "blend m {\n term a weight x = 1\n term b weight 3 = 2\n}")
    with pytest.raises(rewardlang.RewardError, match=r"m\.a"):
        reward({"x": np.array([1.0, -1.0])})
