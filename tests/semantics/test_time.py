"""`prev`, memory, `once`, the built-in inputs, and the state that carries them."""

import numpy as np
import pytest
from support import assert_close, play

import rewardlang

X = [1.0, 2.0, 4.0, 3.0, 5.0]  # at reset, then after each of four steps


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("term t = x", [2, 4, 3, 5]),
        ("term t = prev(x)", [1, 2, 4, 3]),
        ("term t = prev(x * x + 1)", [2, 5, 17, 10]),
        ("term t = prev(prev(x))", [1, 1, 2, 4]),
        ("term t = prev(prev(prev(x)))", [1, 1, 1, 2]),
        ("term t = prev(x - prev(x))", [0, 1, 2, -1]),
        ("let twice = 2 * x\nterm t = prev(twice)", [2, 4, 8, 6]),
        ("def change(a) = a - prev(a)\nterm t = change(x * x)", [3, 12, -7, 16]),
        ("term t weight prev(x) = x", [2, 8, 12, 15]),
        ("term t = x * step", [2, 8, 9, 20]),
        ("term t = prev(step)", [0, 1, 2, 3]),
        ("term t = x + progress + terminated + truncated", [2, 4, 3, 5]),
        ("memory m start 0 next m + x\nterm t = m", [2, 6, 9, 14]),
        ("memory m start 0 next prev(m) + x\nterm t = m", [2, 6, 9, 14]),
        ("memory m start 10 * x next m + x\nterm t = prev(m)", [10, 12, 16, 19]),
        ("memory m start 0 next m + x\nterm t = prev(prev(m))", [0, 0, 2, 6]),
        ("memory best start x next max(best, x)\nterm t = best - prev(best)", [1, 2, 0, 1]),
        ("memory m start 0 next m + abs(x - prev(x))\nterm t = m", [1, 3, 4, 6]),
        ("memory seen start False next seen or x == 4\nterm t = seen", [0, 1, 1, 1]),
        ("memory m start [0, x] next [m[1], x]\nterm t = m[0]", [1, 2, 4, 3]),
        (
            "memory a start 0 next a + 1\nmemory b start a + 5 next b + a\nterm t = b",
            [6, 8, 11, 15],
        ),
        ("memory m start 0 next m + 1\nterm t = m if x == 5 else 0", [0, 0, 0, 4]),
        ("memory m start 0 next m + once(x > 2)\nterm t = m", [0, 1, 1, 1]),
        ("term t = once(x >= 4)", [0, 1, 0, 0]),
        ("term t = once(x > 0)", [1, 0, 0, 0]),
        ("term t = once(x > 9)", [0, 0, 0, 0]),
        ("term t = once(x > 2) + once(x > 2)", [0, 2, 0, 0]),
        ("term t = once(x >= 4) if step > 2 else -1", [-1, -1, 0, 0]),
        ("def reached(a) = once(x >= a)\nterm t = reached(2) + 2 * reached(5)", [1, 0, 0, 2]),
        ("term t = count(once(x >= level) for level in [2, 3, 4])", [1, 2, 0, 0]),
    ],
)
def test_episode(build, text, expected):
    assert play(build("input x: number", text), x=X) == expected


@pytest.mark.parametrize("name", ["action", "env_reward", "step"])
def test_numbers_that_describe_a_step_are_zero_at_reset(build, name):
    reward = build("input action: number", f"term t = prev({name})")
    assert play(reward, **{name: [9.0, 1.0, 2.0]}) == [0, 1]


@pytest.mark.parametrize("name", ["terminated", "truncated"])
def test_end_flags_are_false_at_reset(build, name):
    assert play(build(f"term t = prev({name})"), **{name: [True, False]}) == [0]


def test_reset_needs_no_action(build):
    reward = build("input x: number", "input action: number", "term t = x + action - prev(action)")
    state = reward.start({"x": np.zeros(2)})
    paid, _, _ = reward.step(state, {"x": np.ones(2), "action": np.array([2.0, 3.0])})
    assert_close(paid, [3, 4])


def test_a_given_step_replaces_the_count(build):
    assert play(build("term t = step"), step=[0, 10, 20]) == [10, 20]


@pytest.mark.parametrize("at_reset", [{}, {"speed": np.array([100.0])}])
def test_a_start_value_wins_at_reset(build, at_reset):
    reward = build("input speed: number start 2", "term t = speed - prev(speed)")
    state = reward.start({"other": np.zeros(1)} | at_reset)
    assert_close(reward.step(state, {"speed": np.array([5.0])})[0], [3])


