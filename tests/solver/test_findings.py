"""Cases whose answers can be worked out by hand."""

import json
import math
import re

import numpy as np
import pytest

import rewardlang

DECAYS = ["exponential", "linear", "inverse"]
# From S to G in the four rooms: ten rows down and ten columns across.
STEPS = 20


def solve(lines, maze, discount=0.9, against=None, progress=None, **settings):
    spec = rewardlang.parse(f"world arena\ndiscount {discount}\n{lines}")
    settings["maze"] = maze.split()
    return rewardlang.solve(spec, against, settings=settings, progress=progress)


@pytest.mark.parametrize(
    ("decay", "pay"), list(zip(DECAYS, [math.exp(-1 / 5), 29 / 30, 1 / 2], strict=True))
)
def test_a_field_added_directly_makes_the_agent_hover(decay, pay):
    found = rewardlang.solve(f"arena/{decay}", "arena/sparse")
    [loop] = found.spec.fate.loops
    assert (found.verdict, found.spec.fate.finishes, found.spec.fate.steps) == ("differ", 0, None)
    assert [found.grid.distance("G").flat[found.states[row]] for row in loop.states] == [1]
    assert loop.terms == pytest.approx({"goal": 0, "closeness": pay})
    assert found.regret == pytest.approx(0.99 ** (STEPS - 1))
    assert found.baseline.fate.steps == STEPS


def without_properties(spec):
    return rewardlang.parse(re.sub(r"(?m)^property .*", "", spec.source))


@pytest.mark.parametrize("decay", DECAYS)
def test_the_same_field_as_a_potential_does_not(decay):
    spec = rewardlang.load(f"arena/{decay}_potential")
    converted = rewardlang.load(f"arena/{decay}").as_potential("closeness")
    assert without_properties(spec) == without_properties(converted)
    found = rewardlang.solve(spec, "arena/sparse")
    assert (found.verdict, found.regret, found.spec.fate.steps) == ("agree", 0, STEPS)
    assert rewardlang.solve(spec, settings={"maze": "arena/labyrinth", "slip": 0.2}).regret == 0


def test_the_curriculum_ends_on_the_sparse_goal():
    first, last = (rewardlang.solve("arena/curriculum", progress=p) for p in (None, 0.5))
    assert (first.verdict, last.verdict) == ("differ", "agree")
    assert "held at 0" in first.notes[0]


def test_a_memory_is_part_of_the_state():
    found = solve("term goal = at_goal\nterm coin = once(agent.position[1] == 0)", ".S.G")
    assert found.spec.start_value == pytest.approx(1 + 0.9**3)
    assert found.spec.fate.steps == 4
    assert found.regret == pytest.approx(0.9 - 0.9**3)
    assert sorted(found.states) == [0, 1, 1, 2, 2]
    assert found.on_grid(found.spec.policy)[0, :3].tolist() == [1, 3, 3]


def test_the_last_action_is_part_of_the_state():
    found = solve('term turn = action == "left" and prev(action) == "right"', "S.G")
    assert found.spec.start_value == pytest.approx(0.9 / (1 - 0.81))


def test_subgoals_on_a_shortest_way_cost_nothing():
    found = rewardlang.solve("arena/subgoals")
    assert (found.verdict, found.regret, found.spec.fate.steps) == ("differ", 0, STEPS)
    assert found.spec.start_value == pytest.approx(0.25 * 0.99**6 + 0.5 * 0.99**13 + 0.99**19)


def test_a_loop():
    found = solve("term east = agent.position[1] > prev(agent.position[1])", "S.G")
    [loop] = found.spec.fate.loops
    assert sorted(found.states[list(loop.states)]) == [0, 1]
    assert loop.terms == pytest.approx({"east": 0.5})


def test_a_cost_of_living_teaches_the_nearest_pit():
    found = solve("term living = -1", "LS..G", pits="L")
    assert found.spec.fate.endings == {0: 1}
    assert found.regret == pytest.approx(0.81)


def test_breaking_a_tie_differs_without_regret():
    found = solve(
        "term goal = at_goal\nterm top weight -0.1 = agent.position[1] > agent.position[0]", "S. .G"
    )
    assert (found.verdict, found.regret) == ("differ", 0)
    assert found.states[found.differing].tolist() == [0]


def test_adding_ties_has_a_range_of_regret():
    found = solve("term nothing = 0", "S.G")
    assert (found.verdict, found.least_regret) == ("differ", 0)
    assert found.regret == pytest.approx(0.9)


@pytest.mark.parametrize("lines", ["term cost = -1", "term goal weight 1e-30 = at_goal"])
def test_tiny_gaps_are_not_ties(lines):
    """At the far end, the best action wins by 10⁻¹⁹ of the cost of a step."""
    found = solve(lines, "S" + "." * 400 + "G")
    assert found.verdict == "agree"
    assert (found.spec.optimal == [False, True, False, False, False]).all()


def test_gaps_below_the_smallest_float_are_undecided():
    found = solve("term goal = at_goal", "S" + "." * 400 + "G", discount=0.1)
    assert found.verdict == "undecided"
    assert found.undecided[0]
    assert not found.undecided[-1]


def test_slipping_sets_the_length():
    found = solve("term goal = at_goal", "S..G", slip=0.25)
    assert found.spec.fate.steps == pytest.approx(3 / 0.75)


def test_no_discount():
    cost = rewardlang.parse("term cost = -2")
    assert solve("term cost = -1", "S..G", discount=1, against=cost).spec.start_value == -3
    with pytest.raises(ValueError, match="set a discount below 1"):
        solve("term alive = 1", "S..G", discount=1, against=cost)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("term late = -step", "reads `step`"),
        ("memory n start 0 next n + 1\nterm t = n", "only a few values"),
        ("term t = 1 / (agent.position[1] - 1)", r"on reaching \(0, 1\)"),
        ("input wind: number\nterm t = wind", "wind"),
    ],
)
def test_refusals(lines, message):
    with pytest.raises((ValueError, rewardlang.RewardError), match=message):
        solve(lines, "S.G")


def test_on_grid():
    found = solve("term goal = at_goal", "S.# #.G")
    expected = [[0.81, 0.9, np.nan], [np.nan, 1, np.nan]]
    np.testing.assert_allclose(found.on_grid(found.spec.values), expected)


def test_command(cli):
    assert cli("solve", "arena/linear_potential", "--against", "arena/sparse").exit_code == 0
    result = cli("solve", "arena/linear", "--json")
    found = json.loads(result.output)
    assert (result.exit_code, found["verdict"], found["differing"]) == (1, "differ", 2)
    assert sorted(each["cell"] for each in found["differences"]) == [[10, 11], [11, 10]]
    refused = cli("solve", "gymnasium/pendulum")
    assert (refused.exit_code, "no table of transitions" in refused.output) == (2, True)
