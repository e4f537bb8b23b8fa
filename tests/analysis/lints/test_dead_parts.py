"""Parts that can make no difference are found however they are written. Guards are left alone."""

import pytest

INPUTS = """\
input x: number in [0, 10]
input y: number in [-1, 1]
input v: vector[3] in [-2, 2]
input on: bool
input goal: number constant
input lane: enum(left, middle, right)
input cars: table {
    place: vector[2], size: number in [0, 1], team: enum(a, b), cop: bool, fast: bool
}
input four: table[4] of vector[2]
"""
PAIRS = "for a in cars for b in cars"
GAP = "distance(a.place, b.place)"
AIR = "memory air start 0 next 0 if on else air + 0.02"
BEST = "memory best start x next max(best, x)"


@pytest.fixture
def found(warnings):
    """The inputs that a case does not read are passed over."""
    return lambda text: [each for each in warnings(INPUTS + text) if each.code != "unused"]


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("term t = y - 3 * (x - x)", "x - x", "always 0"),
        ("let old = x; term t = y + abs(x - old)", "x - old", "always 0"),
        ("def gain(a, b) = a - b; term t = y + x * gain(x, x)", "a - b", "always 0"),
        ("term t = y + sum((v - v) ** 2)", "v - v", "always 0"),
        ("term t = y - distance(v, v)", "distance(v, v)", "never changes"),
        ("term t = y + sum(c.size - c.size for c in cars)", "c.size - c.size", "always 0"),
        ("term t = y + sum([r[0] - r[0] for r in four])", "r[0] - r[0]", "always 0"),
        ("term t = y + x - window(x, 3)[-1] * 1 + (x - window(x, 3)[2])", "x - window", "0"),
        ("term t = y + (x - prev(x, 0))", "x - prev(x, 0)", "always 0"),
        ("memory last start x next x; term t = y + (x - last)", "x - last", "always 0"),
        ("term t = y + (goal - prev(goal))", "goal - prev(goal)", "always 0"),
        ("term t = y + sum(v - mean(v))", "sum(v - mean(v))", "always 0"),
        ("term t = y * ((x + 1) / (x + 1))", "(x + 1) / (x + 1)", "always 1"),
        ("memory m start 0 next m + y + (x - x); term t = m", "x - x", "always 0"),
        ("term t = y; cost c = y + (x - x)", "x - x", "always 0"),
        ("param gap = 0.1; let old = x; term t = (x < old - gap) - x", "x < old - gap", "cancel"),
        ("memory x0 start x next x; term t = y + (x > x0 + 1)", "x > x0 + 1", "never changes"),
        ("input q: quaternion(wxyz); term t = y - angle_between(q, q)", "angle_between", "cancel"),
        ("term t = (y + x) - (1 + x)", "(y + x) - (1 + x)", "`x` has no effect on `t`"),
        ("param k = 2; term t = k * y / (k * (x + 1))", "k * y /", "`k` has no effect"),
        ("param k = 2; term t = norm(v - k * [0, 0, 0])", "k * [0, 0, 0]", "`k` has no effect"),
        ("param k = 2; let z = [0 for i in range(3)]; term t = norm(v - z * k)", "z * k", "`k`"),
        ("param k = 2; term t = norm(v - [0 * k for e in v])", "0 * k", "`k` has no effect"),
        ("term t = y + 0 * x", "0 * x", "`x` has no effect"),
        ("term t = y if on else y", "y if on else y", "`on` has no effect"),
        ("term t = y + clip(x, 20, 30)", "clip(x, 20, 30)", "is always 20"),
        ("term t = y + x // 100", "x // 100", "is always 0"),
        ("term t = y * tolerance(x, -1, 50, 2)", "tolerance(", "is always 1"),
        ("term t = x * (abs(y) < 30)", "abs(y) < 30", "always true: `abs(y)` lies in [0, 1]"),
        ("term t = y if norm(v) >= 0 else -1", "norm(v) >= 0", "always true"),
        ("param most = 30; term t = x if abs(y) < most else -1", "abs(y) < most", "always true"),
        ("param most = 30; term t = y - max(x - most, 0)", "max(x - most, 0)", "is always 0"),
        ("term t = -5 if x > 12 else y", "x > 12", "never true"),
        ("def low(h) = h < 0; term t = y - low(x)", "h < 0", "never true"),
        ("term t = x * all(v < 3)", "v < 3", "always true"),
        ("term t = count(c for c in cars if c.size >= 0)", "c.size >= 0", "always true"),
        ('term t = y * (lane != "left" or lane != "right")', "lane != ", "always true"),
        ("term t = y + (x > 7 and x < 2)", "x > 7 and x < 2", "never true"),
        ("term t = y + (x > 2 or x < 7)", "x > 2 or x < 7", "always true"),
        ("term t = y + (lane != lane)", "lane != lane", "never true"),
        ("term t = y + (step == 0)", "step == 0", "never true"),
        ("term t = y * (streak(on) >= 0)", "streak(on) >= 0", "always true"),
        (f"{BEST}; term t = y + (x > best)", "x > best", "never true"),
        (f"{AIR}; term t = y + (air > 0 and on)", "air > 0 and on", "never true"),
        (f"{AIR}; term t = (air - 0.5) * on", "air", "has just been reset"),
        ("term t = streak(not on) - 5 if on else 0", "streak(not on)", "has just been reset"),
        (
            "param dt = 0.1; let up = (prev(streak(not on)) + 1) * dt; "
            "term t = up - 0.4 if on and up > 0 else 0",
            "up > 0",
            "always true",
        ),
        ("term t = 1 if x < 5 else 2 if x < 1 else 0", "x < 1", "never taken"),
        ("param a = 5; param b = 1; term t = 1 if x < a else 2 if x < b else 0", "x < b", "never"),
        ("let inner = 2 if x < 1 else 0; term t = 1 if x < 5 else inner", "x < 1", "never taken"),
        ("term t = (1 if x < 5 else y) if x < 1 else 0", "x < 5", "never taken"),
        ("term t = sum(1 if e > 0 else 2 if e > 1 else 0 for e in v)", "e > 1", "never taken"),
        ("term t = 1 if on else 5 if on and x > 1 else 0", "on and x > 1", "never taken"),
        (
            'memory s: enum(a, b, c) start "a" '
            'next "b" if s == "a" else "c" if s == "a" and on else s; '
            "term t = s != prev(s)",
            's == "a" and on',
            "never taken",
        ),
        ("assume x < 3; term t = 5 if x > 4 else y", "x > 4", "never taken"),
    ],
)
def test_dead_part(found, text, place, words):
    [warning] = found(text)
    assert warning.code == "dead-part"
    assert warning.span.text.lstrip("(").startswith(place.lstrip("("))
    assert words in warning.message


