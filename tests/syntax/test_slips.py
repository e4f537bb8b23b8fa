"""One slip gives one error, whose text says what to write."""

import pytest

import rewardlang


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("term a = tolerance(x, 1.2)", "missing the argument `high`"),
        ("term a = tolerance(x, 5, 3)", "`low` cannot be above `high`"),
        ("term a = tolerance(x, 0, 1, margin=-1)", "negative"),
        ("term a = tolerance(x, 0, 1, value_at_margin=2)", "[0, 1]"),
        ("term a = clip(x, 1, -1)", "`low` cannot be above `high`"),
        ("term a = count((1 if v > 0 else 0) for v in [x, x])", "every row"),
        ("term a = lane == left", '`"left"`'),
        ("term a = x\nreward = a * 2", "terms.a"),
        ("term a = 0.5(x + 1)", "`*`"),
        ("term a weight=0.5 = x", "term NAME weight EXPR"),
        ("term a = x weight 0.5", "term NAME weight EXPR"),
        ("memory m = 0\nterm a = m", "start EXPR next EXPR"),
        ("discount = 0.9\npotential a = x", "`discount 0.99`"),
        ("def f(a):\n    return a\nterm a = f(x)", "def NAME(ARGS) = EXPR"),
        ("term a = x +\n    x * 2", "parentheses"),
        ("term a = 1 if x = 2 else 0", "`==`"),
        ("world FrozenLake-v1\nterm a = x", "in quotes"),
        ("term a = 0,5", "decimal comma"),
        ("term a = −x", "minus"),
        ("term a = np.exp(x)", "no prefix"),
        ("input v: vector(3)\nterm a = x", "`vector[3]` for a length"),
        ("input v: vector[a, b]\nterm a = x", "`vector(x, y, z)` to name"),
        ("input v: number in (-1, 1)\nterm a = x", "`in [-1, 1]`"),
        ("param k = 1\nterm a = k\nset k 2", "`set NAME = VALUE`"),
        ("term a = x\nobjective x > 1", "`objective NAME"),
        ("term a = x\nassume low: x < 1", "`assume EXPR`"),
        ("term a = x\nproperty low = reward < 1", "`property NAME: EXPR`"),
        ("term a = x\nproperty one: reward = 1", "`==`"),
        ("term a = x\nproperty low: a < 1", "properties can read `terms.a`"),
        ("discount 0.9\ndiscount 0.8\nterm a = x", "the `discount` is already declared"),
    ],
)
def test_slip(text, advice):
    with pytest.raises(rewardlang.SpecError) as failure:
        rewardlang.parse("input x: number\ninput lane: enum(left, right)\n" + text)
    [found] = failure.value.diagnostics
    assert advice in f"{found.message} {found.hint}"
