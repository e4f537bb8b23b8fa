"""Ng, Harada and Russell's theorem, and plain value iteration, on mazes that Hypothesis draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import rewardlang

from .textbook import maze_table, q_values

SHAPINGS = {
    "declared": "potential shaping = here",
    # The solver cannot know that this is a potential.
    "written out": "term shaping = (0 if terminated else discount * here) - prev(here)",
}


@st.composite
def problems(draw):
    """Rows, a slip, a discount, and a number for each cell."""
    height, width = draw(st.integers(1, 6)), draw(st.integers(2, 6))
    cells = {"min_size": height * width, "max_size": height * width}
    marks = np.reshape(draw(st.lists(st.sampled_from("..#"), **cells)), (height, width))
    row, column = draw(st.integers(0, height - 1)), draw(st.integers(0, width - 2))
    marks[row, column : column + 2] = "G", "."
    numbers = st.one_of(st.integers(-3, 3), st.floats(-100, 100))
    return (
        ["".join(line) for line in marks],
        draw(st.sampled_from([0, 0, 0.1, 0.5])),
        draw(st.sampled_from([0.5, 0.8, 0.9])),
        np.array(draw(st.lists(numbers, **cells)), float),
    )


def solved(line, rows, slip, discount, values):
    spec = rewardlang.parse(f"""
        world arena
        discount {discount}
        param values = {values.tolist()}
        let here = values[agent.position[0] * {len(rows[0])} + agent.position[1]]
        term goal = at_goal
        {line}
    """)
    return rewardlang.solve(spec, settings={"maze": rows, "slip": slip})


def best(q):
    return q > q.max(axis=1, keepdims=True) - 1e-12


@pytest.mark.parametrize("form", SHAPINGS)
@given(problems())
def test_a_potential_keeps_the_optimal_actions_and_shifts_q_by_minus_itself(form, problem):
    rows, slip, discount, potential = problem
    found, marks = solved(SHAPINGS[form], *problem), "".join(rows)
    table = maze_table(rows, slip, lambda before, after: marks[after] == "G")
    sparse = q_values(table, discount)[found.states]

    assert found.baseline.q == pytest.approx(sparse, abs=1e-12)
    assert found.spec.q == pytest.approx(sparse - potential[found.states, None], abs=1e-11)
    assert (found.baseline.optimal == best(sparse)).all()
    assert (found.spec.optimal == best(sparse)).all()
    assert (found.verdict, found.regret) == ("agree", 0)


@given(problems())
def test_values_and_regret_of_any_reward(problem):
    rows, slip, discount, bonus = problem
    found, marks = solved("term bonus = here", *problem), np.array(list("".join(rows)))
    rooms, _ = ndimage.label((marks != "#").reshape(len(rows), -1))
    is_start = (rooms.ravel() == rooms.ravel()[marks == "G"]) & (marks == ".")
    assert sorted(found.states) == np.flatnonzero(is_start).tolist()

    table = maze_table(rows, slip, lambda before, after: (marks[after] == "G") + bonus[after])
    assert found.spec.q == pytest.approx(q_values(table, discount)[found.states], abs=1e-9)

    sparse = maze_table(rows, slip, lambda before, after: marks[after] == "G")
    policy = dict(zip(found.states, found.spec.policy, strict=True))
    followed = [[choices[policy.get(cell, 0)]] for cell, choices in enumerate(sparse)]
    lost = q_values(sparse, discount).max(axis=1) - q_values(followed, discount)[:, 0]
    assert found.regret == pytest.approx(lost[is_start].mean(), abs=1e-9)
    assert found.verdict == "differ" or found.regret < 1e-9