@pytest.mark.parametrize(
    "text",
    [
        f"term t = -count(a {PAIRS} if {GAP} < 1)",
        f"term t = 1 - 0.5 * count(a {PAIRS} if {GAP} < 1)",
        f"term t = -any({GAP} < a.size + b.size {PAIRS})",
        f"term t = -sum(exp(-{GAP}) {PAIRS})",
        f"term t = -sum(max(1 - {GAP}, 0) {PAIRS} if a <= b and a.fast and b.fast)",
        f"term t = min({GAP} {PAIRS}, default=9)",
        f"term t = sum(min({GAP} for b in cars, default=9) for a in cars)",
        f"term t = count(a {PAIRS} if a.team == b.team)",
        f"def hit(a, b) = {GAP} < 1; "
        "term t = -sum(count(hit(a, b) for b in cars) > 0 for a in cars)",
        "term t = sum([min(distance(a, b) for b in four, default=1) for a in four])",
        "term t = -sum(torus_distance(a, b, 9) < 1 for a in four for b in four)",
        "term t = -count(abs(a - b) < 0.1 for a in v for b in v)",
        "term t = -sum(distance(four[i], four[j]) < 1 for i in range(4) for j in range(4))",
    ],
)
def test_self_pair(found, text):
    assert "self-pair" in [warning.code for warning in found(text)]


