"""What `test` proves, what it must not, and the needles that only the solver finds."""

import json

import numpy as np
import pytest

import rewardlang
from rewardlang.analysis.deadline import Deadline, OutOfTime
from rewardlang.analysis.properties import runner
from rewardlang.testing import check_properties

INPUTS = """
    discount 0.9
    input x: number in [-5, 5]
    input y: number
    input unit: number in [0, 1]
    input speed: number in [1, 2] start 0
    input size: number in [1, 9] constant
    input action: number in [1, 2]
    input v: vector[3] in [0, 1]
    input q: quaternion(wxyz)
    input on: bool
    input lane: enum(left, middle, right)
    input cars: table { gap: number in [0, 50], braking: bool }
    input feet: table[3] { load: number in [0, 1] }
    term t = x
"""
GAPS = "c.gap for c in cars"
COUNTER = "memory n start 0 next n + 1\n"
FIELD = 'map m = [\n"....",\n".#.G"\n]\nfield far = distance_field(m, "G")\n'


def spec_of(text):
    *lines, claim = text.split("\n")
    return rewardlang.parse(INPUTS + "\n".join([*lines, f"property p: {claim}"]))


def is_proved(text, seconds=60):
    """By the solver alone, with no sampling to overrule it."""
    deadline = Deadline(seconds)
    return runner._checks(spec_of(text).checked, deadline)["p"]().is_proved(deadline)


@pytest.mark.parametrize(
    "text",
    [
        "max(y, 0) == (y if y > 0 else 0)",
        "0.1 * unit + 0.2 * unit <= 0.3",
        "x * x + y * y >= 2 * x * y",
        "changed(reward, x=x + unit) >= reward",
        "0 <= tolerance(y, 0, inf, margin=2) <= 1",
        "not (sqrt(-1 - unit) >= 0 or sqrt(-1 - unit) < 0)",
        "0 < sigmoid(y) < 1 and exp(x) <= exp(x + unit) and sin(-y) == -sin(y)",
        "exp(x) < 148.42 and abs(asin(unit)) <= pi / 2",
        "-pi <= wrap_angle(y) < pi and 0 <= y % 3 < 3",
        'lane == "left" or lane == "middle" or lane == "right"',
        "step != 2.5 and step == prev(step) + 1 and not prev(terminated)",
        "size == prev(size) and progress >= prev(progress, 2)",
        "step == 1 or prev(speed) >= 1",
        "step > 1 or prev(action) == 0",
        "0 <= v[argmax(v)] <= 1 and abs(q.w) <= 1",
        "sum(f.load for f in feet) <= 3",
        f"0 <= sum({GAPS}) <= 50 * count(cars)",
        f"min(({GAPS}), default=0) <= max(({GAPS}), default=0) <= 50",
        "count(c.braking and c.gap < 5 for c in cars) <= count(c.braking for c in cars)",
        "mean((c.gap for c in cars if c.braking), default=0) <= 50",
        "count(cars) == 0 or cars[0].gap <= sum(c.gap for c in cars)",
        f"changed(sum({GAPS}), cars=shuffled(cars)) == sum({GAPS})",
        COUNTER + "n == step",
        "memory best start x next max(best, x)\nprev(best) <= best <= 5 and best >= x",
        "memory mean_x start 0 next 0.9 * mean_x + 0.1 * x\nabs(mean_x) < 6",
        "streak(on) <= step and (not once(on) or ever(on))",
        "assume y > x\ny > -5",
        "assume all(c.gap > 3 for c in cars)\nnot any(c.gap < 2 for c in cars)",
        FIELD + "far([x, y]) >= 0",
    ],
)
def test_what_is_true_is_proved(text):
    assert is_proved(text)


