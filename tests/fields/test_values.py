"""Fields against neurospatial's numbers, a plain search and the maths."""

import itertools
import json
import math
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from rewardlang.fields import Grid, goal_reward_field, region_reward_field

CASES = json.loads((Path(__file__).parent.parent / "data" / "fields.json").read_text("utf-8"))
FIELDS = {
    "distance": (Grid.distance, None, ()),
    "goal_exponential": (goal_reward_field, None, ("scale",)),
    "goal_linear": (goal_reward_field, "linear", ("scale", "max_distance")),
    "goal_inverse": (goal_reward_field, "inverse", ("scale",)),
    "region_linear": (region_reward_field, "linear", ()),
    "region_gaussian": (region_reward_field, "gaussian", ("bandwidth",)),
}
SEALED = Grid.from_ascii("G...#.")


@pytest.mark.parametrize(
    ("case", "name"),
    [pytest.param(c, n, id=f"{c['name']}: {n}") for c in CASES for n in FIELDS if n in c],
)
def test_reference(case, name):
    grid = Grid.from_ascii("\n".join(case["map"]), case["cell_size"], case["diagonal"])
    function, decay, parameters = FIELDS[name]
    options = {key: case[key] for key in parameters} | ({"decay": decay} if decay else {})
    assert_allclose(function(grid, "G", **options), np.array(case[name], float), 0, 1e-6)


def plain_distances(floor, goals, diagonal):
    """Relax every step until nothing improves."""
    cells = {cell for cell in np.ndindex(floor.shape) if floor[cell]}

    def can_step(a, b):
        axes = [axis for axis in range(len(a)) if a[axis] != b[axis]]
        return (diagonal or len(axes) == 1) and any(
            all(
                tuple(b[k] if k in order[:taken] else a[k] for k in range(len(a))) in cells
                for taken in range(len(order))
            )
            for order in itertools.permutations(axes)
        )

    pairs = itertools.permutations(cells, 2)
    steps = [(a, b) for a, b in pairs if math.dist(a, b) < 2 and can_step(a, b)]
    best = np.where(floor, np.inf, np.nan)
    for goal in goals:
        best[goal] = 0
    while shorter := [(a, b) for a, b in steps if best[a] + math.dist(a, b) < best[b]]:
        for a, b in shorter:
            best[b] = min(best[b], best[a] + math.dist(a, b))
    return best


@pytest.mark.parametrize("diagonal", [True, False])
@pytest.mark.parametrize("shape", [(15,), (1, 9), (9, 1), (9, 2), (8, 11), (4, 5, 3)])
def test_distances_agree_with_a_plain_search(shape, diagonal):
    rng = np.random.default_rng(0)
    for share in (0.5, 0.6, 0.7, 0.9):
        floor = rng.random(shape) < share
        goals = [tuple(cell) for cell in rng.choice(np.argwhere(floor), 2)]
        found = Grid.from_mask(floor, 0.5, diagonal).distance(goals)
        assert_allclose(found, 0.5 * plain_distances(floor, goals, diagonal), 1e-12)


@pytest.mark.parametrize(("text", "expected"), [("G#\n..", math.sqrt(2)), ("G#\n#.", math.inf)])
def test_a_diagonal_passes_one_wall_but_not_two(text, expected):
    assert Grid.from_ascii(text).distance("G")[1, 1] == expected


def test_ways_to_name_goals():
    grid = Grid.from_ascii("A...B")
    ends = np.array([[1, 0, 0, 0, 1]], dtype=bool)
    for goals in (["A", "B"], [(0, 0), (0, 4)], {(0, 0), (0, 4)}, ["A", (0, 4)], ends):
        assert grid.distance(goals).tolist() == [[0, 1, 2, 1, 0]]
    assert grid.distance((0, 1)).tolist() == [[1, 0, 1, 2, 3]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [6, 0, 0, 0]),
        ({"decay": "linear"}, [6, 4, 2, 0]),
        ({"decay": "linear", "max_distance": 2}, [6, 3, 0, 0]),
        ({"decay": "linear", "max_distance": 1e-320}, [6, 0, 0, 0]),
        ({"decay": "gaussian", "bandwidth": 1e-300}, [6, 0, 0, 0]),
        ({"decay": "gaussian", "bandwidth": 1e300}, [6, 6, 6, 6]),
    ],
)
def test_region_fields(options, expected):
    field = region_reward_field(SEALED, "G", reward_value=6, **options)
    assert_allclose(field, [[*expected, np.nan, 0]], 1e-8)


