import itertools
import json
import math
import tracemalloc
from types import SimpleNamespace

import gymnasium
import pytest
from gymnasium.envs.classic_control import PendulumEnv

import rewardlang
from rewardlang.analysis import deadline
from rewardlang.backends.array.numpy_program import NumpyProgram


@pytest.mark.parametrize(
    ("a", "b", "relation"),
    [
        ("term a = (x + y) ** 2", "term b = x * x + y * y\nterm c weight 2 = y * x", "identical"),
        ("param k = 2\nterm a = k * x", "term a = x + x", "identical"),
        (
            "memory m start 0 next m + x\nterm a = m",
            "memory n start 0 next n + x\nterm a = n",
            "identical",
        ),
        ("term a = once(x > 1)", "term z = 0 * once(y > 2)\nterm a = once(x > 1)", "identical"),
        (
            "memory m start 0 next m + 1 + once(m > 1)\nterm a = m",
            "memory m start 0 next m + 1 + once(m > 1)\nterm a = 2 * m",
            "rescaled",
        ),
        ("term a = x\nterm b = abs(y)", "term a weight 0.3 = x + abs(-y)", "rescaled"),
        ("term a = x", "term a = x\npotential p = norm(v)", "shaping"),
        ("term a = x\npotential p = y", "term a = x\npotential p = 2 * y", "shaping"),
        ("term a = x", "term a = -x", "different"),
        ("term a = x", "term a = x + 1", "different"),
        ("term a = x", "term a = x + discount * y - prev(y)", "different"),
        ("term a = x", "term a = x ** 3", "different"),
        ("term a = 0", "term a = x", "different"),
        (
            "memory m start 0 next m + x\nterm a = m",
            "memory m start 0 next m - x\nterm a = m",
            "different",
        ),
        ("param k = 1\nterm a = k * x + y", "param k = 2\nterm a = k * x + y", "different"),
        ("term a = exp(x + y)", "term a = exp(x) * exp(y)", "unknown"),
        ("term a = x", "term a = 2 * x\npotential p = y", "unknown"),
        # A large factor is still a factor.
        ("term a = x", "term a = 1e6 * x\npotential p = y", "unknown"),
        ("term a = exp(x + y)", "term a = 1e7 * exp(x) * exp(y)", "unknown"),
        ("term a = step", "memory n start 0 next n + 1\nterm a = n", "unknown"),
        ("term a = x", "term a = x\npotential p = count(cars)", "shaping"),
        # Where x <= 0 the first pays 5.
        ("term a = 1 / (x > 0) if x > 0 else 5", "term a = 1", "different"),
        (
            "term a = 0",
            "term a = y * y / norm([y, 0] * (x > 0)) ** 2 - 1 if x > 0 else 5",
            "different",
        ),
        (
            "term a = 0",
            "term a = y * y / norm([y, 0] * (x > 0)) ** 2 - 1 if x > 0 else 0",
            "identical",
        ),
        ("term a = max(x, 0) / max(x, 0) if x > 0 else 5", "term a = 1", "different"),
        (
            "term a = (abs(x) + x) / (abs(x) + x) if x > 0 else 1 + x - abs(x)",
            "term a = 1",
            "different",
        ),
        # In floats, 3 * 0.1 > 0.3 and 30007 * 0.1 > 3000.7.
        ("param dt = 0.1\nterm a = step * dt > 0.3", "term a = step > 3", "different"),
        ("term a = step * 0.1 > 3000.7", "term a = step > 30007", "unknown"),
        ("term a = 0.1 * 3 > 0.3", "term a = 0", "different"),
        ("term a = x + 0.1 - x == 0.1", "term a = 1", "different"),
        # These round alike.
        ("term a = step * 0.02 >= 10", "term a = step >= 500", "identical"),
        ("term a = step + 1 > 4", "term a = step > 3", "identical"),
        ("term a = 3 * x > 3", "term a = x - 1 > 0", "identical"),
        ("term a = x > y", "term a = not y - x >= 0", "identical"),
        (
            "term a = floor(x / 2) + sign(x - y)",
            "term a = floor(0.5 * x) - sign(y - x)",
            "identical",
        ),
        # Equal wherever both are finite, which for y is everywhere.
        ("term a = x", "term a = sqrt(x) ** 2", "unknown"),
        ("term a = y", "term a = sqrt(y) ** 2", "identical"),
        ("term a = x", "term a = 2 * sqrt(x) ** 2", "unknown"),
        ("term a = x", "term a = sqrt(x) ** 2\npotential p = y", "unknown"),
        ("term a = sqrt(x) if x > 0 else 0", "term a = (x > 0) * sqrt(x)", "unknown"),
        ("term a = (7 * x - y) / (7 * x - y)", "term a = 1", "unknown"),
        ("term a = 1 / (step * 0.1 - 3000.7)", "term a = 1 / (step / 10 - 3000.7)", "unknown"),
        ("term a = x * x / x if x > 0 else x", "term a = x", "identical"),
        # At step 2310, both divide by +0.
        ("term a = tanh(1 / (step / 77 - 30))", "term a = -tanh(1 / (30 - step / 77))", "unknown"),
        ("term a = min(1 / norm(v - goal), 5)", "term a = min(5, 1 / norm(goal - v))", "identical"),
        ("term a = 1 / (x * v[0]) + log(x)", "term a = log(x) + 1 / x / v[0]", "identical"),
        ("term a = log(x)", "term a = log(x)\npotential p = log(x)", "shaping"),
        # Only the compiled rewards show these.
        ("term a = x + 1e17 - 1e17", "term a = x", "unknown"),
        ("term a = x * 1e308 * 10 / 10 / 1e308", "term a = x", "unknown"),
        ("term a = tanh(1 / (x - y))", "term a = -tanh(1 / (y - x))", "different"),
        # The potential takes back the old count, and the term the new one.
        (
            "potential p = count(cars)",
            "term p = (0.9 * (not terminated) - 1) * count(cars)",
            "unknown",
        ),
        ("potential p = count(cars)", "potential p = 2 * count(cars)", "rescaled"),
        (
            "term a = count(cars)",
            "term a = count(cars)\npotential p = sum(c.gap for c in cars)",
            "shaping",
        ),
        # What cancels can still be NaN, which makes these false.
        ("term a = isfinite(0 * log(x) + y)", "term a = isfinite(y)", "different"),
        ("term a = sqrt(x) + y > sqrt(x)", "term a = sqrt(-x) + y > sqrt(-x)", "different"),
    ],
)
def test_relation(spec_of, replay, a, b, relation):
    specs = {"A": spec_of(a), "B": spec_of(b)}
    found = rewardlang.diff(*specs.values())
    assert found.relation == relation
    assert bool(found.witness) == (relation == "different")
    for route in found.witness:
        assert {name: replay(spec, route) for name, spec in specs.items()} == {
            name: pytest.approx(paid) for name, paid in route.paid.items()
        }


