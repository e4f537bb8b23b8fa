"""Gradients and traps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rewardlang.fields import Grid, field_gradient, goal_reward_field, local_maxima

CUP = Grid.from_ascii("""
    .......
    ..###..
    ....#.G
    ..###..
    .......
""")


def cells(mask):
    return np.argwhere(mask).tolist()


def test_gradient_in_the_open_is_numpys():
    field = np.random.default_rng(0).random((4, 5, 3))
    grid = Grid.from_mask(np.ones(field.shape), cell_size=0.5)
    assert_allclose(field_gradient(grid, field), np.stack(np.gradient(field, 0.5), axis=-1))


def test_gradient_never_reads_through_a_wall():
    grid = Grid.from_mask([1, 1, 1, 0, 1, 0, 1])
    slope = field_gradient(grid, [0, 1, 4, 99, 7, 99, np.inf])
    assert_allclose(slope[:, 0], [1, 2, 3, np.nan, 0, np.nan, np.nan])


def test_straight_line_distance_traps_and_the_way_round_does_not():
    rows, columns = np.indices(CUP.shape)
    straight = -np.hypot(rows - 2, columns - 6)
    assert cells(local_maxima(CUP, straight)) == [[2, 3], [2, 6]]
    assert cells(local_maxima(CUP, straight, "G")) == [[2, 3]]
    assert cells(local_maxima(CUP, goal_reward_field(CUP, "G"), "G")) == []


def test_level_ground():
    line, field = Grid.from_mask([True] * 8), [2, 2, 0, 1, 0.1 + 0.2 + 0.7 + 1e-15, 1, 3, 3]
    assert cells(local_maxima(line, field)) == [[0], [1], [6], [7]]
    assert cells(local_maxima(line, field, [7])) == [[0], [1]]
    assert cells(local_maxima(line, field, [7], plateaus=True)) == [[0], [1], [3], [4], [6]]


@pytest.mark.parametrize(("diagonal", "peaks"), [(True, [[1, 1]]), (False, [[0, 0], [1, 1]])])
def test_neighbours_are_the_grids_own(diagonal, peaks):
    grid = Grid.from_ascii("..\n..", diagonal=diagonal)
    assert cells(local_maxima(grid, [[1, 0], [0, 2]])) == peaks


@pytest.mark.parametrize("function", [field_gradient, local_maxima])
def test_the_field_must_fit(function):
    with pytest.raises(ValueError, match=r"shape \(7,\), and the grid \(5, 7\)"):
        function(CUP, np.zeros(7))
