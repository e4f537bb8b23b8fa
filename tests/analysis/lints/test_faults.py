"""Each fault is found however it is written, with figures that follow from the maths."""

import pytest

CARS = "input cars: table { position: vector[2], speed: number in [0, 9] }"
RANGES = pytest.mark.parametrize("bounds", ["", "in [0, 10]"])


def only(found, code):
    assert [warning.code for warning in found] == [code]
    assert found[0].hint
    assert found[0].severity == "warning"
    return found[0]


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("input d: number in [0, 5]; term a = 1 / d", "1 / d", "by 0, as when `d` is 0"),
        ("input d: number; let r = 2 + 1 / d; term a = r", "1 / d", "by 0"),
        ("input d: number in [0, 1]; def f(z) = log(z); term a = f(d)", "log(z)", "log of 0"),
        ("input d: number in [-1, 1]; term a = sqrt(d)", "sqrt(d)", "root of a negative"),
        ("input d: number in [-1, 1]; term a = d ** 1.5", "d ** 1.5", "root of a negative"),
        ("input d: number in [0, 1]; term a = d ** -2", "d ** -2", "negative power"),
        ("input d: number in [0, 1]; term a = 1 / d if d >= 0 else 0", "1 / d", "by 0"),
        ("input d: number in [0, 1]; term a = (d > 0) * log(d)", "log(d)", "log of 0"),
        ("input d: number in [0, 9]; term a = 1 / (4 * d - 1.7)", "1 / (4 * d - 1.7)", "0.425"),
        ("input d: number in [0, 900]; term a = exp(d)", "exp(d)", "overflow"),
        ("input d: number; param at = 7.31; term a = 1 / (d - at)", "1 / (d - at)", "7.31"),
        ("input d: number; param k = 0; term a = d / k", "d / k", "`k` is 0"),
        ("input d: number in [1, 2] start 0; term a = 1 / prev(d)", "1 / prev(d)", "`prev(d)`"),
        ("input v: vector[20]; term a = v[0] / norm(v)", "v[0] / norm(v)", "by 0"),
        ("input p: vector[3]; input q: vector[3]; term a = log(distance(p, q))", "log(", "of 0"),
        ("input p: vector[2]; term a = 1 / distance(p, [3.3, 4.7])", "1 / ", "[3.3, 4.7]"),
        (f"{CARS}; term a = 1 / count(cars)", "1 / count(cars)", "`cars` has no rows"),
        (f"{CARS}; term a = sum(1 / c.speed for c in cars)", "1 / c.speed", "by 0"),
        ("term a = 1 / (500 - step)", "1 / (500 - step)", "`step` is 500"),
        ("memory n start 3 next n - 1; term a = 1 / n", "1 / n", "by 0"),
        ("input d: number in [0, 1]; term a = d; reward = log(total)", "log(total)", "of 0"),
        ("discount 0.9; input d: number in [0, 1]; potential a = log(d)", "log(d)", "of 0"),
        (
            "input x: number; blend b {; term p weight x = 1; term q = step; }",
            "x",
            "negative weight",
        ),
        ("input b: bool; term a = -inf if b else 0", "-inf", "infinite"),
        ('world "CartPole-v1"; term a = [1, 2][action + 1]', "[1, 2]", "element 2 of 2"),
        ("input x: number; input n: number; term a = torus_offset(0, x, n)", "torus_off", "by 0"),
    ],
)
def test_non_finite(warnings, text, place, words):
    found = only(warnings(text), "non-finite")
    assert found.span.text.startswith(place)
    assert found.file == "<spec>"
    assert words in found.message


def test_each_place_that_can_fail_is_reported(warnings):
    found = warnings("input x: number in [0, 1]; input y: number; term a = log(x) + sqrt(y)")
    assert [warning.span.text for warning in found] == ["log(x)", "sqrt(y)"]


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("term a = x > 2", "always 0"),
        ("term a weight 3 = x < 2", "always 3"),
        ("param w = 2; group g {; term a = x > w; }", "`w` is 2"),
        ("memory last start x next x; term a = x - last", "always 0"),
        ("memory best start x next max(best, x); term a = max(x - best, 0)", "always 0"),
        ("term a = max(0, x - 1)", "always 0"),
        ("term a = x if x > 0.7 and x < 0.2 else 0", "always 0"),
        ("term a = once(x < 0)", "always 0"),
        ("input g: number constant; term a = x * (g - prev(g))", "always 0"),
        ("term a = x; term b = 1 - x; reward = terms.b", "leaves it out"),
    ],
)
def test_dead_term(warnings, terms, words):
    found = only(warnings(f"input x: number in [0, 1]; {terms}"), "dead-term")
    assert found.span.text == "a"
    assert words in found.message


@pytest.mark.parametrize(
    "line",
    ["input z: bool", "param z = 1", "let z = 1", "def z(a) = a", "memory z start 0 next z + 1"],
)
def test_unused(warnings, line):
    assert only(warnings(f"{line}; term z = step"), "unused").line == 1


