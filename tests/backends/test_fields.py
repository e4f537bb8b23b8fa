"""Every backend reads the same cell of a field, on drawn maps."""

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from support import assert_close

import rewardlang

CELL, ORIGIN = 0.5, np.array([-1.0, 2.0])
SPEC = """
input here: vector[2]
input others: table {{ position: vector[2] }}
map maze cell_size 0.5 origin [-1, 2] diagonal False = {rows}
field far = distance_field(maze, "G")
field prize = region_reward_field(maze, "G")
term nearer = far(prev(here)) - far(here)
term crowd = sum(far(other.position) for other in others)
term found = once(prize(here) > 0)
metric far_here = far(here)
"""


def drawn(rng):
    """A spec on a map of pillars, its floor cells, and how far each is from the goal."""
    cells = np.full(rng.integers(3, 7, 2), ".")
    cells[1::2, 1::2] = rng.choice([".", "#", "#"], cells[1::2, 1::2].shape)
    floor = np.argwhere(cells == ".")
    goal = rng.integers(len(floor))
    cells[tuple(floor[goal])] = "G"
    neighbours = np.abs(floor[:, None] - floor).sum(-1) == 1
    rows = str(["".join(row) for row in cells.tolist()]).replace("'", '"')
    return rewardlang.parse(SPEC.format(rows=rows)), floor, CELL * shortest_path(neighbours)[goal]


@pytest.mark.parametrize("seed", range(3))
def test_episodes_on_a_map_pay_the_distances_along_its_floor(build, seed):
    rng = np.random.default_rng(seed)
    spec, floor, far = drawn(rng)
    # By step, row and body; the first body is `here`.
    visited = rng.integers(len(floor), size=(6, 9, 4))
    visited[2:4, 0, 0] = far.argmin()
    positions = ORIGIN + CELL * (floor[visited] + rng.uniform(0.01, 0.99, (6, 9, 4, 2)))
    reset, *steps = ({"here": p[:, 0], "others.position": p[:, 1:]} for p in positions)
    reward = build(spec)
    state, found = reward.start(reset), np.zeros(9, bool)
    for inputs, before, after in zip(steps, far[visited], far[visited[1:]], strict=False):
        _, terms, state = reward.step(state, inputs)
        assert_close(terms["nearer"], before[:, 0] - after[:, 0])
        assert_close(terms["crowd"], after[:, 1:].sum(1))
        assert_close(terms["found"], (after[:, 0] == 0) & ~found)
        found |= after[:, 0] == 0


def test_off_the_floor_the_nearest_cell_is_read_and_nan_stays_nan(build):
    reward = build(rewardlang.parse(SPEC.format(rows='["G#.", "..."]')))
    cells = [[0.5, 1.1], [0.4, 1.9], [-9, -9], [np.inf, np.inf], [np.nan, 0], [0, np.nan]]
    values = reward.metrics({"here": ORIGIN + CELL * np.array(cells)})["far_here"]
    np.testing.assert_array_equal(values, [0, 2, 0, 1.5, np.nan, np.nan])
