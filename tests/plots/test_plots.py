"""What the pictures hold, read back from their axes."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from PIL import Image

from rewardlang.fields import Grid
from rewardlang.plots import plot_field
from rewardlang.plots.sheet import laid_out

CART = """
input speed: number in [0, 30]
input offset: vector[2] in [-2, 2]
input wet: bool
term cruise weight 2 = speed / 10 if not wet else 0
term centred weight -1 = offset[0] ** 2 + 3 * offset[1]
term jolt = speed - prev(speed)
"""


@pytest.fixture
def plot(cli, tmp_path, monkeypatch):
    """Runs the command, and gives the panels by title."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cart.reward").write_text(CART)

    def plot(*words):
        sheets = []
        monkeypatch.setattr("rewardlang.plots.sheet.write", lambda sheet, out: sheets.append(sheet))
        result = cli("plot", *words)
        assert result.exit_code == 0, result.output
        axes = laid_out(*sheets).axes
        return {each.get_title("left") or each.get_title(): each for each in axes}

    return plot


def marks(axes, label):
    """As (row, column)."""
    [found] = [each for each in axes.collections if each.get_label() == label]
    return np.floor(found.get_offsets()[:, ::-1]).tolist()


def test_a_curve_is_the_weighted_term(plot):
    speed, paid = (
        plot("cart.reward", "--term", "cruise", "--over", "speed")["cruise"].lines[0].get_data()
    )
    assert (speed[0], speed[-1]) == (0, 30)
    assert paid == pytest.approx(speed / 5)


def test_held_inputs(plot):
    panels = plot("cart.reward", "--over", "speed=5:8", "--at", "wet=true", "--at", "prev(speed)=6")
    assert set(panels) == {"reward", "cruise", "jolt"}
    assert not panels["cruise"].lines[0].get_ydata().any()
    assert panels["jolt"].lines[0].get_ydata()[[0, -1]].tolist() == [-1, 2]


def test_a_plane_has_its_first_element_across(plot):
    image = plot("cart.reward", "--term", "centred")["centred"].images[0]
    across, up = np.meshgrid(*[np.linspace(-2, 2, len(image.get_array()))] * 2)
    assert image.origin == "lower"
    np.testing.assert_allclose(image.get_array(), -(across**2) - 3 * up, atol=1e-12)


def test_the_epidemic_over_positions_is_least_where_people_stand(plot, tmp_path):
    (tmp_path / "gap.reward").write_text(
        "world epidemic\n"
        "term gap = min(distance(agent.position, h.position) for h in humans, default=0)"
    )
    [axes] = plot("gap.reward", "--over", "agent.position", "--seed", 3).values()
    people = np.concatenate([c.get_offsets() for c in axes.collections if c.get_label() != "agent"])
    values = axes.images[0].get_array()
    places = np.stack(np.meshgrid(*[np.linspace(0, 50, len(values))] * 2), axis=-1)
    assert len(people) == 40
    nearest = np.linalg.norm(places[:, :, None] - people, axis=-1).min(axis=-1)
    np.testing.assert_allclose(values, nearest, atol=1e-9)


def test_a_field_has_arrows_and_traps():
    axes = plot_field(Grid.from_ascii("....G"), [[2, 1, 1.5, 3, 4]], "G", ax=Figure().subplots())
    [arrows] = [each for each in axes.collections if isinstance(each, Quiver)]
    assert marks(axes, "trap") == [[0, 0]]
    assert dict(zip(arrows.X, np.sign(arrows.U), strict=True)) == {1.5: -1, 2.5: 1, 3.5: 1}


def test_policies_show_where_the_agent_stays(plot):
    base, direct, shaped = plot("arena/linear", "arena/linear_potential", "--policies").items()
    assert "baseline" in base[0]
    assert "differs in 2 of" in direct[0]
    assert marks(direct[1], "stays for ever") in ([[10, 11]], [[11, 10]])
    assert "agrees" in shaped[0]


def test_files(cli, tmp_path):
    spec = tmp_path / "$\\frac{<b>$ é.reward"
    spec.write_text(
        'map m = ["é.G"]\nfield φ = distance_field(m, "G")\nterm t = φ([0, step])', "utf-8"
    )
    for suffix in ("png", "svg"):
        assert cli("plot", spec, "--fields", "--out", tmp_path / f"a.{suffix}").exit_code == 0
    with Image.open(tmp_path / "a.png") as picture:
        assert len(picture.getcolors(2**24)) > 10
    assert "<b>" not in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--over sped", "did you mean `speed`"),
        ("--over speed=3", "rising, finite range"),
        ("--over speed --over offset", "one number or two"),
        ("--over offset[2]", "out of range"),
        ("--term cruse", "did you mean `cruise`"),
        ("--term cruise --over offset", "no plotted term"),
        ("--at offset=[1,2,3]", "shape"),
        ("--fields", "declares no `field`"),
        ("--seed 1", "has no use"),
        ("--out a.gif", "must end in"),
    ],
)
def test_mistakes(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cart.reward").write_text(CART)
    result = cli("plot", "cart.reward", *words.split())
    assert (result.exit_code, message in result.output) == (2, True), result.output
    assert [path.name for path in tmp_path.iterdir()] == ["cart.reward"]


def test_x_runs_right_and_y_up():
    grid = Grid.from_ascii("axes xy\norigin [10, 20]\n##G\n...")
    axes = plot_field(grid, -grid.distance("G"), "G", ax=Figure().subplots())
    assert (axes.get_xlim(), axes.get_ylim(), axes.get_xlabel()) == ((10, 13), (20, 22), "x")
    heat = axes.images[0]
    assert heat.origin == "upper"
    assert heat.get_array().tolist() == [[None, None, 0], [-1 - 2**0.5, -(2**0.5), -1]]
    [arrows] = [each for each in axes.collections if isinstance(each, Quiver)]
    assert np.sign([arrows.U, arrows.V]).T.tolist() == [[1, 0], [1, 1], [0, 1]]
    assert arrows.get_offsets().tolist() == [[10.5, 20.5], [11.5, 20.5], [12.5, 20.5]]
    assert np.floor(axes.texts[0].get_position()).tolist() == [12, 21]