@pytest.mark.parametrize("options", [{"decay": "linear"}, {"decay": "gaussian", "bandwidth": 99}])
def test_a_region_with_nowhere_to_spread(options):
    assert_allclose(region_reward_field(Grid.from_ascii("G#."), "G", **options), [[1, np.nan, 0]])


@pytest.mark.parametrize("bandwidth", [0.3, 4, 19, 21, 80, 1e4])
@pytest.mark.parametrize("shape", [(150,), (16, 14), (5, 6, 7)])
def test_gaussian_is_heat_diffusion(shape, bandwidth):
    rng = np.random.default_rng(1)
    floor = rng.random(shape) < (0.99 if len(shape) == 1 else 0.65)
    cells = np.argwhere(floor)
    touching = np.abs(cells[:, None] - cells).sum(axis=-1) == 1
    rates, modes = np.linalg.eigh(np.diag(touching.sum(axis=1)) - touching)
    inside = rng.random(len(cells)) < 0.05
    heat = modes @ (np.exp(-rates.round(12) * bandwidth**2 / 2) * (inside @ modes))
    grid = Grid.from_mask(floor, cell_size=2)
    field = region_reward_field(grid, cells[inside], decay="gaussian", bandwidth=2 * bandwidth)
    assert_allclose(field[floor], heat / heat[inside].max(), 0, 1e-8)


def test_gaussian_in_the_open_takes_memory_in_proportion_to_the_map():
    grid = Grid.from_mask(np.ones((301, 301), dtype=bool))
    tracemalloc.start()
    field = region_reward_field(grid, (150, 150), decay="gaussian", bandwidth=12)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    along = special.ive(np.arange(-150, 151), 12**2) / special.ive(0, 12**2)
    assert_allclose(field, np.outer(along, along), 0, 1e-9)
    assert peak < 500 * field.size


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (goal_reward_field, {"decay": "linear"}, "max_distance is missing"),
        (goal_reward_field, {"max_distance": 3}, "'exponential' does not use max_distance"),
        (goal_reward_field, {"decay": "gaussian"}, "decay must be one of 'exponential'"),
        (region_reward_field, {"decay": "gaussian"}, "bandwidth is missing"),
        (region_reward_field, {"bandwidth": 1}, "'constant' does not use bandwidth"),
        (region_reward_field, {"max_distance": 1}, "'constant' does not use max_distance"),
    ],
)
def test_parameters_must_suit_the_decay(function, options, message):
    with pytest.raises(ValueError, match=message):
        function(SEALED, "G", **options)


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, 10**400, "2", True])
def test_parameters_must_be_finite_and_positive(value):
    for function, decay, name in [
        (goal_reward_field, "inverse", "scale"),
        (goal_reward_field, "linear", "max_distance"),
        (region_reward_field, "constant", "reward_value"),
        (region_reward_field, "gaussian", "bandwidth"),
    ]:
        with pytest.raises(ValueError, match=f"{name} must be a finite, positive number"):
            function(SEALED, "G", decay=decay, **{name: value})


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        ("g", "no region 'g'; it has 'G'"),
        ([], "at least one"),
        ([(0, 4)], r"cell \(0, 4\) is a wall"),
        ([(0, -1)], "outside"),
        ([(0.5, 0.5)], "whole numbers"),
        ([(0, 0, 0)], r"shape \(..., 2\)"),
        ([(0, 0), (1,)], "2 coordinates"),
        (np.ones((2, 2), dtype=bool), "the mask has shape"),
    ],
)
def test_bad_goals(goals, message):
    with pytest.raises(ValueError, match=message):
        SEALED.distance(goals)
