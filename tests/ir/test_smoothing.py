"""A smooth field: bilinear in the open, continuous on the floor, and blind past a wall."""

import itertools
import math

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from support import assert_close

import rewardlang
from rewardlang.analysis.intervals.interval import ANYTHING, between
from rewardlang.analysis.intervals.lookups import looked_up
from rewardlang.backends.program import Output
from rewardlang.backends.scalar import scalar_program
from rewardlang.fields import Grid
from rewardlang.ir import graph

SPEC = """
input at: vector[2]
map m = ["G"]
field far = distance_field(m, "G", smooth=True)
metric far = far(at)
term t = 0
"""


def on(grid):
    return rewardlang.parse(SPEC).with_params(m=grid)


def read(reward, positions):
    return reward.metrics({"at": np.array(positions, float)})["far"]


def rubble(seed):
    """Thin walls, squeezes and sealed pockets, in cells of 0.5."""
    floor = np.random.default_rng(seed).random((7, 9)) < 0.7
    floor[3, 3:6] = True
    return Grid.from_mask(floor, 0.5, origin=(-1, 2)).with_region("G", cells=[(3, 4)])


def test_in_the_open_it_is_bilinear(build):
    grid = Grid.from_ascii(".....\n...G.\n.....\n.....", 0.3, origin=(1, -2))
    ticks = [low + 0.3 * (np.arange(n) + 0.5) for low, n in zip((1, -2), (4, 5), strict=True)]
    points = np.random.default_rng(0).uniform((1.15, -1.85), (2.05, -0.65), (200, 2))
    expected = RegularGridInterpolator(ticks, grid.distance("G"))(points)
    assert_close(read(build(on(grid)), points), expected)


@pytest.mark.parametrize("seed", range(3))
def test_centres_keep_their_values_and_no_path_on_the_floor_has_a_jump(build, seed):
    grid = rubble(seed)
    reward, cells, far = build(on(grid)), np.argwhere(grid.floor), grid.distance("G")
    np.testing.assert_array_equal(read(reward, grid.center(cells)), far[grid.floor])
    # Across the middle of each cell and each of its sides, and onto the very face of a wall.
    centres = grid.center(np.argwhere(np.isfinite(far)))
    for axis, line, along in itertools.product((0, 1), (-0.25, 0, 0.25), (-0.24, -0.1, 0.2)):
        points, nudge = centres + np.roll([line, along], axis), np.roll([1e-7, 0], axis)
        values = [read(reward, points + side * nudge) for side in (-1, 0, 1)]
        assert np.ptp(values, axis=0).max() < 1e-6


def test_nothing_comes_through_a_wall_or_a_squeeze(build):
    # Each time, the far side is 6 steps from the goal.
    around = build(on(Grid.from_ascii("G#.\n.#.\n...", diagonal=False)))
    assert read(around, [(0.5, 0.99), (0.5, 2), (1, 2.01)]).tolist() == [0, 6, 5.5]
    squeezed = build(on(Grid.from_ascii("....\n.G#.\n.#..", diagonal=False)))
    assert read(squeezed, [(1.999, 1.999), (2.001, 2.001)]).tolist() == [0, 6]
    sealed = build(on(Grid.from_ascii("G#.\n#..")))
    points = [(0.999, 0.999), (1, 1), (1.5, 1.5), (1.2, 2.3), (np.inf, 9), (np.nan, 0)]
    np.testing.assert_array_equal(read(sealed, points), [0, *[np.inf] * 4, np.nan])


def test_a_straight_approach_pays_evenly(build):
    reward = build(
        "input x: number",
        'map m = ["......G"]',
        'field far = distance_field(m, "G", smooth=True)',
        "term nearer = far([0.5, prev(x)]) - far([0.5, x])",
    )
    xs = np.arange(0.5, 6.2, 0.3)
    assert_close(reward.step(reward.start({"x": xs}), {"x": xs + 0.3})[0], np.full(len(xs), 0.3))


def test_the_gradient_is_the_slope_even_at_a_centre():
    torch = pytest.importorskip("torch")
    reward = on(Grid.from_ascii("G...#.\n....#.\n....#.", 0.1, diagonal=False)).compile("torch")
    points = [(0.15, 0.15), (0.15, 0.25), (0.1, 0.2), (0.07, 0.31), (0.15, 0.38), (0.1, 0.55)]
    at = torch.tensor(points, dtype=torch.float64, requires_grad=True)
    [slopes] = torch.autograd.grad(reward.metrics({"at": at})["far"].sum(), at)
    assert_close(slopes.numpy(), [*[[1, 1]] * 4, [1, 0], [0, 0]])


@pytest.mark.parametrize("seed", range(3))
def test_folding_one_transition_and_the_bounds_agree_with_a_batch(seed):
    spec, rng = on(rubble(seed)), np.random.default_rng(seed)
    field = spec.model.fields["far"]
    node = graph.apply("lookup", graph.variable("a"), graph.variable("b"), data=field)
    groups = {"metrics": {"far": Output(node, ())}}
    single = scalar_program(groups, [graph.Variable("a"), graph.Variable("b")], {})
    points = rng.uniform((-2, 1), (3, 7), (300, 2))
    points[::2] = np.round(points[::2] * 4) / 4
    values = read(spec.compile(), points)
    assert [field.values.at(*point) for point in points.tolist()] == values.tolist()
    assert [single(*point)["metrics"]["far"] for point in points.tolist()] == values.tolist()
    for point, value in zip(points.tolist(), values, strict=True):
        box = (between(x - rng.choice([0, 0.3]), x + rng.choice([0, 0.3])) for x in point)
        assert looked_up(field.values, *box, ANYTHING).holds(value)


def test_the_analyses_see_through_it(cli, tmp_path):
    text = """
        discount 0.9
        input x: number in [1.6, 2.4]
        map m = ["G..."]
        field far = distance_field(m, "G", smooth=True)
        term gap = far([0.5, x])
        term shaped = (0 if terminated else 0.9 * far([0.5, x])) - prev(far([0.5, x]))
    """
    spec, stepped = rewardlang.parse(text), rewardlang.parse(text.replace("True", "False"))
    assert rewardlang.prove(spec, "shaped")["shaped"].verdict == "proved"
    assert rewardlang.diff(spec, stepped).relation == "different"
    (path := tmp_path / "a.reward").write_text(text.replace("[1.6, 2.4]", "[1, 2.9]"))
    assert "[0.5, 2.5]" in cli("show", path).output
    sealed = spec.with_params(m=["G#.."])
    assert "non-finite" in [found.code for found in rewardlang.check(sealed)]
    assert math.isinf(sealed.model.fields["far"].values.at(0.5, 2.2))
