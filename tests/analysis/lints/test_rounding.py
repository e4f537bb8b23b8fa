"""Rounding is not a finding, and a small real gain is."""

import pytest

import rewardlang

HEAD = "discount 0.99\ninput x: number in [1, 5000]\n"
RETURNS = "memory w start [0, 0] next [log(x / prev(x)), w[0]]\n"
NOISE = "((x + 0.1) - x - 0.1)"


def codes(text):
    """The noise is made of parts that cancel, which is rightly reported."""
    found = rewardlang.check(rewardlang.parse(HEAD + text), time_limit=1e9)
    return [each.code for each in found if each.code != "dead-part"]


@pytest.mark.parametrize(
    "text",
    [
        RETURNS + "term t = mean(w) / (sqrt(mean((w - mean(w)) ** 2)) + 0.01)",
        RETURNS + "term t weight 1e15 = mean(w)",
        "term t = log(x / prev(x)) + log(prev(x) / x)",
        f"term t = {NOISE} - prev({NOISE})",
        "term t = x / 5000\nterm flat = 0.3 if x > 9 else 0.1 + 0.2",
        f"term t = -1\nterm ending = terminated * ({NOISE} * 1e3 + (x > 6000))",
        f"term t = -5 if terminated and x > 9 else -1e-3 + terminated * {NOISE}",
        f"term t = 1 + terminated * ({NOISE} - 5 * (x > 9))",
    ],
)
def test_rounding_draws_no_warning(text):
    assert codes(text) == []


@pytest.mark.parametrize("extra", ["", RETURNS + "term noise weight 1e-9 = mean(w)"])
def test_a_small_real_gain_is_reported(extra):
    assert codes(f"term t weight 1e-12 = x > prev(x)\n{extra}") == ["farmable-loop"]
