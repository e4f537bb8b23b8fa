"""Margins that turn negative, epsilons that hide 0/0, and hints that mend the fault."""

import re

import pytest

INPUTS = """\
input v: number in [-3, 3]
input ask: number in [-1, 1] constant
input asks: vector[2] in [-1, 1]
input a: number in [0, 500]
input b: number in [0, 500]
input load: vector[4] in [0, 500]
input feet: table[4] { force: vector[3], want: number in [-1, 1] }
"""


@pytest.fixture
def codes(warnings):
    return lambda text: [each.code for each in warnings(INPUTS + text) if each.code != "unused"]


@pytest.mark.parametrize(
    "text",
    [
        "term t = tolerance(v, ask, inf, ask / 2)",
        "let slack = 0.5 * ask; term t = tolerance(v, ask, ask, margin=slack)",
        'def near(x, to) = tolerance(x, to, to, to, "cosine"); term t = near(v, ask)',
        "term t = sum(tolerance(v, asks, asks, margin=asks))",
        "term t = sum(tolerance(v, 0, 0, margin=f.want) for f in feet)",
        "term t = tolerance(a, 0, 5, margin=initial(a) - 5)",
        "term t = tolerance(v, 0.9 * ask, 1.1 * ask, margin=1)",
    ],
)
def test_negative_margin(codes, text):
    assert codes(text) == ["negative-margin"]


@pytest.mark.parametrize(
    "text",
    [
        "term t = 1 - abs(a - b) / (a + b + 1e-6)",
        "param eps = 1e-5; def skew(p, q) = (p - q) / max(eps, p + q); term t = -skew(a, b) ** 2",
        "term t = exp(-std(load) / (mean(load) + 1e-8))",
        "term t = -max(load) / (sum(load) + 0.001)",
        "let f = [norm(r.force) for r in feet]; term t = -sum((f / (sum(f) + 1e-9)) ** 2)",
    ],
)
def test_hidden_zero(codes, text):
    assert codes(text) == ["hidden-zero"]


@pytest.mark.parametrize(
    "text",
    [
        "term t = tolerance(v, ask, ask, margin=abs(ask))",
        "term t = tolerance(v, ask, inf, margin=ask) if ask > 0 else 0",
        "term t = tolerance(v, ask, inf, margin=ask); assume ask > 0.1",
        "term t = tolerance(v, 0, 0, margin=ask * ask - 2 * ask + 1)",
        "term t = tolerance(v, ask - 0.1, ask + 0.1) + tolerance(v, a, b)",
        "term t = min(a, b) / (max(a, b) + 1e-8)",
        "term t = (a - b) / (a + b + 1e-8)",
        "term t = -a ** 2 / (a + b + 1e-8)",
        "term t = -a / (a + 1e-8)",
        "term t = -abs(a - b) / (a + b + 1e-8) if a + b > 9 else -1",
        "term t = -abs(a - b) / (a + b + 1e-8); term flight weight -2 = a + b < 9",
        "term t = -abs(v - ask) / max(abs(ask), 0.01)",
    ],
)
def test_no_warning(codes, text):
    assert codes(text) == []


def test_the_hint_for_quitting_covers_the_worst_state(warnings):
    text = "discount 0.9; input d: number in [0, 4]; term far = -1 - d; objective alive = 1"
    [found] = warnings(text)
    # The worst step costs 5, and 5 / (1 - 0.9) is 50.
    assert re.findall(r"\d+", found.hint) == ["50", "5"]
    assert warnings(f"{text}; term end = -51 * terminated") == []
    assert warnings(f"{text}; term living = 5") == []


def test_no_pay_for_living_is_advised_where_an_ending_is_wanted(warnings):
    text = "discount 0.9; input won: bool; term t = (9 if won else -2) if terminated else -1"
    [found] = warnings(text)
    assert found.code == "quit-early"
    assert "every step" not in found.hint
