"""Grids as values, their coordinates and their regions."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.path import Path as Outline

from rewardlang.fields import Grid

ROOM = Grid.from_ascii(".....\n.....\n...#.\n.....", cell_size=2, origin=(-4, 10))


def test_importing_loads_no_scipy():
    code = "import sys, rewardlang.fields as f; f.Grid.from_ascii('G'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rewardlang.fields" in loaded
    assert "scipy" not in loaded


def test_equal_by_content():
    grid = Grid.from_ascii("A.\n#B")
    built = Grid.from_mask([[1, 1], [0, 1]], 1, origin=(-0.0, 0))
    built = built.with_region("B", cells=(1, 1)).with_region("A", point=(0.2, 0.9))
    assert len({grid, built, pickle.loads(pickle.dumps(grid)), copy.deepcopy(grid)}) == 1
    others = [Grid.from_ascii(text) for text in ("B.\n#A", "A.\n.B", "A.#B", "A.\n#C")]
    for setting in ({"cell_size": 2}, {"diagonal": False}, {"origin": (0, 1)}):
        others.append(Grid.from_ascii("A.\n#B", **setting))
    assert grid not in others


def test_immutable():
    mask = np.ones((2, 2), dtype=bool)
    grid = Grid.from_mask(mask, regions={"G": mask})
    mask[0, 0] = False
    for array in (grid.floor, grid.regions["G"], pickle.loads(pickle.dumps(grid)).floor):
        assert array.all()
        with pytest.raises(ValueError, match="read-only"):
            array[0, 0] = False
    with pytest.raises(AttributeError):
        grid.cell_size = 2
    with pytest.raises(TypeError):
        grid.regions["H"] = mask


def test_positions_and_cells():
    assert ROOM.cell([[-4, 10], [-2, 11.99], [3.99, 19.99]]).tolist() == [[0, 0], [1, 0], [3, 4]]
    assert ROOM.center((1, 4)).tolist() == [-1, 19]
    cells = np.stack(np.indices(ROOM.shape), axis=-1)
    assert np.array_equal(ROOM.cell(ROOM.center(cells)), cells)


def test_sampled_positions():
    track = Grid.from_positions([10, 11, np.nan, 12.5, 16], bin_size=2)
    assert (track.floor.tolist(), track.origin) == ([True, True, False, True], (10,))
    assert track.cell([10, 16]).tolist() == [[0], [3]]
    busy = Grid.from_positions([10, 11, 12.5, 16], bin_size=2, min_samples=2)
    assert busy.floor.tolist() == [True, False, False, False]
    points = np.random.default_rng(0).normal(size=(200, 3))
    grid = Grid.from_positions(points, 0.3)
    assert np.array_equal(np.unique(grid.cell(points), axis=0), np.argwhere(grid.floor))


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ({"point": (0, 10)}, "..... ..... R..#. ....."),
        ({"cells": [(0, 1), (3, 4)]}, ".R... ..... ...#. ....R"),
        ({"circle": ((1, 15), 2)}, "..... ..R.. .RR#. ..R.."),
        ({"polygon": [(-3, 11), (3, 11), (3, 17)]}, "R.... RR... RRR#. RRRR."),
        ({"polygon": [(-9, 15), (-9, 99), (1, 99), (1, 15)]}, "..RRR ..RRR ..R#R ....."),
    ],
)
def test_regions(form, expected):
    assert ROOM.with_region("R", **form).to_ascii().split() == expected.split()
    assert not ROOM.regions


def test_polygons_agree_with_matplotlib():
    grid, rng = Grid.from_mask(np.ones((20, 30), dtype=bool)), np.random.default_rng(0)
    centres = grid.center(np.argwhere(grid.floor))
    for count in range(3, 12):
        corners = rng.uniform(-3, 33, (count, 2))
        region = grid.with_region("R", polygon=corners).regions["R"]
        assert np.array_equal(region.ravel(), Outline(corners).contains_points(centres))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Grid.from_mask(np.broadcast_to(True, (10**6, 10**6))), "past the limit"),
        (lambda: Grid.from_positions([[0, 0], [1e300, 1]], 1e-300), "past the limit"),
        (lambda: Grid.from_mask(np.ones((2,) * 4)), "1 to 3 dimensions"),
        (lambda: Grid.from_mask([[0.5]]), "only True and False"),
        (lambda: Grid.from_mask([[1, 1], [1]]), "rows of one length"),
        (lambda: Grid.from_mask([[False]]), "no floor"),
        (lambda: Grid.from_mask([1, 0], regions={"G": [0, 1]}), "is a wall"),
        (lambda: Grid.from_ascii(".", cell_size=0), "cell_size must be"),
        (lambda: Grid.from_ascii(".", diagonal="no"), "diagonal must be"),
        (lambda: Grid.from_ascii(".", origin=(0, 0, 0)), "origin must have shape"),
        (lambda: Grid.from_positions([[np.nan, 0]], 1), "no sample"),
        (lambda: Grid.from_positions(np.zeros((2, 50)), 1), "samples, 1 to 3"),
        (lambda: ROOM.cell((4, 10)), r"\(4, 10\) is outside the grid, which runs from \(-4, 10\)"),
        (lambda: ROOM.cell((np.nan, 10)), "must be finite"),
        (lambda: ROOM.with_region("R"), "exactly one"),
        (lambda: ROOM.with_region("R", point=(1, 17)), "is a wall"),
        (lambda: ROOM.with_region("R", circle=((0, 12), 0.5)), "no floor cell"),
        (lambda: ROOM.with_region("R", circle=(0, 12, 3)), r"\(centre, radius\)"),
        (lambda: ROOM.with_region("R", polygon=[(0, 0), (1, 1)]), "3 or more corners"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_position_on_an_edge_is_in_the_later_cell():
    tenths = np.arange(30) / 10
    grid = Grid.from_positions(tenths, 0.1)
    assert grid.floor.tolist() == [True] * 30
    assert grid.cell(tenths).ravel().tolist() == list(range(30))


def test_a_file_name_is_not_a_map():
    with pytest.raises(ValueError, match="name of a file"):
        Grid.from_ascii("my.map")
