"""A reward that is not finite is an error naming the term, the row and what first went wrong."""

import numpy as np
import pytest
from support import play

import rewardlang

HEAD = """
input gap: number
input v: vector[3]
input cars: table { speed: number }
term fine = 1
"""

# Only row 2 is ever at fault.
INPUTS = {
    "gap": np.array([1.0, 1.0, 0.0, 1.0]),
    "v": np.ones((4, 3)),
    "cars.speed": np.array([[-1.0, 1.0], [-1.0, 1.0], [-1.0, 0.0], [-1.0, 1.0]]),
}


def explanation(error):
    """The message without quoted spec lines, which would mention every sub-expression."""
    return "\n".join(line for line in str(error.value).splitlines() if " = " not in line)


@pytest.mark.parametrize(
    ("text", "term", "culprit"),
    [
        ("term close = 5 + 1 / gap", "close", "1 / gap"),
        ("term close = 2 * log(gap) + 1", "close", "log(gap)"),
        ("term close = tanh(sqrt(gap - 1))", "close", "sqrt(gap - 1)"),
        ("term close = exp(1000 - 1000 * gap) + 1", "close", "exp(1000 - 1000 * gap)"),
        ("term close = 3 % gap + 1", "close", "3 % gap"),
        ("term close = 0 * log(gap)", "close", "log(gap)"),
        ("term close = log(gap) - log(gap)", "close", "log(gap)"),
        ("term close = clip(gap / gap, 0, 1)", "close", "gap / gap"),
        ("term close = max(0, gap / gap)", "close", "gap / gap"),
        ("term close weight 1 / gap = 2", "close", "1 / gap"),
        ("term close = 1 + v[3 - gap]", "close", "v[3 - gap]"),
        ("term close = 1 + v[(gap + 1) / 2]", "close", "v[(gap + 1) / 2]"),
        ("term close = norm(v / gap)", "close", "v / gap"),
        ("term close = log(gap - 9) if gap > 9 else 1 / gap", "close", "1 / gap"),
        ("let inverse = 1 / gap\nterm close = inverse + 1", "close", "1 / gap"),
        ("def inverse(a) = 1 / a\nterm close = inverse(gap) + 1", "close", "1 / a"),
        ("group safety {\n term close = 1 / gap\n}", "safety.close", "1 / gap"),
        ("term close = sum(1 / c.speed for c in cars)", "close", "1 / c.speed"),
        (
            "term close = sum(sqrt(c.speed) + 1 / c.speed for c in cars if c.speed >= 0)",
            "close",
            "1 / c.speed",
        ),
        ("reward = 1 + total / gap", "reward", "total / gap"),
    ],
)
@pytest.mark.parametrize("call", ["__call__", "terms"])
def test_the_cause_is_named(build, call, text, term, culprit):
    with pytest.raises(rewardlang.RewardError, match="row 2") as error:
        getattr(build(HEAD, text), call)(INPUTS)
    assert term in explanation(error)
    assert culprit in explanation(error)


def test_a_non_finite_input_is_named(build):
    reward = build("input action: vector[2]", "term effort = 1 - norm(action)")
    with pytest.raises(rewardlang.RewardError, match="row 1") as error:
        reward({"action": np.array([[0.0, 0.0], [np.nan, 0.0]])})
    assert "effort" in explanation(error)
    assert "action" in explanation(error)


@pytest.mark.parametrize(
    "text",
    [
        "term close = 1 / gap",
        "term close = prev(1 / gap)",
        "discount 0.9\npotential close = 1 / gap",
        "memory m start 0 next m + 1 / gap\nterm close = m",
    ],
)
def test_episodes_are_checked_too(build, text):
    with pytest.raises(rewardlang.RewardError, match="row 0") as error:
        play(build("input gap: number", text), gap=[1.0, 0.0, 1.0])
    assert "close" in explanation(error)