def test_conditions_that_the_ranges_settle(spec_of):
    """x is at most 5, and the two spellings part at 6."""
    found = rewardlang.diff(
        spec_of("term a = y + (x * 0.1 > 0.6)"), spec_of("term a = y + (x > 6)")
    )
    assert found.relation == "identical"
    assert "within the ranges" in found.reason


def test_the_factor_and_the_changed_terms(spec_of):
    a = spec_of("term same = 0 * x\nterm gone = x\nterm moved = y")
    found = rewardlang.diff(a, spec_of("term same = 0\nterm new = 2.5 * x\nterm moved = 2.5 * y"))
    assert found.factor == 2.5
    assert found.terms == {"gone": "removed", "new": "added", "moved": "changed"}


def test_where_only_one_is_finite_is_named(spec_of):
    found = rewardlang.diff(spec_of("term a = x"), spec_of("term a = sqrt(x) ** 2"))
    assert "at x = -" in found.reason
    assert found.terms == {"a": "changed"}


def test_shaping_states_what_the_agent_must_observe(spec_of):
    shaped = spec_of("memory so_far start 0 next so_far + x\nterm a = x\npotential p = so_far")
    found = rewardlang.diff(spec_of("term a = x"), shaped)
    assert found.relation == "shaping"
    assert "reads the memory `so_far`" in found.reason


def test_a_counted_table_of_fixed_length(spec_of):
    table = "input t: table[4] { p: number }\n"
    found = rewardlang.diff(*(spec_of(f"{table}term a = {t}") for t in ("x / count(t)", "x")))
    assert (found.relation, found.factor, found.epic) == ("rescaled", 4, pytest.approx(0))


@pytest.mark.parametrize(
    ("text", "relation"),
    [
        ("input w: vector[100000] in [0, 1]\nterm a = norm(w - prev(w))", "different"),
        # One transition has 10¹⁰ pairs.
        (
            "input t: table[100000] { p: number }\nterm a = count(a.p < b.p for a in t for b in t)",
            "unknown",
        ),
    ],
)
def test_large_inputs_take_bounded_memory(spec_of, text, relation):
    a, b = spec_of(text), spec_of(text + "\nterm b = x")
    tracemalloc.start()
    try:
        assert rewardlang.diff(a, b, time_limit=60).relation == relation
        assert tracemalloc.get_traced_memory()[1] < 400e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("ticks", [0, 30, 300])
