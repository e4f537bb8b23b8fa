"""Named regions, settings and `axes xy` in a map's text, and grids that go into a spec whole."""

import pickle

import gymnasium
import numpy as np
import pytest

import rewardlang
from rewardlang.fields import Grid, MapError
from rewardlang.studies.fingerprint import reward_fingerprint

ROOM = "cell_size 2\norigin [10, -4]\naxes xy\n\nS#G\n.ee\n\ngoal: G\neast wing: G e\n"
SPEC = """
input at: vector[2]
map room {} = {}
field far = distance_field(room, "goal")
term t = far(at)
"""


def cells(grid):
    return {name: np.argwhere(region).tolist() for name, region in grid.regions.items()}


def tracked():
    """An L: along x, and then up."""
    path = [(x, 0.1) for x in np.arange(-1.3, 2, 0.1)] + [(1.9, y / 10) for y in range(1, 16)]
    grid = Grid.from_positions(path, 0.5, diagonal=False)
    return grid.with_region("goal", point=(1.9, 1.5)).with_region("top", circle=((1.9, 1.5), 0.8))


def test_meaning():
    grid = Grid.from_ascii(ROOM)
    assert (grid.shape, grid.cell_size, grid.origin, grid.axes) == ((3, 2), 2, (10, -4), "xy")
    assert cells(grid) == {"S": [[0, 1]], "east wing": [[1, 0], [2, 0], [2, 1]], "goal": [[2, 1]]}
    assert np.argwhere(~grid.floor).tolist() == [[1, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ROOM.replace("\n", " \r\n"),
        ROOM.replace("\n\n", "\n").replace(": G e", " :\tG,e"),
        "goal:G\neast wing: Ge\n  S#G\n  .ee\naxes\txy\norigin(1e1,-4.0)\ncell_size  2.",
    ],
)
def test_layout_changes_nothing(text):
    assert Grid.from_ascii(text) == Grid.from_ascii(ROOM)


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("goal: G", "G: goal", 8, "no cell of the map has this letter; write a region's name"),
        ("goal: G", "goal = G", 8, "as in `goal: G`"),
        ("goal: G", "goal:", 8, "as in `goal: G`"),
        ("goal: G", "goal G", 8, "a space inside"),
        ("goal: G", "S: G", 8, "has this name already"),
        ("east wing", "goal", 9, "given twice"),
        ("S#G\n", "S#G\nstart: S\n", 6, "between two rows"),
        ("size 2", "size 0,5", 1, "a positive number"),
        ("size 2", "size nan", 1, "a positive number"),
        ("cell_size", "bin_size", 1, "the settings are cell_size"),
        ("[10, -4]", "10,4", 2, "two numbers"),
        ("axes xy", "axes yx", 3, "xy or row_column"),
        ("axes xy", "axes: xy", 3, "no colon"),
        ("axes xy", "diagonal no", 3, "True or False"),
    ],
)
def test_faults(old, new, line, message):
    with pytest.raises(MapError) as caught:
        Grid.from_ascii(ROOM.replace(old, new))
    assert caught.value.line == line
    assert message in caught.value.message


@pytest.mark.parametrize("seed", range(6))
def test_any_overlaps_are_saved_whole(seed, tmp_path):
    rng = np.random.default_rng(seed)
    floor = rng.random((12, 15)) < 0.8
    names = ["G", "g", "goal", "origin", "axes xy", "zone 1.5", "7", "é", "rat's-nest"][seed:]
    regions = {name: floor & (rng.random(floor.shape) < 0.4) for name in names}
    options = {"origin": rng.normal(size=2), "axes": ["xy", "row_column"][seed % 2]}
    grid = Grid.from_mask(floor, 1 / 3, seed < 3, regions=regions, **options)
    grid.save(tmp_path / "a.map")
    assert Grid.from_ascii((tmp_path / "a.map").read_text("utf-8")) == grid
    spec = rewardlang.parse('map m = ["."]\nterm t = 1').with_params(m=grid)
    assert rewardlang.parse(spec.source).maps["m"] == pickle.loads(pickle.dumps(grid)) == grid


def test_what_cannot_be_saved_writes_nothing(tmp_path):
    with pytest.raises(ValueError, match="cannot be written as text"):
        tracked().with_region('a "b"', point=(0, 0.1)).save(tmp_path / "a.map")
    with pytest.raises(ValueError, match=r"ends in \.map"):
        tracked().save(tmp_path / "a.reward")
    assert not list(tmp_path.iterdir())


def test_samples_reach_a_spec_by_file_or_as_a_grid(tmp_path, cli):
    tracked().save(tmp_path / "l.map")
    assert "######G\n######T\n.......\n" in (tmp_path / "l.map").read_text()
    (path := tmp_path / "a.reward").write_text(SPEC.format("", '"l.map"'))
    other = rewardlang.parse(SPEC.format("cell_size 9 axes row_column", '["G.", "goal: G"]'))
    specs = [other.with_params(room=given) for given in (tracked(), tmp_path / "l.map")]
    for spec in [rewardlang.load(path), *specs]:
        assert pickle.loads(pickle.dumps(spec)) == rewardlang.parse(spec.source) == spec
        assert spec.maps["room"] == tracked()
        at = np.array([(-1.2, 0.2), (1.9, 0.2), (1.9, 1.4)])
        assert spec.compile()({"at": at}).tolist() == [4, 1, 0]
    path.write_text(SPEC.format("cell_size 2", '"l.map"'))
    assert '"l.map" states its own `cell_size`' in cli("check", path).output


def test_a_map_drawn_in_x_and_y(tmp_path, cli):
    text = SPEC.format("axes xy diagonal False", '["#.G", "..#", "goal: G"]')
    spec, at = rewardlang.parse(text), np.array([(0.5, 0.5), (2.5, 1.5)])
    assert spec.compile()({"at": at}).tolist() == [3, 0]
    assert spec.with_params(room=["...", "G..", "goal: G"]).compile()({"at": at}).tolist() == [0, 3]
    (path := tmp_path / "a.reward").write_text(text.replace("axes xy", "axes   xy"))
    cli("fmt", path)
    assert path.read_text() == text.lstrip()
    assert rewardlang.parse("param axes = 2\nmap xy cell_size axes = ['.']\nterm t = axes").maps
    with pytest.raises(rewardlang.SpecError, match="`xy` or `row_column`"):
        rewardlang.parse(text.replace("xy", "yx"))


def test_a_maze_world_takes_named_regions():
    rows = ["S.G", "G: G", "near: S G"]
    spec = rewardlang.load("arena/linear").with_params(maze=rows)
    env = gymnasium.make("rewardlang/Arena-v0", reward=spec)
    assert cells(env.unwrapped.maze) == {"G": [[0, 2]], "near": [[0, 0], [0, 2]]}


def test_run_ids_are_kept_and_follow_what_is_paid():
    text = 'input at: vector[2]\nmap m = ["G"]\nfield f = distance_field(m, "G"{})\nterm t = f(at)'
    grid = Grid.from_positions([(0, 0), (1, 0), (1, 1), (1, 2)], 1).with_region("G", point=(1, 2))

    def name(option, given=grid):
        return reward_fingerprint(rewardlang.parse(text.format(option)).with_params(m=given))

    # As release 846a819 names it.
    assert name("") == name(", smooth=False") == "99ed7f81fd41"
    others = [name(", smooth=True"), name("", grid.with_region("home", point=(1, 2)))]
    assert len({name(""), *others}) == 3
