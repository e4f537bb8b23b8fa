import json

import pytest

import rewardlang


def shown(cli, *words):
    return json.loads(cli("show", *words, "--json").stdout)["terms"]


def test_effective_weights_multiply_down_the_tree(cli, write):
    path = write("""
        group g weight 2 {
            blend b weight 3 {
                term x weight 1 = step
                term y weight 3 = step
            }
            term z weight progress = step
        }
    """)
    weights = {key: entry["effective_weight"] for key, entry in shown(cli, path).items()}
    assert weights == {"g": 2, "g.b": 6, "g.b.x": 1.5, "g.b.y": 4.5, "g.z": None}
    assert shown(cli, path, "--set", "y.weight=1")["g.b.x"]["effective_weight"] == 3


def test_an_objective_is_shown_as_one_and_not_as_a_metric(cli, write):
    path = write("term a = 1\nmetric seen = step\nobjective time over last better lower = step")
    assert "objective time over last better lower\nmetrics: seen\n" in cli("show", path).stdout


def test_bounds_have_every_weight_applied(cli, write):
    path = write("""
        input x: number in [-1, 4]
        group g weight -2 {
            term root weight 3 = sqrt(x)
            term time = step
        }
    """)
    terms = shown(cli, path)
    bounds = {key: (entry["bounds"], entry["may_be_nan"]) for key, entry in terms.items()}
    assert bounds == {
        "g": ([None, -2], True),
        "g.root": ([-12, 0], True),
        "g.time": ([None, -2], False),
    }
    assert "[-12, 0] or NaN" in cli("show", path).stdout


def test_a_sign_applied_twice_is_plain(cli, write):
    assert "gives +6" in cli("show", write("param cost = -2\nterm errors weight -cost = 3")).stdout


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("(x + y) * x", r"\left(x + y\right) \cdot x"),
        ("x - (y - 1)", r"x - \left(y - 1\right)"),
        ("x * y / (x + 1)", r"\frac{x \cdot y}{x + 1}"),
        ("(-x) ** 2", r"{\left(-x\right)}^{2}"),
        ("-x ** 2", "-{x}^{2}"),
        ("(x + 1) / y * x", r"\frac{x + 1}{y} \cdot x"),
        ("2 * (x > y)", r"2 \cdot \left[x > y\right]"),
        ("not (x > 0 or y > 0)", r"\left[\lnot \left(x > 0 \lor y > 0\right)\right]"),
        ("x in [1, 2, 3]", r"\left[x \in \{1, 2, 3\}\right]"),
        ("env_reward * 1e-9", r"\text{env\_reward} \cdot \left(10^{-9}\right)"),
    ],
)
def test_latex_keeps_the_meaning(cli, write, formula, expected):
    path = write(f"input x: number\ninput y: number\nterm a = {formula}")
    assert rf"r_{{\text{{a}}}} &= {expected}" + "\n" in cli("show", path, "--latex").stdout


def test_latex_of_a_blend_whose_weights_vary(cli, write):
    path = write("blend b {\nterm x weight progress = 1\nterm y = 2\n}")
    assert r"}{\text{progress} + 1}" in cli("show", path, "--latex").stdout


def test_ablate_writes_files_that_stand_alone(cli, write, tmp_path):
    write("param k = 2  # the gain", "shared.reward")
    path = write(
        'import "shared.reward"\n# Why.\nterm a = k\nterm b = 1\nablation big { set k = 9 }'
    )
    folder = tmp_path / "deep" / "out"
    assert cli("ablate", path, "--out", folder).exit_code == 0
    paid = {file.stem: rewardlang.load(file).compile()({})[0] for file in folder.iterdir()}
    assert paid == {"no_a": 1, "no_b": 2, "big": 10}
    assert "param k = 9  # the gain" in (folder / "big.reward").read_text()
    assert "# Why." in (folder / "no_a.reward").read_text()


def test_ablate_keeps_a_file_that_was_edited(cli, write, tmp_path):
    path, mine = write("term a = 1\nterm b = 1"), write("term mine = 1", "no_b.reward")
    assert cli("ablate", path, "--out", tmp_path).exit_code == 2
    assert mine.read_text() == "term mine = 1"
    assert cli("ablate", path, "--out", tmp_path, "--force").exit_code == 0
    assert "drop b" in mine.read_text()


def test_ablate_sweeps_vectors(cli, write):
    path = write("param v = [0, 0]\nterm a = norm(v)")
    listed = json.loads(cli("ablate", path, "--grid", "v=[1,2],[3,4]", "--json").stdout)["variants"]
    assert [item["changes"] for item in listed.values()] == [["set v = [1, 2]"], ["set v = [3, 4]"]]


@pytest.mark.parametrize(("neutral", "warnings"), [("", 1), ("neutral 1", 0)])
def test_ablate_warns_of_a_forgotten_neutral(cli, write, neutral, warnings):
    path = write(f"term a neutral 1 = step\nterm b {neutral} = step\nreward = terms.a * terms.b")
    assert cli("ablate", path).stderr.count("without `b` the reward is constant") == warnings


def test_ablate_shortens_a_name_that_no_file_can_have(cli, write, tmp_path):
    path = write("".join(f"term {'é' * 60}{i} = {2**i}\n" for i in range(3)))
    assert cli("ablate", path, "--subsets", "--out", tmp_path / "out").exit_code == 0
    paid = [rewardlang.load(file).compile()({})[0] for file in (tmp_path / "out").iterdir()]
    assert sorted(paid) == [1, 2, 3, 4, 5, 6, 7]
