"""Bugs that reward authors have reported, each beside its mended twin.

Those that only real steps reveal, a clip that hides everything and a time limit that is reported
as a fall, are in `tests/rollouts/test_flags.py`.
"""

import pytest

import rewardlang
from rewardlang.analysis.display import sentences

GOAL = "discount 0.95; input d: number in [0, 3]; objective docked over last = terminated"
TIMER = "input down: bool; memory up start 0 next 0 if down else up + 0.1"
FUEL = "input burn: number in [0, 2]; input pit: bool"
SCALES = "input front: number in [0, 80]; input back: number in [0, 80]; let both = front + back"
FEET = "input feet: table[4] { z: number in [0, 0.2], v: number in [0, 2] }"


@pytest.mark.parametrize(
    ("code", "text", "bug", "mended"),
    [
        (
            "dead-part",
            "input a: vector[3]; let last = {}; term t = a[0] - sum((a - last) ** 2)",
            "a",
            "prev(a)",
        ),
        (
            "dead-part",
            "input p: vector[2]; param reach = 0.4; term t = -distance(p, reach * {})",
            "[0, 0]",
            "[1, 0]",
        ),
        (
            "dead-part",
            TIMER + "; let flown = prev(up) + 0.1; term t = flown - 0.5 if down and {} > 0 else 0",
            "flown",
            "prev(up)",
        ),
        (
            "duplicate-term",
            "input q: vector[4]; term hips = -norm(q[0:2]); term knees weight -2 = norm(q[{}])",
            "0:2",
            "2:4",
        ),
        (
            "self-pair",
            "input cars: table {{ x: number }}; "
            "term t = -sum(abs(a.x - b.x) < 2 for a in cars for b in cars {})",
            "",
            "if a < b",
        ),
        (
            "negative-margin",
            "input w: number; input turn: number in [-2, 2]; term t = tolerance(w, turn, turn, {})",
            "turn / 2",
            "abs(turn) / 2",
        ),
        (
            "hidden-zero",
            SCALES + "; term t = -((front - back) / {}",
            "(both + 1e-6)) ** 2",
            "both) ** 2 if both > 5 else -1",
        ),
        (
            "repeatable-prize",
            "input v: number in [0, 1]; term t weight 9 = {}(streak(v < 0.1) == 20)",
            "",
            "once",
        ),
        (
            "unpaid-cost",
            FUEL + "; memory used start 0 next (used + burn) * (not pit); "
            "term t = -(prev(used) + burn) * ({})",
            "pit",
            "pit or terminated or truncated",
        ),
        ("loitering", GOAL + "; term dock = terminated; {} near = 3 - d", "term", "potential"),
        (
            "quit-early",
            "discount 0.95; input d: number in [0, 3]; term t = {} - d; objective stayed = 1",
            "-1",
            "3",
        ),
        (
            "quit-early",
            'world epidemic; discount 0.9; term t = -0.4 - {} * (agent.state == "infected")',
            "2",
            "20",
        ),
    ],
)
def test_check_warns(warnings, code, text, bug, mended):
    assert [each.code for each in warnings(text.format(bug))] == [code]
    assert warnings(text.format(mended)) == []


@pytest.mark.parametrize(
    ("inputs", "bug", "mended", "words"),
    [
        (
            "input skew: number in [-1, 1]; input v: number in [0, 30]",
            "1 - skew ** 2 * v",
            "(1 - skew ** 2) * v",
            "never rises with `v`",
        ),
        (
            "input h: number in [0, 1]; input want: number in [0, 1] constant",
            "exp(-(want - h))",
            "exp(-abs(want - h))",
            "rises with `h`.",
        ),
        ("input lean: number in [-1, 1]", "lean ** 2", "-lean ** 2", "is least at `lean` = 0"),
        (
            FEET,
            "exp(-sum(f.v * abs(f.z - 0.1) for f in feet))",
            "sum(f.v * exp(-abs(f.z - 0.1)) for f in feet)",
            "never rises with `feet.v`",
        ),
        (
            "input cash: number in [1, 9]; def ratio(w) = mean(w) / (std(w) + 0.1)",
            "ratio(window(cash, 5))",
            "ratio(window(cash - prev(cash), 5))",
            "Doing nothing gives 10 to 90",
        ),
    ],
)
def test_show_tells(warnings, inputs, bug, mended, words):
    def told(formula):
        spec = rewardlang.parse(f"{inputs}; term t = {formula}".replace("; ", "\n"))
        return sentences.lines(spec.checked)[-1]

    assert words in told(bug)
    assert words not in told(mended)
    assert warnings(f"{inputs}; term t = {mended}") == []