@pytest.mark.parametrize(
    "text",
    [
        # NaN and the infinities.
        "y / y == 1",
        "x / unit == x / unit",
        "0 * (1 / unit) == 0",
        "sqrt(x) >= 0 or sqrt(x) < 0",
        "log(unit) > -inf",
        "y ** 0.3 >= 0",
        "isfinite(y % x)",
        "on or x >= 0 or x % (3 if on else inf) == 99",
        "v[floor(x)] >= 0",
        "cars[0].gap >= 0",
        "1 / -(0 * unit) > 0",
        "atan2(-(0 * unit), -1) == atan2(0 * unit, -1)",
        "sin(pi) > 2e-16",
        # Only in long tables and episodes.
        "count(cars) < 1e6",
        f"sum({GAPS}) < 1e9",
        "prod(1 + c.gap / 1e9 for c in cars) < 2",
        COUNTER + "n < 1e7",
        "streak(on) < 1e5",
        "memory m start 1 next m * 0.999999\nm > 0.5",
        "memory m start 0.1 + 0.2 next m\nm > 0.1 + 0.2",
        # Only at the start.
        "prev(speed) >= 1",
        "prev(action) >= 1",
        "step < 3 or prev(speed, 3) >= 1",
        "memory m start 7 next x\nprev(m) <= 5",
        "assume y > 0\nprev(y) > 0",
        # Rows come and go, and have an order.
        "count(cars) == prev(count(cars))",
        "memory rows start count(cars) next count(cars)\nrows == prev(rows)",
        f"potential near = sum({GAPS})\ncount(cars) > 0 or terms.near == 0",
        "count(cars) < 1 or changed(cars[0].gap, cars=shuffled(cars)) == cars[0].gap",
        "let d = sum(a.gap - b.gap for a in cars for b in cars if a < b)\n"
        "changed(d, cars=shuffled(cars)) == d",
        "changed(reward, x=y) <= 5",
        FIELD + "far([x, y]) < 2",
    ],
)
def test_what_is_false_is_not(text):
    assert not is_proved(text)


@pytest.mark.parametrize(
    "text",
    [
        "abs(7 * x - 3 * y - 1.2345) > 1e-7 or y < 7",
        "3 * x + 7 * y != 123.456 or x < 1.3",
        "abs(x * y - 77.77) + abs(x + y - 30.3) > 1e-4",
        "abs(exp(x) - 7.3) > 1e-6",
        "step % 1009 != 377 or step % 1013 != 12",
        "not any(abs(a.gap - 3 * b.gap - 7.77) < 1e-6 and a < b for a in cars for b in cars)",
        "memory sum_x start 0 next sum_x + x\nabs(3 * sum_x - 37.037) > 1e-6",
        "assume y > 3 * x + 1\nabs(7 * x + y - 12.345) > 1e-7",
    ],
)
def test_a_needle_is_found_and_is_real(text):
    spec = spec_of(text)
    found = check_properties(spec, "p", examples=100, time_limit=None)["p"]
    assert (found.status, found.proved, found.examples) == ("failed", False, 101)
    *lines, claim = text.replace("assume", "metric assumed =").split("\n")
    declared = INPUTS.replace("term t = x", "") + "\n".join([*lines, f"term holds = {claim}"])
    reward = rewardlang.parse(declared).compile()
    first, *steps = ({k: np.array([v]) for k, v in m.items()} for m in found.counterexample)
    state = reward.start(first)
    for inputs in steps:
        paid, _, state = reward.step(state, inputs)
    assert paid == 0
    assert "assume" not in text or steps[-1]["y"] > 3 * steps[-1]["x"] + 1


def test_a_division_by_zero_that_sampling_misses():
    spec = rewardlang.parse("input x: number\ninput y: number\nterm t = 1 / (7 * x - 64 * y - 777)")
    found = check_properties(spec, "(finite)", examples=100)["(finite)"]
    last = found.counterexample[1]
    assert 7 * last["x"] - 64 * last["y"] == 777


@pytest.mark.parametrize("assumed", ["x > 1 and x < 0", "sin(x) > 0.9 and cos(x) > 0.9"])
def test_contradictory_assumptions_prove_nothing(assumed):
    found = check_properties(spec_of(f"assume {assumed}\nx > 0 or x <= 0"), "p", examples=50)["p"]
    assert (found.status, found.proved) == ("unfinished", False)


def test_the_solver_keeps_to_the_time_limit():
    with pytest.raises(OutOfTime):
        is_proved("x <= 5", seconds=0)


def test_the_command_tells_proved_from_passed(cli, tmp_path):
    path = tmp_path / "a.reward"
    path.write_text(INPUTS + "property sure: reward <= 5\nproperty likely: count(cars) < 1e6")
    found = json.loads(cli("test", path, "--json", "--examples", 50).stdout)["properties"]
    assert {name for name, each in found.items() if each["proved"]} == {"sure"}
    assert {each["status"] for each in found.values()} == {"passed"}
    assert "over the reals" in cli("test", path, "--examples", 50).output
