"""Ranges, `constant`, quaternions and assumptions against real steps. Values begin at the reset."""

import json
from math import inf, nan, pi

import numpy as np
import pytest

import rewardlang
from rewardlang.rollouts import scoring
from rewardlang.rollouts.auditing import claims

f32 = np.float32
X = "input x: number from info.x\n"
XY = X + "input y: number from info.y\n"
WALK = ("--policy", "walk", "--episodes", 3)


def found(result):
    assert not result.audit.unchecked
    return [(b.values, b.episode, b.step, b.count) for b in result.audit.breaches]


def test_a_range_gives_its_worst_value_and_how_often(taped):
    result = taped("input x: number in [-1, 1] from info.x\nterm t = x", 2, x=[0, 1, -2, 7, 3])
    assert result.reward.mean == 9 / 4
    assert result.audit.lines() == [
        "`x in [-1, 1]` is broken on 6 of 8 steps, worst at step 3 of episode 0, where `x` is 7."
    ]


@pytest.mark.parametrize(
    ("declared", "x", "expected"),
    [
        ("number in [-pi, pi]", [0, f32(pi), -f32(pi)], None),
        ("number in [0, 0.3]", [0, 0.1 + 0.2], None),
        ("number in [0, inf]", [0, inf], None),
        ("number in [0, 1]", [0, f32(1 + 2**-23)], ({"x": 1 + 2**-23}, 0, 1, 1)),
        ("number in [0, 1]", [5, 0, 0], ({"x": 5}, 0, 0, 1)),
        ("number in [0, 1]", [5, 2, 0], ({"x": 5}, 0, 0, 1)),
        ("vector[2] in [0, [1, 9]]", [[0, 0], [1, 8], [2, 9]], ({"x[0]": 2}, 0, 2, 1)),
        ("vector(a, b) in [0, 1]", [[0, 0], [1, 8]], ({"x.b": 8}, 0, 1, 1)),
        ("number constant", [3, 3, 3], None),
        ("number constant", [3, 3, 4, 4], ({"x": 4, "prev(x)": 3}, 0, 2, 1)),
        ("enum(a, b) constant", ["a", "b"], ({"x": "b", "prev(x)": "a"}, 0, 1, 1)),
        ("quaternion(wxyz)", [[2, 0, 0, 0], f32([0.6, 0, 0.8, 0])], None),
        ("quaternion(wxyz)", [[1, 0, 0, 0], [0.3, 0, 0.4, 0]], ({"norm(x)": 0.5}, 0, 1, 1)),
        (
            "table { a: number in [1, 2] }",
            [[{"a": 1}], [], [{"a": 2}, {"a": 5}]],
            ({"x[1].a": 5}, 0, 2, 1),
        ),
    ],
)
@pytest.mark.parametrize("most", [1, 99])
def test_declarations(taped, monkeypatch, declared, x, expected, most):
    monkeypatch.setattr(claims, "_MOST_READ", most)
    uses = {"n": "x > 0", "v": "sum(x)", "e": 'x == "a"', "q": "x.w", "t": "sum(r.a for r in x)"}
    result = taped(f"input x: {declared} from info.x\nterm t = {uses[declared[0]]}", x=x)
    assert found(result) == [expected] * bool(expected)


def test_nan_is_in_no_range(taped):
    result = taped("input x: number in [0, 1] from info.x\nterm t = x > 0", x=[0, 9, nan])
    assert "2 of 2 steps, worst at step 2 of episode 0, where `x` is nan" in result.audit.lines()[0]


def test_a_start_value_is_not_held(taped):
    text = "input x: number in [1, 2] constant from info.x start 0\nterm t = x - prev(x)"
    assert found(taped(text, x=[-5, 2, 2])) == []


def test_a_constant_may_differ_between_episodes():
    text = "input n: number constant from env.length\nterm t = n"
    [result] = rewardlang.score(rewardlang.parse(text), world="corridor", episodes=3).values()
    assert (found(result), result.audit.steps) == ([], 6)


@pytest.mark.parametrize(
    ("condition", "x", "y", "is_broken"),
    [
        ("x ** 2 + y ** 2 == 1", f32(np.cos(1)), f32(np.sin(1)), False),
        ("x ** 2 + y ** 2 == 1", f32(np.cos(1)), f32(np.sin(1) + 1e-5), True),
        ("x - y - 0.1 == 0", f32(1000.3), f32(1000.2), False),
        ("sin(x) == y", f32(pi), 0, False),
        ("x == y", 0.1 + 0.2, 0.3, False),
        ("x == y", 0.3 + 1e-9, 0.3, True),
        ("x == y", 2**24 + 2, 2**24, True),
        ("x < pi", f32(pi), 0, False),
        ("x < y", 0.5, 0.5, True),
        ("x != y", 0.1, 0.1, True),
        # The float32 of 0.7 is a little less.
        ("(x >= 0.7) == (y == 1)", f32(0.7), 1, False),
        ("not x < 0.7", f32(0.7), 0, False),
        ("x >= 0.7 and y == 1", f32(0.7), 0, True),
        ("x >= 0.7 or y == 1", f32(0.7), 0, False),
        ("all([x, y] >= 0.7)", f32(0.7), 1, False),
        ("all([x, y] >= 0.7)", f32(0.7), 0, True),
        ("not any([x, y] < 0.7)", f32(0.7), 0, True),
        ("y == (1 if x >= 0.7 else 2)", f32(0.7), 1, False),
        ("y == (1 if x >= 0.7 else 2)", f32(0.7), 4, True),
    ],
)
def test_rounding_alone_breaks_no_assumption(taped, condition, x, y, is_broken):
    result = taped(f"{XY}assume {condition}\nterm t = 1", x=[x, x], y=[y, y])
    assert len(found(result)) == is_broken


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        (X + "assume x <= prev(x)", [3, 2, 4, 5], ({"x": 4, "prev(x)": 2}, 0, 2, 2)),
        (X + "param k = 2\nassume abs(x) < k", [9, 1, -3], ({"x": -3, "abs(x)": 3}, 0, 2, 1)),
        (
            X + "memory m start 0 next m + x\nassume m < 3",
            [0, 1, 1, 1],
            ({"m": 3}, 0, 3, 1),
        ),
        (
            "input x: vector[9] from info.x\nassume x[7] == 0",
            [np.arange(9)] * 2,
            ({"x[7]": 7}, 0, 1, 1),
        ),
        (
            'input x: table { s: enum(a, b) } from info.x\nassume all(r.s == "a" for r in x)',
            [[], [{"s": "a"}], [{"s": "a"}, {"s": "b"}]],
            ({"x[1].s": "b"}, 0, 2, 1),
        ),
    ],
)
def test_an_assumption_shows_what_it_read(taped, text, x, expected):
    assert found(taped(f"{text}\nterm t = 1", x=x)) == [expected]


