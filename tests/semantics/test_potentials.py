"""Shaping pays γΦ(s′) − Φ(s), and nothing in the spec can bend that."""

import numpy as np
import pytest
from support import assert_close, assert_terms_close, play

import rewardlang

HEAD = "input x: number\ndiscount 0.5"


@pytest.mark.parametrize(
    ("text", "others", "expected"),
    [
        ("potential p = x", {}, [1, -2]),
        ("potential p weight -3 = x", {}, [-3, 6]),
        ("potential p = x > 5", {}, [0.5, -1 + 0.5]),
        ("potential p = 4", {}, [-2, -2]),
        ("potential p = step", {}, [0.5, 0]),
        ("potential p = x", {"terminated": [False, False, True]}, [1, -6]),
        ("potential p = x", {"truncated": [False, False, True]}, [1, -2]),
        (
            "potential p = x",
            {"terminated": [False, False, True], "truncated": [False, False, True]},
            [1, -6],
        ),
        ("potential p weight 1 - progress = x", {"progress": [0, 0.5, 1]}, [-0.5, -3]),
        ("memory m start x next m + x\npotential p = m", {}, [2, 0]),
        (
            "input action: number\nmemory m start 0 next m + action\npotential p = m",
            {"action": [0, 4, 4]},
            [2, 0],
        ),
        ("potential p = 1 / (8 - x)", {"terminated": [False, False, True]}, [1 / 12, -0.5]),
        ("term t = x\npotential p = x\nreward = min(total, 1)", {}, [2, -1]),
        ("term t = x\npotential p = x\nreward = 0", {}, [1, -2]),
    ],
)
def test_shaping(build, text, others, expected):
    assert_close(play(build(HEAD, text), x=[2.0, 6.0, 8.0], **others), expected)


def test_total_leaves_potentials_out(build):
    reward = build(HEAD, "term t = 3", "potential p = x", "reward = 10 * total")
    terms = reward.terms({"x": np.array([6.0])}, {"x": np.array([2.0])})
    assert_terms_close(terms, {"t": [3], "p": [1], "(adjustment)": [27]})


def test_a_stateless_potential_needs_prev(build):
    with pytest.raises(rewardlang.RewardError, match="prev"):
        build(HEAD, "potential p = x")({"x": np.ones(1)})


def test_shaping_follows_a_new_discount(build):
    spec = rewardlang.parse(f"{HEAD}\npotential p = x").with_params(discount=0.25)
    assert_close(play(build(spec), x=[2.0, 6.0]), [-0.5])