def test_nothing_is_paid_once_the_time_is_up(spec_of, monkeypatch, ticks):
    """On a clock that advances by one second each time a compiled formula is run or it is read."""
    clock, runs, prepared = itertools.count(), [], NumpyProgram.prepared
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(
        NumpyProgram, "prepared", lambda *args: runs.append(next(clock)) or prepared(*args)
    )
    found = rewardlang.diff(spec_of("term a = x"), spec_of("term a = y"), time_limit=ticks + 0.5)
    assert (found.epic, "time limit" in found.epic_note) == (None, True)
    assert max(runs, default=0) <= ticks + 2
    assert runs or ticks < 300


def test_a_witness_between_two_discounts_says_how_it_adds_up(spec_of):
    found = rewardlang.diff(spec_of("term a = x", 0.9), spec_of("term a = -x", 0.5))
    assert "plain sums" in found.reason
    assert all(r.returns["A"] == pytest.approx(sum(r.paid["A"])) for r in found.witness)


def test_an_action_does_not_stand_for_a_state():
    a = rewardlang.parse("discount 0.9\ninput u: number\nterm a = prev(u)")
    b = rewardlang.parse("discount 0.9\ninput u: number from action[0]\nterm a = prev(u)")
    # On the first step, one pays u at reset and the other 0.
    assert rewardlang.diff(a, b).relation == "unknown"


@pytest.mark.parametrize("places", [("0:3", "1:4"), ("0:3:1", "[0, 3, 1]")])
def test_a_name_that_means_two_things(places):
    a, b = (rewardlang.parse(f"input x: vector[3] from obs[{i}]\nterm a = x[1]") for i in places)
    assert a != b
    assert rewardlang.diff(a, b).relation == "unknown"


@pytest.mark.parametrize(
    ("b", "distance"), [("-action", 1), ("action + 7", 0), ("other", math.sqrt(0.5))]
)
def test_epic_of_opposite_equal_and_unrelated_rewards(b, distance):
    inputs = "discount 0.9\ninput action: number in [-1, 1]\ninput other: number in [-1, 1]\n"
    found = rewardlang.diff(*(rewardlang.parse(f"{inputs}term a = {t}") for t in ("action", b)))
    assert found.epic == pytest.approx(distance, abs=0.05)


@pytest.mark.parametrize("text", ["term a = 1", "potential p = x", "term a = once(x > 0)"])
def test_epic_can_be_undefined(spec_of, text):
    found = rewardlang.diff(spec_of(text), spec_of("term a = x"))
    assert (found.relation, found.epic) == ("different", None)


def test_epic_ignores_shaping_towards_a_goal_that_changes_between_episodes():
    base = """
        discount 0.5
        input tip: number from obs[0]
        input goal: number constant from env.goal
        input push: number from action[0]
        term effort = push ** 2
    """
    shaping = "term pull = 0.5 * (not terminated) * abs(tip - goal) - abs(prev(tip) - goal)"
    a, b = rewardlang.parse(base), rewardlang.parse(base + shaping)

    class Aimed(PendulumEnv):
        def reset(self, *, seed=None, options=None):
            first = super().reset(seed=seed, options=options)
            self.goal = self.np_random.uniform(-3, 3)
            return first

    gymnasium.register("Aimed-v0", Aimed, max_episode_steps=10)
    try:
        recording = rewardlang.record(b, world="Aimed-v0", episodes=8)
    finally:
        del gymnasium.registry["Aimed-v0"]
    assert rewardlang.diff(a, b, recording=recording).epic == pytest.approx(0, abs=1e-9)
    with pytest.raises(ValueError, match="the recording is of `Aimed-v0`"):
        rewardlang.diff(a, "gymnasium/pendulum", recording=recording)


def test_the_command(cli):
    result = cli("diff", "epidemic/constant", "epidemic/potential_field", "--json")
    assert (result.exit_code, json.loads(result.stdout)["relation"]) == (0, "different")


def test_epic_on_a_recording_is_blind_to_shaping_and_scale(tmp_path):
    base = rewardlang.load("gymnasium/pendulum")
    scaled = base.with_params({"angle.weight": -2, "spin.weight": -0.2, "effort.weight": -0.002})
    shaped = rewardlang.parse(scaled.source + "potential p weight 50 = spin * tip[0] + step")
    rewardlang.record(base, episodes=3).save(tmp_path / "run.npz")
    found = rewardlang.diff(base, shaped, recording=tmp_path / "run.npz")
    assert (found.epic, found.epic_note) == (pytest.approx(0, abs=1e-6), "on recorded transitions")
    assert rewardlang.diff(base, base.without("angle"), recording=tmp_path / "run.npz").epic > 0.1