@pytest.mark.parametrize(
    "text",
    [
        "term a = sum(abs(v)); term b weight -3 = abs(v[0]) + abs(v[1]) + abs(v[2])",
        "term a = sum(v ** 2); term b = norm(v) ** 2 / 4",
        "term a = abs(x - y); group g weight 2 {; term b = abs(y - x); }",
        "param k = 3; def f(z) = exp(-z); term a = f(x); term b = k * f(x)",
        "term a = sum(c.size for c in cars); term b = sum(2 * d.size for d in cars)",
        "term a = x < 1; term b = -2 if 1 > x else 0",
        "term a = once(on); term b weight 5 = once(on)",
        "term a = std(window(x, 5)); term b = -std(window(x, 5))",
    ],
)
def test_duplicate_term(found, text):
    [warning] = found(text)
    assert (warning.code, warning.span.text) == ("duplicate-term", "b")
    assert "of `a`" in warning.message


@pytest.mark.parametrize(
    "text",
    [
        "assume x > 11",
        "assume x > 5 and x < 2",
        "assume y > 0.5; assume y < 0",
        "assume x < y; assume y < x",
        "assume goal > prev(goal)",
        "assume on and not on",
        'assume lane == "left"; assume lane == "right"',
        "assume all(v > 3)",
    ],
)
def test_impossible_assumption(found, text):
    [warning] = found(f"term t = x; {text}")
    assert warning.code == "impossible-assumption"
    assert text.endswith(warning.span.text)


