"""What the search finds, how small it makes it, and what it lets pass."""

import numpy as np
import pytest

import rewardlang
from rewardlang.ir import formulas, graph
from rewardlang.runtime import plans
from rewardlang.testing import check_properties
from rewardlang.variants import ablations, edits


def outcome(text, name="p", **options):
    return check_properties(rewardlang.parse(text), name, time_limit=None, **options)[name]


@pytest.mark.parametrize(
    ("declared", "claim", "simplest"),
    [
        ("x: number", "x <= 25", 26),
        ("x: number", "x < 2500", 2500),
        ("x: number in [3, 90]", "x > 3", 3),
        ("x: number in [0, 100000]", "x < 100000", 100000),
        ("x: number in [0, 1]", "not 0.4999 < x < 0.5001", 0.5),
        ("x: number", "x != -0.123", -0.123),
        ("x: number", "x < 10 ** 4", 10000),
        ("x: number in [0, 1]", "x + x < 2", 1),
        ("x: number in [0, 1]", "x * (1 + 1e-12) <= 1", 1),
        ("x: vector[3]", "x[1] > -7", [0, -7, 0]),
        ("x: enum(a, b, c)", 'x != "c"', "c"),
        ("x: bool", "not x", True),
        ("x: table of vector[1]", "count(x) < 4", [[0]] * 4),
        ("x: vector[3000] in [0, 1]", "x[1234] < 1", [0] * 1234 + [1] + [0] * 1765),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_simplest_counterexample_is_found(declared, claim, simplest):
    found = outcome(f"input {declared}\nterm t = 1\nproperty p: {claim}")
    assert (found.status, found.line, found.column) == ("failed", 3, 13)
    assert found.counterexample[1]["x"] == simplest


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "text",
    [
        "input a: vector[3] in [5, 50]\ninput b: vector[3] in [5, 50]\nterm t = 1 / distance(a, b)",
        "input a: vector[6]\nterm t = a[0] / norm(a)",
        "input a: vector[3]\nterm t = 1 / distance(a, prev(a))",
        "input a: vector[2]\nparam goal = [3.5, 4.25]\nterm t = log(distance(a, goal))",
        "input r: table of vector[2]\nterm t = sum(1 / norm(a - b) for a in r for b in r if a < b)",
        "input r: table { x: number }\nterm t = sum(a.x for a in r) / count(r)",
        "input x: number in [0, 100]\nterm t = exp(10 * x)",
        "input x: number in [-1, 1]\nterm t = sqrt(1 - sin(x) ** 2 - cos(x) ** 2)",
        "term t = 1 / (step - 200)",
        "input x: number in [1, 2] start 0\nterm t = x / prev(x)",
    ],
)
def test_what_is_not_finite_is_found_and_replays(text, seed):
    found = outcome(text, "(finite)", seed=seed)
    assert "term `t` is" in found.message
    before, after = ({k: np.array([v]) for k, v in m.items()} for m in found.counterexample)
    with pytest.raises(rewardlang.RewardError, match="non-finite"):
        rewardlang.parse(text).compile()(after, before)


@pytest.mark.parametrize(
    "claim",
    [
        "0.1 * unit + 0.2 * unit <= 0.3",
        "(x + y) - y == x",
        "x / 3 * 3 == x",
        "sqrt(abs(x)) ** 2 == abs(x)",
        "sin(x) ** 2 + cos(x) ** 2 <= 1",
        "sin(x + 2 * pi) == sin(x)",
        "tanh(x) < 1 and exp(-x ** 2) > 0",
        "log(exp(unit)) == unit",
        "atan2(sin(unit), cos(unit)) == unit",
        "floor(x + y - y) == floor(x)",
        "(x + 0.3) % 0.3 == x % 0.3",
        "(x + 0.1) // 0.1 == x // 0.1 + 1",
        "sign(x + y - y - x) == 0",
        "max([x + y - y, unit]) == max(x, unit) and min([x + y - y, unit]) == min(x, unit)",
        "torus_offset(x + unit, y + unit, 1) == torus_offset(x, y, 1)",
    ],
)
def test_rounding_is_no_counterexample(claim):
    text = "input x: number\ninput y: number\ninput unit: number in [0, 1]\nterm t = 1\n"
    found = outcome(f"{text}property p: {claim}", examples=300)
    assert found.status == "passed", found.message


@pytest.mark.parametrize("term", ["exp(x ** 2)", "x ** 9", "1 / abs(x) if abs(x) > 0.5 else 2"])
@pytest.mark.parametrize("bounds", ["", "in [-3.4e38, 3.4e38]"])
def test_unbounded_inputs_raise_no_false_alarm(term, bounds):
    found = outcome(f"input x: number {bounds}\nterm t = {term}", "(finite)", examples=400)
    assert found.status == "passed", found.message


def test_an_episode_shrinks_to_the_steps_that_matter():
    text = "input hit: bool\nmemory hits start 0 next hits + hit\nterm t = 1\nproperty p: hits < 3"
    found = outcome(text)
    assert [moment["hit"] for moment in found.counterexample] == [False, True, True, True]
    assert "does not hold at step 3" in found.message


def test_a_counterexample_is_shown_in_the_authors_words():
    found = outcome("""
        input cars: table { speed: number in [0, 9], lane: enum(left, right) }
        input unread: number
        input x: number
        term t = any(c.lane == "right" and c.speed >= 4 for c in cars) + (prev(x) > 1)
        property p: changed(reward, x=0) < 2
    """)
    assert found.message.splitlines()[3:] == [
        "  with",
        "    cars[0].speed = 4",
        '    cars[0].lane = "right"',
        "    prev(x) = 2",
        "  where",
        "    changed(reward, x=0) = 2",
    ]


VARIANTS = """
discount 0.9
input x: number in [1, 5]
param gain = 2
group outer weight 3 {
    term a neutral 1 = x
    blend inner weight gain {
        term b weight x = 2 * x
        blend nested { term c weight 3 = -x }
    }
}
potential near weight -(1 - progress) = x + step
ablation weak {
    set gain = 1
    drop b
}
"""


@pytest.mark.parametrize("extra", ["", "drop c", "drop near", "reward = min(total, 3)"])
def test_a_sound_spec_obeys_the_laws(extra):
    outcomes = check_properties(rewardlang.parse(VARIANTS + extra), examples=200, time_limit=None)
    assert [found.status for found in outcomes.values()] == ["passed"] * 3


def test_an_ablation_that_drops_the_wrong_term_is_caught(monkeypatch):
    monkeypatch.setattr(ablations, "without", lambda checked, _: edits.without(checked, ["b"]))
    found = outcome("input x: number in [2, 5]\nterm a = x\nterm b = 1", "(ablations)")
    assert "in `no_a`, `a` is 2 and not 0" in found.message


def test_a_blend_that_is_not_renormalised_is_caught(monkeypatch):
    half = graph.constant(0.5)
    monkeypatch.setattr(formulas, "_shares", lambda block, _: {m.path: half for m in block.members})
    found = outcome("blend m {\nterm a = 1\nterm b = 4\n}", "(ablations)")
    assert "in `no_a`, `m.b` is 2 and not 4" in found.message


def test_shaping_at_the_wrong_discount_is_caught(monkeypatch):
    def undiscounted(model, *args, **options):
        return formulas.assemble(model.model_copy(update={"discount": 1}), *args, **options)

    monkeypatch.setattr(plans, "assemble", undiscounted)
    found = outcome("discount 0.5\ninput x: number in [2, 5]\npotential p = x", "(potentials)")
    assert "`p` adds up to 0 over this episode, and not -1" in found.message


def test_a_potential_left_standing_at_termination_is_caught(monkeypatch):
    monkeypatch.setattr(formulas, "TERMINATED", graph.FALSE)
    found = outcome("discount 0.5\ninput x: number in [2, 5]\npotential p = x", "(potentials)")
    assert found.counterexample[-1]["terminated"]


ROWS, FLAG = "input c: table { p: number, on: bool }", "input c: bool"
POSITIVE, COUNTER = "input x: number in [0, inf]", "input c: bool\nmemory n start 0 next "


@pytest.mark.parametrize(
    ("declared", "term", "claim", "shown"),
    [
        (ROWS, "count(c)", "reward != 4", "c[0:4].p = 0"),
        (ROWS, "count(c)", "reward != 37", "c[0:37].p = 0"),
        (ROWS, "count(r.on for r in c) / 300", "reward <= 1", "c[0:301].on = True"),
        (FLAG, "once(c) - step / 100", "reward >= -1", "at step 101"),
        (FLAG, "once(c) - step / 1e6", "reward >= -1", "at step 1000001"),
        (FLAG, "c - step / 100", "reward >= -1", "step = 101"),
        (COUNTER + "n + 1 if c else 0", "n", "reward < 150", "steps 1 to 150\n    c = True"),
        (COUNTER + "n + 0.01", "n", "reward <= 0.4", "at step 41"),
        (POSITIVE, "0.002 * x", "reward <= 1", "x = 501"),
        (POSITIVE, "x / 500", "reward != 3", "x = 1500"),
        (POSITIVE, "log(1 + x)", "reward < 15", "x = 3269017\n"),  # e¹⁵ is 3,269,017.4
        (POSITIVE, "x", "reward < 1e15", "x = 1000000000000000"),
        (POSITIVE, "tanh(x) + x / 500", "reward < 3.5", "x = 1251"),
        (POSITIVE, "log(x) if x > 0 else 0", "reward > -12", "e-0"),
    ],
)
def test_far_cases_are_found(declared, term, claim, shown):
    found = outcome(f"{declared}\nterm t = {term}\nproperty p: {claim}")
    assert shown in found.message


@pytest.mark.parametrize(
    ("declared", "claim"),
    [
        (COUNTER + "n + 1", "n == step"),
        (COUNTER + "n + 0.1", "n <= step / 10"),
        (COUNTER + "n + (step == 5)", "n == (step >= 5)"),
        (FLAG, "once(c) or step - prev(prev(step)) == min(step, 2)"),
        (POSITIVE, "0 < 1 / (1 + exp(x)) and 1 / (1 + exp(-x)) < 1"),
        (POSITIVE, "(exp(x) + 3) - exp(x) == 3 and abs(sin(exp(exp(x)))) <= 1"),
    ],
)
def test_far_cases_raise_no_false_alarm(declared, claim):
    found = outcome(f"{declared}\nterm t = 1\nproperty p: {claim}", examples=500)
    assert found.status == "passed", found.message


def test_an_overflow_within_a_usual_episode_is_found():
    assert "term `t` is inf" in outcome(f"{COUNTER}3 * n + 1\nterm t = n", "(finite)").message


def test_a_once_inside_a_memory_reads_that_memory():
    """It counts 1, 2, 4, 5, …, so it skips 3."""
    text = "memory m start 0 next m + 1 + once(m > 1)\nterm a = m\n"
    text += "property skips: m != 3\nproperty reaches: m != 4"
    outcomes = check_properties(rewardlang.parse(text), "skips", "reaches", examples=100)
    assert [outcome.status for outcome in outcomes.values()] == ["passed", "failed"]
