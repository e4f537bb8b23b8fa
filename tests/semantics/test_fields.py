"""Maps and fields in a spec."""

import copy
import math
import pickle

import numpy as np
import pytest

import rewardlang
from rewardlang.fields import Grid

MAP = "S#G\n.#.\n...\n"
# Steps to G, without diagonals.
DISTANCES = {(0, 0): 6, (1, 0): 5, (2, 0): 4, (2, 1): 3, (2, 2): 2, (1, 2): 1, (0, 2): 0}
SPEC = """
discount 0.9
input at: vector[2] in [0, 3]
map maze diagonal False = {}
param scale = 2
field near = goal_reward_field(maze, "G", scale=scale)
term close = near(at)
term cost = -1
"""
TYPED = SPEC.format('["S#G", ".#.", "..."]')


def paid(reward, positions):
    return reward.terms({"at": np.array(positions, float)})["close"]


def expected(scale):
    return [scale * math.exp(-steps / scale) for steps in DISTANCES.values()]


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "a maze.map").write_text(MAP)
    (tmp_path / "near.reward").write_text(SPEC.format('"a maze.map"'))
    return tmp_path / "near.reward"


def test_a_field_is_read_anywhere_in_a_cell(build):
    for inside in (0, 0.5, 0.999):
        assert paid(build(TYPED), np.add(list(DISTANCES), inside)) == pytest.approx(expected(2))


def test_a_wall_or_the_outside_reads_the_nearest_floor(build):
    reward = build(TYPED)
    lost = paid(reward, [(0.5, 1.1), (0.5, 1.9), (-5, -5), (1e300, 1e300)])
    assert lost.tolist() == paid(reward, [(0, 0), (0, 2), (0, 0), (2, 2)]).tolist()


def test_cell_size_origin_and_a_table(build):
    reward = build(
        "input rats: table { at: vector[2] }",
        'map box cell_size 0.5 origin [-1, 10] = ["G..."]',
        'field gap = distance_field(box, "G")',
        "term far = sum(gap(r.at) for r in rats)",
    )
    assert reward({"rats.at": np.array([[[-0.9, 10.6], [-0.9, 11.9]]])}).tolist() == [2]


def test_a_position_on_an_edge_reads_the_later_cell(build):
    reward = build(
        "input at: vector[2]",
        f'map strip cell_size 0.1 = ["G{"." * 29}"]',
        'field gap = distance_field(strip, "G")',
        "term close = gap(at)",
    )
    tenths = np.arange(30) / 10
    assert paid(reward, [(0, x) for x in tenths]) == pytest.approx(tenths)


def test_a_fault_after_a_change_is_placed_in_the_file(cli, saved):
    for command in ("check", "test", "show"):
        assert f"{saved}:6:49: error[range]" in cli(command, saved, "--set", "scale=0").output
    saved.write_text(saved.read_text() + "term risky = 1 / (scale - at[0])")
    assert f"{saved}:9:14: warning[non-finite]" in cli("check", saved, "--set", "scale=3").output
    assert ": ok" in cli("check", saved, "--set", "scale=4").output


def test_a_param_or_another_map_builds_it_again(build):
    spec = rewardlang.parse(TYPED)
    assert paid(build(spec.with_params(scale=3)), list(DISTANCES)) == pytest.approx(expected(3))
    for other in (["G.."], "G..\n", Grid.from_ascii("G..")):
        assert paid(build(spec.with_params(maze=other)), [(0, 2)]) == pytest.approx(2 / math.e)


def test_it_is_built_once():
    spec = rewardlang.parse(TYPED)
    assert np.shares_memory(spec.fields["near"], spec.without("cost").fields["near"])
    assert not spec.fields["near"].flags.writeable


def test_it_travels_without_its_file(saved):
    spec = rewardlang.load(saved)
    (saved.parent / "a maze.map").unlink()
    copies = [pickle.loads(pickle.dumps(spec)), rewardlang.parse(spec.source), copy.copy(spec)]
    assert copies == [rewardlang.parse(TYPED)] * 3
    for each in [*copies, spec.ablations()["no_cost"]]:
        assert paid(each.compile(), list(DISTANCES)) == pytest.approx(expected(2))


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + MAP, MAP.replace("\n", "\r\n"), MAP.replace("\n", " \t\n"), f"\n{MAP}\n", MAP[:-1]],
)
def test_a_map_as_people_save_it(saved, text):
    (saved.parent / "a maze.map").write_bytes(text.encode())
    assert rewardlang.load(saved) == rewardlang.parse(TYPED)


def test_the_analyses_see_through_a_field(cli, saved):
    shaped = TYPED.replace("= near(at)", "= (0 if terminated else 0.9 * near(at)) - prev(near(at))")
    assert rewardlang.prove(rewardlang.parse(shaped), "close")["close"].verdict == "proved"
    assert rewardlang.prove(saved, "close")["close"].verdict == "refuted"
    spec = rewardlang.load(saved)
    assert rewardlang.diff(spec.without("close"), spec.as_potential("close")).relation == "shaping"
    assert rewardlang.diff(spec, spec.with_params(scale=3)).relation == "different"
    assert f"[{2 * math.exp(-3):.6g}, 2]" in cli("show", saved).output
    for bound, code in ((2, 0), (1.9, 1)):
        saved.write_text(f"{TYPED}property bounded: terms.close <= {bound}")
        assert cli("test", saved).exit_code == code


def test_a_cut_off_distance_is_reported():
    spec = rewardlang.parse("""
        input at: vector[2]
        map m = [".#G"]
        field gap = distance_field(m, "G")
        term t = gap(at)
    """)
    assert "non-finite" in [found.code for found in rewardlang.check(spec)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('".#."', '".#"', "this row has 2 cells"),
        ('maze, "G"', 'maze, "X"', 'no region "X"'),
        ("scale=scale", "scale=0", "must be positive"),
        ("scale=scale", "scale=at[0]", "constant"),
        ("scale=scale", 'decay="linear"', "max_distance is missing"),
        ("scale=scale", "max_distance=3", "does not use max_distance"),
        ("scale=scale", 'decay="gaussian"', "`region_reward_field` has it"),
        ("near(at)", "near(at[0])", "vector[2]"),
        ('["S#G", ".#.", "..."]', '"""\nS.G\n"""', "no triple quotes"),
        ('"..."]', '"..."] cell_size 2', "the form is"),
        ("near(at)", "maze", "only a `field` can use"),
    ],
)
def test_mistakes(old, new, message):
    with pytest.raises(rewardlang.SpecError) as raised:
        rewardlang.parse(TYPED.replace(old, new))
    assert message in str(raised.value)


@pytest.mark.parametrize("name", ["../secret.txt", "{outside}", "link.map", "own.cfg", "own.txt"])
def test_a_spec_cannot_read_or_quote_other_files(tmp_path, name):
    folder = tmp_path / "specs"
    folder.mkdir()
    (tmp_path / "secret.txt").write_text("hunter.G")
    (folder / "link.map").symlink_to(tmp_path / "secret.txt")
    (folder / "own.cfg").write_text("hunter.G")
    (folder / "own.txt").write_text("hunter.G = 2")
    path = name.format(outside=(tmp_path / "secret.txt").as_posix())
    (folder / "a.reward").write_text(SPEC.format(f'"{path}"'))
    with pytest.raises(rewardlang.SpecError) as raised:
        rewardlang.load(folder / "a.reward")
    assert raised.value.diagnostics[0].code == "map"
    assert "hunter" not in str(raised.value)