@pytest.mark.parametrize(
    "text",
    [
        # Narrow, slight or partial, but alive.
        "term t = y + (norm(v - [1.234, 0.5, -1]) < 1e-9 and x > 9.999)",
        "term t = y + 1e-30 * x + exp(-1e6 * norm(v))",
        "term t = y + 2147483647 * x",
        "term t = sum(v * [1, 1, 0]) + dot([x, y], [1, 0])",
        "let both = [x, y]; term t = both[0]",
        "term t = sum(v if on else 0 * v)",
        "term t = x * (count(cars) - 3) + cars[-1].size - cars[2].size",
        "let low = y - 1; let high = y + 1; term t = (x - low) / (high - low)",
        "def off(p) = abs(p - goal); term t = tanh(off(x) - off(goal))",
        "memory total_y start 0 next total_y + y; term t = total_y - y",
        "term t = x - window(x, 3)[0] if on else 0",
        "term t = y * (prev(count(cars)) > 1) + sum(c.size for c in cars)",
        # The library.
        'term t = tolerance(x, 0, 1, 2, "linear") + round(y) + hamacher(x / 10, 0.5) + sigmoid(x)',
        "param k = 0.3; term t = tolerance(x, 0, 1, value_at_margin=k) + ramp(x, y, y + 2)",
        "assume x >= 0; term t = sigmoid(x); property p: x >= 0",
        # Switches.
        "param use = 0; term t = y + use * x + (x if use > 0 else 0)",
        "param mode = 1; term t = x if mode == 0 else y if mode == 1 else 3 if on else 4",
        "param limit = 1e9; term t = y - (x > limit) - max(x - limit, 0)",
        "param limit = 99 in [0, 99]; term t = y - (x > limit) - max(x - limit, 0)",
        "param limit = 99; term t = y - (x > limit); ablation tight { set limit = 5 }",
        "param every = 1; term t = y * (step % every == 0)",
        "param cut = -1; term t = y * (cut < 0 or x < cut)",
        "param a = 5; param b = 1 in [0, 9]; term t = 1 if x < a else 2 if x < b else 0",
        "param b = 1; term t = 1 if x < 5 else 2 if x < b else 0; ablation far { set b = 7 }",
        "let use = False; term t = y + (x if use else 0) + use * goal + (use and on)",
        "def huber(e) = e * e / 2 if e < 2 else 2 * e - 2; term t = huber(abs(y)) + huber(x)",
        # Guards and clips.
        "term t = clip(x, 0, 10) + max(x, 0) + min(y, 5)",
        "let d = x + 1; term t = y / d if d > 0 else -1",
        "let d = x + 1; term t = log(d) * (d > 0) + (d != 0 and y / d > 0.1)",
        "def unit(a, b) = (x - a) / (b - a) if b > a else 0; term t = unit(y - 1, y + 1)",
        "term t = x if x < 100 else 100",
        "term t = 0 if x < 0 else y * x",
        "term t = x * (x >= 0)",
        "term t = y if isfinite(x) else -1",
        "term t = -1 if x != x else y",
        "term t = (0 <= x <= 1) + 2 * (y >= -1 and y < 0) - (x < 0 or x > 9)",
        "term t = 1 if x < 1 else 2 if x >= 1 and x < 3 else 0",
        "term t = 1 if y > 0 else 2 if y <= 0 else -9",
        'term t = 1 if lane == "left" else 2 if lane == "middle" else 3 if lane == "right" else 0',
        "assume x > 1; term t = y if x > 0.5 else -1",
        f"{AIR}; term t = (prev(air) - 0.5) * (on and prev(air) > 0) + air * (not on) / 9",
        f"{BEST}; term t = y + (x > prev(best)) + (x >= best)",
        # Pairs.
        f"term t = min({GAP} + 99 * (a == b) {PAIRS}, default=0)",
        f"term t = sum(mean((b.size for b in cars if {GAP} < 2), default=0) for a in cars)",
        f"term t = -count(a {PAIRS} if a != b and {GAP} < 1)",
        f"term t = -count(a {PAIRS} if 0 < {GAP} < 1)",
        f"term t = -count(a {PAIRS} if a.team != b.team and {GAP} < 1)",
        f"term t = count(a {PAIRS} if a.cop and b.fast and {GAP} < 1)",
        f"term t = count(cars) - count(a {PAIRS} if {GAP} < 1)",
        f"term t = -(count(a {PAIRS} if {GAP} < 1) - count(cars)) / 2",
        f"term t = -sum(count({GAP} < 1 for b in cars) > 1 for a in cars)",
        f"term t = -sum({GAP} {PAIRS}) - max({GAP} {PAIRS}, default=0)",
        f"term t = min(inf if a == b else {GAP} {PAIRS}, default=0) > 1",
        f"term t = sum(a.size * b.size {PAIRS})",
        "term t = -sum(abs(v[i] - v[j]) < 1 for i in range(3) for j in range(3) if i < j)",
        "term t = -sum(distance(a, b) < 1 for a in four for b in prev(four))",
        # Terms that are only alike.
        "term a = norm(v) < 0.1; term b = norm(v) < 0.1001",
        "term a = on; term b = not on; term c = 1; term d = -2",
        "param p = 1; param q = 1; term a = exp(-x / p); term b = exp(-x / q)",
        "term a = x; term b weight progress = x",
        "term a = x; term b weight 0 = x; term c = x; drop c",
        "term a = x; term b = x; reward = terms.a if on else terms.b ** 2",
        "discount 0.9; term a = x; potential b = x",
        "term t = x; assume x * x + y * y == 1.234567; assume x < 2",
    ],
)
def test_no_warning(found, text):
    assert found(text) == []


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("param a = 1; def f(e, s) = exp(-e / a); term t = f(x, 2)", ["s"]),
        ("term t = sum(cars[0].size for c in cars)", ["c"]),
        ("term t = sum([four[0][1] for row in four])", ["row"]),
        ("def f(e, _s) = exp(-e); term t = f(x, 2)", []),
        ("term t = sum(x for c in cars) + sum(cars[0].size for c in cars if c.cop)", []),
        ("term t = sum(c.size - cars[0].size for c in cars)", []),
    ],
)
def test_an_argument_or_a_row_that_is_not_read(warnings, text, names):
    found = warnings(INPUTS + text)
    assert [each.span.text for each in found if "the input" not in each.message] == names


def test_a_worlds_own_parts_are_passed_over(warnings):
    assert warnings("world arena; term a = -bumped; term b = at_goal if not truncated else 0") == []


def test_it_can_be_allowed_on_the_term_or_where_it_is_written(found):
    assert found("let d = x - x; term t = y + d  # allow: dead-part") == []
    assert found("let d = x - x  # allow: dead-part; term t = y + d") == []