def test_the_space_of_an_environment_counts_unless_it_is_gymnasiums(taped):
    assert found(taped("term t = obs[0]", settings={"obs": 7})) == [({"obs[0]": 7}, 0, 1, 1)]
    spec = rewardlang.parse('world "Pendulum-v1"\nterm t = action[0]')
    options = {"episodes": 1, "settings": {"max_episode_steps": 2}}
    [result] = rewardlang.score(spec, policy=lambda obs: f32([9]), **options).values()
    assert (result.reward.mean, found(result)) == (9, [])


def test_parts_add_up_to_the_whole(monkeypatch):
    spec = rewardlang.parse("input x: number in [0, 1] from obs[0]\nassume x < 2\nterm t = x")
    options = {"world": "corridor", "policy": lambda obs: np.ones(1), "episodes": 4}
    options["policy"].reset = lambda: None
    monkeypatch.setattr(scoring, "_PART_BYTES", 0)
    [result] = rewardlang.score(spec, **options).values()
    assert found(result) == [({"x": 2}, 1, 2, 6), ({"x": 4}, 3, 4, 6)]


def test_commands_say_it_beside_their_results(cli, write):
    name = write("input far: number from obs[0]\nassume far <= 2\nassume x < 9\nterm t = 1")
    line = "`assume far <= 2` is broken on 1 of 6 steps, first at step 3 of episode 2"
    for words in (["record", name, "--out", "r.npz", *WALK], ["score", name, "r.npz"]):
        result = cli(*words)
        assert (result.exit_code, line in result.stdout) == (0, True)
        printed = json.loads(cli(*words, "--json").stdout)
        [breach] = printed.get("scores", {name: printed})[name]["audit"]["breaches"]
        assert breach["values"] == {"far": 3}
    assert cli("score", name, *WALK, "--ablations").stdout.count(line) == 1


def test_what_was_not_recorded_is_said_not_to_be_held(write):
    recording = rewardlang.record(world="corridor", policy="walk", episodes=3, omit="obs")
    name = write("input far: number from obs[0]\nassume far <= 2\nassume x < 3\nterm t = x")
    result = rewardlang.score(name, recording=recording)[name]
    assert result.episode_return.mean == pytest.approx(10 / 3)
    assert [breach.claim for breach in result.audit.breaches] == ["assume x < 3"]
    assert result.audit.unchecked == {"assume far <= 2": "input `far`: `obs[0]` was not recorded"}


def test_a_worlds_assumptions_follow_its_settings(tmp_path, write):
    inputs = "input x: number\nparam limit = 2\nassume x <= limit\n"
    (tmp_path / "inputs.reward").write_text(inputs)
    rewardlang.semantics.checker._world_file.cache_clear()
    try:
        spec = rewardlang.parse("world corridor\nterm t = 1")
    finally:
        rewardlang.semantics.checker._world_file.cache_clear()
    for settings, expected in [({}, [({"x": 3}, 2, 3, 1)]), ({"limit": 3}, [])]:
        [result] = rewardlang.score(spec, policy="walk", episodes=3, settings=settings).values()
        assert found(result) == expected


EPIDEMIC = {"simulation_time": 30, "grid_size": 30, "lethality": 0.3}


@pytest.mark.parametrize(
    ("world", "settings"),
    [
        ("epidemic", EPIDEMIC),
        ("epidemic", EPIDEMIC | {"swap_end_flags": True, "rounding_digits": 0}),
        ("arena", {"maze": "S.G\n.L.", "pits": "L", "slip": 0.2}),
        ("indoor", {"days": 1, "step_minutes": 60, "index_days": 5, "learners": "all"}),
    ],
)
def test_the_built_in_worlds_keep_their_word(world, settings):
    counts = {"epidemic": "count(humans)", "arena": "1", "indoor": "count(housemates)"}
    spec = rewardlang.parse(f"world {world}\nterm t = {counts[world]}")
    assert len(claims.Claims(spec.checked).texts) >= len(spec.model.assumptions) > 0
    recording = rewardlang.record(spec, episodes=20, settings=settings)
    assert (recording.audit.lines(), recording.audit.episodes) == ([], 20)
