"""`assume`: what is drawn keeps to it, the analyses use it, and the worlds' own are true."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given

import rewardlang
from rewardlang.analysis.sampling.batches import batches
from rewardlang.analysis.sampling.space import Space
from rewardlang.syntax.formatter import one_line
from rewardlang.testing import check_properties, transitions

HEAD = """\
discount 0.9
input x: number in [-10, 10]
input y: number
input v: vector[2] in [0, 100]
input size: number in [1, 100] constant
input mode: enum(a, b, c)
input rows: table { alive: bool, z: number }
"""


def codes(text, **options):
    return [found.code for found in rewardlang.check(rewardlang.parse(text), **options)]


@pytest.mark.parametrize(
    ("assumed", "holds"),
    [
        ("y == 2 * x + 0.125", lambda now, _: now["y"] == 2 * now["x"] + 0.125),
        ("y == prev(y) + 1", lambda now, old: now["y"] == old["y"] + 1),
        ("all(v < size)", lambda now, _: (now["size"] > now["v"].T).T),
        ("v[1] == 7.25 and x > 9.99", lambda now, _: (now["v"][:, 1] == 7.25) & (now["x"] > 9.99)),
        ('terminated == (mode == "c")', lambda now, _: now["terminated"] == (now["mode"] == 2)),
        (
            "terminated == (x * y > 1)",
            lambda now, _: now["terminated"] == (now["x"] * now["y"] > 1),
        ),
        (
            "all(p.alive or not r.alive for p, r in zip(prev(rows), rows))",
            lambda now, old: old["rows.alive"] >= now["rows.alive"],
        ),
        (
            "streak(x > 0) < 2",
            lambda now, old: (now["x"] <= 0) | (old["x"] <= 0) | (old["step"] == 0),
        ),
    ],
)
def test_nearly_all_that_is_drawn_keeps_to_it(assumed, holds):
    model = rewardlang.parse(f"{HEAD}term t = 1\nassume {assumed}").model
    space = Space(model, [given.leaf() for given in model.inputs.values()], episodic=True)
    drawn = list(batches(space, 400, np.random.default_rng(0)))
    assert sum(map(len, drawn)) > 300
    for cases in drawn:
        assert all(holds(cases.at(k + 1), cases.at(k)).all() for k in range(cases.steps))


def test_a_property_is_held_only_to_what_can_happen():
    text = f"{HEAD}term t = y - x\nproperty gains: reward > 0\nproperty small: reward < 3\n"
    assert check_properties(rewardlang.parse(text), "gains")["gains"].status == "failed"
    outcomes = check_properties(rewardlang.parse(text + "assume y >= x + 1"), examples=300)
    assert (outcomes["gains"].status, outcomes["small"].status) == ("passed", "failed")
    last = outcomes["small"].counterexample[-1]
    assert last["y"] >= last["x"] + 3


def test_assumptions_that_contradict_pass_nothing():
    spec = rewardlang.parse(f"{HEAD}term t = x\nassume x > 1 and x < 0\nproperty p: x == 5")
    outcome = check_properties(spec, "p", examples=50)["p"]
    assert outcome.status != "passed"
    assert "assumptions" in outcome.message


@given(transitions(rewardlang.parse(f"{HEAD}term t = x\nassume y == x + 1")))
def test_the_strategies_keep_to_it(transition):
    assert transition[0]["y"] == transition[0]["x"] + 1


def test_lints_and_bounds_keep_to_it(cli, tmp_path):
    text = f"{HEAD}term t = 1 / (x - y)\n"
    assert "non-finite" in codes(text)
    assert "non-finite" not in codes(text + "assume x > y")
    (path := tmp_path / "a.reward").write_text(f"{HEAD}term t = 2 * x\nassume 1 <= x <= 3")
    assert "[2, 6]" in cli("show", path).output


def test_no_witness_raises_the_dead_or_stands_outside_the_grid():
    dead = 'count(h for h in humans if h.state == "dead")'
    head = "world epidemic\ndiscount 0.9\n"
    assert codes(f"{head}term t = 0.1 + ({dead} > prev({dead}))") == []
    spec = rewardlang.parse(f"{head}term t = agent.position[0] * {dead}")
    routes = rewardlang.prove(spec)["t"].witness
    assert routes
    for route in routes:
        for old, now in zip(route.inputs, route.inputs[1:], strict=False):
            assert max(now["agent.position"]) < now["grid_size"]
            pairs = zip(old["humans.state"], now["humans.state"], strict=True)
            assert all(after == "dead" for before, after in pairs if before == "dead")


SEEKS_INFECTION = """\
world epidemic
discount 0.96
term sick weight -1 = agent.state == "infected"
term living = -0.5
"""
GAP = "discount 0.99\ninput gap: number in [0, 6]\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SEEKS_INFECTION, ["quit-early"]),
        (SEEKS_INFECTION.replace("weight -1", "weight -20"), []),
        (GAP + "term far = -0.3 - gap", []),
        (
            GAP + "term far = -0.3 - gap\nobjective left over last better lower = terminated",
            ["quit-early"],
        ),
        (GAP + "term far = -0.3 - gap\nobjective alive = 1", ["quit-early"]),
        (GAP + "term far = -0.3 - gap\nobjective lasted over last = truncated", ["quit-early"]),
        (GAP + "term far = -0.3 - gap\nobjective time better lower = 1", []),
        (GAP + "term far = -0.3 - gap\nobjective progress_made = prev(gap) - gap", []),
        (GAP + "term near = exp(-gap)", []),
        (GAP + "term near = exp(-gap)\nobjective arrived over last = terminated", ["loitering"]),
        (GAP + "term near = exp(-gap)\nobjective alive = 1", []),
        (GAP + "term near = exp(-gap)\nobjective there over last = gap < 1", []),
        (
            GAP + "term near = exp(-gap)\nobjective there over last = gap < 1\n"
            "assume terminated == (gap < 1)",
            ["loitering"],
        ),
        ("world arena\ndiscount 0.99\nterm goal = at_goal\nterm alive = 0.1", ["loitering"]),
        ("world arena\ndiscount 0.99\nterm time = -1", []),
        ('world "MountainCar-v0"\ndiscount 0.99\nterm time = -1', []),
        ('world "CartPole-v1"\ndiscount 0.99\nterm alive = 1', []),
    ],
)
def test_the_objective_tells_whether_an_ending_is_wanted(text, expected):
    assert codes(text) == expected


def test_a_worlds_assumptions_follow_its_settings(cli, tmp_path):
    assert codes(SEEKS_INFECTION, settings={"swap_end_flags": True, "n_humans": 5}) == []
    text = 'world epidemic\nterm t = 1\nproperty p: terminated == (agent.state == "infected")'
    (path := tmp_path / "a.reward").write_text(text)
    assert cli("test", path, "--examples", 50).exit_code == 0
    assert cli("test", path, "--examples", 50, "--env", "swap_end_flags=true").exit_code == 1
    assert "did you mean `swap_end_flags`" in cli("check", path, "--env", "swap_end_flag=1").output


@pytest.mark.parametrize(
    ("world", "settings"),
    [
        ("epidemic", {"lethality": 0.3, "simulation_time": 20, "grid_size": 30}),
        ("epidemic", {"lethality": 0.3, "simulation_time": 20, "swap_end_flags": True}),
        ("arena", {"maze": "S..\n..G\n", "slip": 0.2}),
        ("arena", {"maze": "S..\nL.G\n", "pits": "L"}),
        ("indoor", {}),
    ],
)
def test_the_worlds_keep_to_their_own(world, settings):
    checked = rewardlang.parse(f"world {world}\nterm t = 0").checked.under(settings)
    model = checked.model
    space = Space(model, model.assumptions)
    env = gymnasium.make_vec(f"rewardlang/{world.title()}-v0", 32, **settings).unwrapped
    env.action_space.seed(0)
    env.reset(seed=0)
    before, ended, steps = env.reward_inputs(), np.zeros(32, bool), np.zeros(32)
    for _ in range(300):
        *_, terminated, truncated, _ = env.step(env.action_space.sample())
        now = env.reward_inputs()
        moments = [
            {k: np.atleast_1d(m[k]) for k in space.needed if k != "step"} for m in (before, now)
        ]
        steps = np.where(ended, 0, steps + 1)
        moments[0]["step"], moments[1]["step"] = steps - 1.0, steps + 0.0
        assert space.allows(space.episodes(moments))[~ended].all(), [
            one_line(line.value) for line, _ in checked.assumed.lines
        ]
        before, ended = now, terminated | truncated
