"""Layout and naming that the parser must accept."""

import numpy as np
import pytest

import rewardlang

STATEMENT_WORDS = (
    "world input param let def memory term group blend potential metric ablation"
    " property weight neutral start next drop set table record enum vector number of"
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("term t = (x +\n 1)", 4),
        ("term t = sum([\n x,  # first\n\n 1,\n])", 4),
        ("\n\n      term t = x\n\tterm u = 1\n\n", 4),
        ("term t = x\r\nterm u = 1\r\n", 4),
        ("term t=x*2#no spaces", 6),
        ('# γ, Φ and a "quote\nterm t = x', 3),
        ("group g { term t = x }", 3),
        ("group g {  # why\n\n  term t = x\n\n}", 3),
        ("let terminal = x\nlet iffy = 1\nlet notable = 2\nterm t = terminal + iffy + notable", 6),
        ("let weight = 2\nterm weight weight weight = weight * x", 12),
        ("let distance = x\nterm t = distance", 3),
        ("let norm = 2\nterm t = norm * distance([x, 0], [0, 4])", 10),
        ("def abs(a) = a + 1\nterm t = abs(-x)", -2),
        ("def f(x) = 2 * x\nterm t = f(x + 1) + x", 11),
        ("def f() = x\nterm t = f()", 3),
        ("def f(a) = sum(a for e in [1, 2])\nterm t = sum(f(e) for e in [x, 10])", 26),
        ("let np = x\nlet inputs = 1\nparam lambda_ = 2\nterm t = np + inputs + lambda_", 6),
        pytest.param("term t = " + " + ".join(["x"] * 2000), 6000, id="long sum"),
        pytest.param(
            "let a0 = x\n"
            + "".join(f"let a{i + 1} = (a{i} + a{i}) / 2\n" for i in range(600))
            + "term t = a600",
            3,
            id="long chain of shared values",
        ),
    ],
)
def test_accepted(build, text, expected):
    spec = rewardlang.parse(f"input x: number\n{text}")
    assert build(spec)({"x": np.array([3.0])}).item() == expected
    assert rewardlang.parse(spec.source) == spec


@pytest.mark.parametrize("word", STATEMENT_WORDS.split())
def test_statement_words_are_ordinary_names(build, word):
    reward = build(f"input {word}: number", f"term {word} weight {word} = {word} + 1")
    assert reward.terms({word: np.array([3.0])})[word].item() == 12
