"""Floor plans, and mistakes in them and in the settings."""

import gymnasium
import pytest

from rewardlang.env.indoor._plan import load_plan
from rewardlang.fields import Grid, MapError

from .helpers import ENV_ID, simulate

COTTAGE = "#######\n#KK#BB#\n#D##D##\n#LLLLT#\n###D###"


@pytest.mark.parametrize(
    ("plan", "place", "cause"),
    [
        ("####\n#KT#\n#LB\n####", (3, 4), "3 cells, but the first has 4"),
        ("KTL#B\n...##", (1, 5), "this bedroom cannot be reached"),
        ("\n  K#TL\n  ##.B\n", (2, 3), "this kitchen cannot be reached"),
        ("KTL#\n###B", (2, 4), "this bedroom cannot be reached"),
        ("\n\n#TLB#\n", (3, 1), "no kitchen; mark its floor with K"),
        ("KLB\n...", (1, 1), "no bathroom"),
        ("KTLB\n..é.", (2, 3), "unknown letter 'é'"),
        ("KTLB\n.\t..", (2, 2), "a tab inside"),
        ("KTLB\n\n....", (2, 1), "a blank line"),
        ("KTLB" * 9 + "\n", (1, 24), "at most 32 rooms"),
        (("KTLB" + "." * 96 + "\n") * 11, (1, 1), "at most 1,000 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_plan_is_refused_with_its_place(plan, place, cause):
    with pytest.raises(MapError, match=cause) as refusal:
        gymnasium.make(ENV_ID, layout=plan)
    assert (refusal.value.line, refusal.value.column) == place


def test_the_command_line_names_the_file_too(cli, tmp_path):
    (path := tmp_path / "home.map").write_text("KTL#B\n...##")
    result = cli("score", "indoor/needs", "--env", f"layout={path}")
    assert result.exit_code == 2
    assert "line 1, column 5: this bedroom cannot be reached" in result.output
    assert "home.map" in result.output


@pytest.mark.parametrize(
    "text",
    [
        COTTAGE,
        COTTAGE.lower(),
        "\ufeff" + COTTAGE.replace("\n", "\t\r\n") + "\r\n\r\n",
        "\n\t" + COTTAGE.replace("\n", "\n\t"),
    ],
    ids=["plain", "lower case", "windows", "indented"],
)
def test_a_plan_reads_the_same_however_it_is_given(text, tmp_path):
    (path := tmp_path / "café.map").write_bytes(text.encode())
    for layout in (text, path, str(path), Grid.from_ascii(text)):
        plan = load_plan(layout)
        assert plan.names == ["kitchen", "bathroom", "living", "bedroom"]
        assert plan.moves.tolist() == [[0, 2, 1, 2], [2, 0, 1, 2], [1, 1, 0, 1], [2, 2, 1, 0]]
        # The front door leads nowhere, and so is wall.
        assert len(plan.cells) == 9 + 2


def test_a_grid_brings_its_own_scale():
    grid = Grid.from_ascii(COTTAGE, cell_size=2)
    assert simulate(layout=grid).settings.cell_size == 2
    assert simulate(layout=grid, cell_size=3).settings.cell_size == 3


def test_residents_share_bedrooms_in_turn():
    assert load_plan("flat").bedrooms(5).tolist() == [3, 4, 5, 3, 4]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"layout": "flatt"}, "not a file.*flat"),
        ({"layout": 3}, "layout should be a name"),
        ({"ventillation": 1}, "did you mean 'ventilation'"),
        ({"ventilation": -1}, "ventilation should be greater"),
        ({"emission": float("nan")}, "emission should be"),
        ({"room_ventilation": {"kichen": 1}}, "no room 'kichen'.*kitchen"),
        ({"needs": {"tea": {}}}, "bathroom, food, sleep, leisure"),
        ({"needs": {"food": {"rat": 1}}}, "did you mean 'rate'"),
        ({"step_minutes": 7}, "does not divide a day"),
        ({"shifts": 2, "shift_minutes": 45}, "not a whole number of steps"),
        ({"residents": 10**9}, "residents should be less"),
        ({"learners": "all"}, "parallel_env"),
        ({"reward": "epidemic/constant"}, "written for world 'epidemic'"),
    ],
    ids=str,
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        gymnasium.make(ENV_ID, **settings)