def test_an_input_needed_at_reset_must_be_there(build):
    reward = build("input speed: number", "term t = prev(speed)")
    with pytest.raises(rewardlang.RewardError, match="speed"):
        reward.start({"other": np.zeros(1)})


def test_prev_follows_each_row_of_a_table(build):
    reward = build(
        "input cars: table { speed: number }",
        "term t = sum(c.speed - prev(c.speed) for c in cars if c.speed > prev(c.speed))",
    )
    assert play(reward, **{"cars.speed": [[1, 5], [3, 4], [4, 8]]}) == [2, 5]


def test_a_table_may_change_length_unless_prev_follows_its_rows(build):
    cars, speeds = "input cars: table { speed: number }", {"cars.speed": [[1], [3, 4, 2], []]}
    assert play(build(cars, "term t = sum(c.speed for c in cars)"), **speeds) == [9, 0]
    with pytest.raises(rewardlang.RewardError, match="cars"):
        play(build(cars, "term t = sum(c.speed - prev(c.speed) for c in cars)"), **speeds)


def test_a_restart_touches_only_the_masked_rows(build):
    reward = build(
        "input x: number",
        "memory m start x next m + x",
        "term remembered = m",
        "term before = prev(x)",
        "term first = once(x > 0)",
        "term clock = step",
    )
    state = reward.start({"x": np.array([1.0, 1.0])})
    _, _, state = reward.step(state, {"x": np.array([2.0, 2.0])})
    state = reward.start({"x": np.array([50.0, np.nan])}, state, np.array([True, False]))
    _, terms, _ = reward.step(state, {"x": np.array([3.0, 3.0])})
    assert {name: values.tolist() for name, values in terms.items()} == {
        "remembered": [53, 6],
        "before": [50, 2],
        "first": [1, 0],
        "clock": [1, 2],
    }


def test_an_old_state_can_be_used_again(build):
    reward = build("input x: number", "memory m start 0 next m + x", "term t = m + step")
    inputs = {"x": np.array([5.0])}
    _, _, state = reward.step(reward.start(inputs), inputs)
    reward.step(state, inputs)
    reward.start(inputs, state, np.array([True]))
    assert_close(reward.step(state, inputs)[0], [12])


def test_the_state_is_safe_from_a_caller_who_reuses_buffers(build):
    reward = build("input x: number", "memory m start x next x", "term t = prev(x) + prev(m)")
    buffer = np.array([1.0])
    state = reward.start({"x": buffer})
    for value, expected in [(2.0, 2), (3.0, 4)]:
        buffer[:] = value
        paid, _, state = reward.step(state, {"x": buffer})
        assert_close(paid, [expected])


def test_the_state_is_safe_from_a_caller_who_writes_to_the_results(build):
    reward = build("input x: number", "memory m start 0 next m + x", "term t = m")
    inputs = {"x": np.array([1.0])}
    paid, terms, state = reward.step(reward.start(inputs), inputs)
    paid[:] = terms["t"][:] = 100
    assert_close(reward.step(state, inputs)[0], [2])


def test_a_stateless_call_takes_prev(build):
    reward = build("input x: number", "term t = x - prev(x)")
    assert_close(reward({"x": np.array([3.0, 5.0])}, {"x": np.array([1.0, 9.0])}), [2, -4])
    with pytest.raises(rewardlang.RewardError, match="prev"):
        reward({"x": np.array([3.0, 5.0])})


@pytest.mark.parametrize(
    "text",
    ["memory m start 0 next m + x\nterm t = m", "term t = once(x > 0)", "term t = prev(prev(x))"],
)
def test_a_stateless_call_refuses_what_needs_state(build, text):
    inputs = {"x": np.ones(1)}
    with pytest.raises(rewardlang.RewardError, match="start"):
        build("input x: number", text)(inputs, inputs)


def test_a_memory_can_be_an_enum():
    reward = rewardlang.parse("""
        input key: bool
        input door: bool
        memory stage: enum(key, door, done) start "key" next (
            "door" if stage == "key" and key else "done" if stage == "door" and door else stage
        )
        term advance = [0, 1, 10][stage] * (stage != prev(stage))
    """).compile()
    state, paid = reward.start({}), []
    for key, door in [(0, 1), (1, 1), (1, 0), (0, 1), (1, 1)]:
        value, _, state = reward.step(state, {"key": key, "door": door})
        paid += value.tolist()
    assert paid == [0, 1, 0, 10, 0]