@pytest.mark.parametrize(
    "terms",
    [
        "input gain: number in [0, 0.02]; term progress = gain; term spacing = gap - 1",
        "input gain: number in [-0.02, 0.02]; term progress = gain; term spacing = -gap",
        "input v: number; term progress weight 0.02 = tanh(v); term spacing = -gap",
        "input x: number; term progress = 0.01 * sign(x - prev(x)); term spacing = gap",
        "input x: number; term progress = clip(x - prev(x), -0.02, 0.02); term spacing = gap",
        "input v: number; term progress = gap / 100; term spacing = clip(v, -1, 1)",
    ],
)
def test_dominant_term(warnings, terms):
    found = only(warnings(f"input gap: number in [0, 2]; {terms}"), "dominant-term")
    assert "`spacing` varies by 2 and overwhelms `progress`" in found.message


@RANGES
@pytest.mark.parametrize(
    "terms",
    [
        "term a = x - prev(x)",
        "term a = prev(x) - x",
        "let phi = -abs(x - 10); term a = phi - prev(phi)",
        "def phi(z) = z * z; term a weight 0.5 = phi(x) - phi(prev(x))",
        "term a = (0 if terminated else x) - prev(x)",
        "term now = x; term before weight -1 = prev(x)",
        "memory last start x next x; term a = last - prev(last)",
    ],
)
def test_discount_mismatch(warnings, bounds, terms):
    found = only(warnings(f"discount 0.9; input x: number {bounds}; {terms}"), "discount-mismatch")
    assert "0 → 10 → 0 returns 1, not 0" in found.message


def test_shaping_written_for_another_discount(warnings):
    [found] = warnings("discount 0.9; input x: number; term a = 0.99 * x - prev(x)")
    assert "returns 0.9, not 0" in found.message


@RANGES
@pytest.mark.parametrize(
    "terms",
    [
        "term a = 1 if d < prev(d) else -0.5",
        "term a = 1 if d < prev(d) else -0.5 if d > prev(d) else 0",
        "discount 0.99; term closer = d < prev(d); term away weight -0.5 = d > prev(d)",
        "let gain = prev(d) - d; term a = gain if gain > 0 else 0.5 * gain",
        "def pay(x) = (x > 0) - 0.5 * (x < 0); term a = pay(prev(d) - d); term alive = 1",
        "memory last start d next d; term a = 1 if d < prev(last) else -0.5",
        "term a weight 0.5 = d < 1 and not prev(d < 1)",
        "term a weight 0.5 = streak(d < 1) == 1",
    ],
)
def test_farmable_loop(warnings, bounds, terms):
    found = only(warnings(f"input d: number {bounds}; {terms}"), "farmable-loop")
    assert "gains 0.5 per cycle" in found.message


def test_a_loop_between_positions(warnings):
    text = "input p: vector[2]; input goal: vector[2]; let d = distance(p, goal)"
    [found] = warnings(f"{text}; term a = 1 if d < prev(d) else -0.5")
    assert "gains 0.5 per cycle" in found.message


@RANGES
@pytest.mark.parametrize(
    "terms",
    [
        "term near weight 1.5 = d < 1; term finish weight 50 = terminated",
        "term near = 1.5 if d < 1 else 0; term finish = 50 if terminated and d < 0.1 else 0",
        "term a = 50 if terminated else 1.5 if d < 1 else 0",
        "let done = terminated; term near = 1.5 * tolerance(d, 0, 1, 2); term finish = 50 * done",
        "term near weight 1.5 = d < 1; reward = 50 if terminated else total",
        "input near: bool; term a = 1.5 * near; term b = -0.1 * abs(d); term c = 50 * terminated",
    ],
)
def test_loitering(warnings, bounds, terms):
    found = only(warnings(f"discount 0.99; input d: number {bounds}; {terms}"), "loitering")
    assert "never finishing returns 150 " in found.message
    assert " 50" in found.message


@pytest.mark.parametrize(
    "terms",
    [
        "term time = -0.5; term trap weight -3 = terminated",
        "term time weight -0.5 = 1; term trap = -3 if terminated else 0",
        "term a = -3 if terminated else -0.5",
        "param cost = 0.5; term time = -cost; reward = -3 if terminated else total",
        "input trap: bool; term time = -0.5; term fall weight -3 = trap and terminated",
        "input goal: bool; term a = 10 if goal else -3 if terminated else -0.5",
        "input goal: bool; term time = 0 if goal else -0.5; term trap = -3 * terminated",
        "input won: bool; term time = -0.5; term end = (10 if won else -3) if terminated else 0",
        "input action: vector[2]; term a = -0.5 - norm(action); term trap = -3 * terminated",
    ],
)
def test_quit_early(warnings, terms):
    found = only(warnings(f"discount 0.99; {terms}"), "quit-early")
    assert "continuing can cost 50 " in found.message


def test_a_reward_that_is_never_positive_makes_a_cheap_ending_attractive(warnings):
    text = "discount 0.99; input d: number in [0, 10]; term far = -d; term crash = -3 * terminated"
    cost = only(warnings(text), "quit-early").message.split()[3]
    # Three quarters of the states are at least 2.5 away.
    assert float(cost) == pytest.approx(250, rel=0.25)
