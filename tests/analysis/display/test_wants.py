"""`show` says which way each term goes, as can be read off its formula."""

import json

import pytest

import rewardlang
from rewardlang.analysis.display import sentences

HEAD = """\
discount 0.9
input x: number in [-2, 2]
input speed: number in [0, 40]
input free: number
input target: number in [-1, 1] constant
input q: vector(hip, knee) in [-1, 1]
input wide: vector[100]
input action: vector[2] in [-1, 1]
input down: bool
input lane: enum(left, middle, right)
input feet: table { z: number in [0, 1], speed: number in [0, 3] }
"""


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("2 - abs(x) * speed", "never rises with `speed`"),
        ("(2 - abs(x)) * speed", "never falls with `speed`"),
        ("(5 + x - target) ** 2", "`t` rises with `x`."),
        ("-abs(x - target)", "peaks at `x` = `target`"),
        ("-(3 * x - 1.11) ** 2", "peaks at `x` = 0.37"),
        ("exp(-1e4 * (free - 7.5) ** 2)", "peaks at `free` = 7.5"),
        ("abs(x)", "is least at `x` = 0"),
        ("tolerance(speed, 20, 25, margin=5)", "peaks for `speed` from 20 to 25"),
        ("ramp(speed, 20, 30)", "rises with `speed` from 20 up to 30"),
        ("speed >= 12.5", "rises with `speed`, in one jump at 12.5"),
        ("x - prev(x)", "rises with `x`; falls with `prev(x)`. Doing nothing gives 0."),
        ("sin(4 * x)", "can rise or fall with `x`"),
        ("x * target", "can rise or fall with `x`"),
        ("-sum((q - [0.25, -0.5]) ** 2)", "peaks at `q` = [0.25, -0.5]"),
        ("q.knee - q.hip", "falls with `q.hip`; rises with `q.knee`"),
        ("(2 * wide)[77]", "rises with `wide[77]`."),
        ("mean(wide)", "rises with `wide`."),
        ("3 - norm(action - prev(action))", "`action` = `prev(action)`. Doing nothing gives 3."),
        ("-down", "is lower when `down`"),
        ('lane == "right"', 'peaks at `lane` = "right"'),
        ("exp(-sum(f.speed * (f.z - 0.1) ** 2 for f in feet))", "and 1 at zero"),
        ("mean(window(speed, 9)) + 1", "Doing nothing gives 1 to 41, and 1 at zero"),
    ],
)
def test_a_term(formula, words):
    _, line = sentences.lines(rewardlang.parse(f"{HEAD}term t = {formula}").checked)
    assert words in line


def test_weights_count_and_a_potential_is_told_by_its_own_function(cli, tmp_path):
    text = f"{HEAD}term t weight -2 = speed\npotential p = x\nterm flat = 1\nterm u = x\ndrop u"
    (path := tmp_path / "a.reward").write_text(text)
    found = json.loads(cli("show", path, "--json").output)["wants"]
    trends = {
        key: {k: v["trend"] for k, v in each["inputs"].items()} for key, each in found.items()
    }
    assert trends == {"t": {"speed": "falls"}, "p": {"x": "rises"}}
    assert found["p"]["idle"] == pytest.approx([-0.2, 0.2])
