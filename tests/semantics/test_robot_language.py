"""Costs, weights, vectors, rotations and history: their errors, and every analysis of them."""

import json

import numpy as np
import pytest
from semantics.test_diagnostics import errors, place

import rewardlang
from rewardlang.semantics.checker import _standard_scope
from rewardlang.testing import check_properties

HEAD = """\
discount 0.9
input x: number in [-2, 2]
input v: vector[3] in [-1, 1]
input joints: vector(hip, knee) in [-1, 1]
input down: vector[4] of bool
input feet: table[4] { z: number in [0, 1] }
input cars: table of vector[2] in [0, 1]
input q: quaternion(xyzw)
"""
MISTAKES = [
    ("term t = sum(1 + «[c[0] for c in cars]»)", "table[N]"),
    ("term t = norm(«[a for a in v if a > 0]»)", "filter"),
    ("term t = norm([«v» for f in feet])", "nest"),
    ("term t = norm([«v», 1])", "[*a, *b]"),
    ("term t = norm([*«x», 1])", "leave out"),
    ("term t = sum(a * b for a, b in zip(v, «joints»))", "lengths differ"),
    ("term t = sum(b for a, b in zip(«cars», v))", "any number of rows"),
    ("term t = sum(a for «a, b» in v)", "zip"),
    ("term t = sum(range(«x»))", "constant"),
    ("term t = sum(«range(0)»)", "length"),
    ("term t = sum(«range(1e15)»)", "100,000"),
    ("term t = sum(sum(v[«i:i + 2»]) for i in range(3))", "runs from 0 to 4"),
    ("term t = sum(sum(v[«i:3»]) for i in range(3))", "one length"),
    ("term t = «feet[1:3]»", "sliced"),
    ("term t = joints.«kneee»", "did you mean `knee`"),
    ('term t = sum(joints[«"*_ankle"»])', "`hip`"),
    ('term t = v[«"x"»]', "vector(left_hip"),
    ("input other: vector(knee, hip)\nterm t = norm(joints - «other»)", "order"),
    ("input n: vector(a, «a»)", "twice"),
    ("input n: «quaternion»", "wxyz"),
    ("input n: quaternion(«wzyx»)", "xyzw"),
    ("input n: quaternion(wxyz) «in [0, 1]»", "no range"),
    ("term t = norm(«q» - prev(q))", "angle_between"),
    ("term t = «q»[0]", "q.w"),
    ("term t = dot(«q», q)", "quaternion"),
    ("term t = yaw(«[1, 0, 0, 0]»)", "quaternion(w="),
    ("term t = yaw(«quaternion(1, 0, 0, 0)»)", "by name"),
    ("term t = norm(rotate(«v», q))", "quaternion"),
    ("term t = norm(cross(v, «joints»))", "vector[3]"),
    ("term t = norm(v, «0»)", "from 1"),
    ("term t = «std(c[0] for c in cars)»", "default"),
    ("term t = argmin(«a for a in v if a > 0»)", "else inf"),
    ('term t = tolerance(x, 0, 1, 1, «"cosin"»)', "cosine"),
    ("input s: enum(linear, wobbly)\nterm t = tolerance(x, 0, 1, 1, «s»)", "wobbly"),
    ("term t = mean(window(x, «1001»))", "1,000"),
    ("term t = prev(x, «-1»)", "from 0"),
    ("term t = prev(x, «step»)", "constant"),
    ("term t = mean(window(«v», 5))", "for x in v"),
    ("term t = streak(«x»)", "!= 0"),
    ("term t = 1\nmetric m = ever(«reward > 0»)", "look back"),
    ("potential t = «prev(x, 9)»", "only state"),
    ("term a = 1\nterm t = «weights.a»", "reward ="),
    ("term t = 1\nreward = «weights»", "weights.NAME"),
    ("term t = 1\ncost c = «v»", "one number"),
    ("term t = 1\ncost «=» 1", "let cost"),
    ("param k = [1, 0.1] * 2\nterm t = sum(k * «down»)", "scales the vector"),
]


@pytest.mark.parametrize(("text", "word"), MISTAKES)
def test_mistakes(text, word):
    text = HEAD + text
    (error,) = errors(text.replace("«", "").replace("»", ""))
    assert place(text, "«") <= (error.line, error.column) <= place(text.replace("«", ""), "»")
    assert word in f"{error.message} {error.hint}"


def test_every_new_word_is_still_a_name():
    functions = [key.removesuffix("()") for key in _standard_scope() if key.endswith("()")]
    for word in [*functions, "cost", "extends", "set", "weights", "quaternion", "of", "bool"]:
        as_value = f"input {word}: number\nterm {word} = {word} + 1"
        as_function = f"def {word}(a) = a + 1\nterm t = {word}(4)"
        for text in (as_value, as_function):
            assert rewardlang.parse(text).compile()({word: 4}).tolist() == [5]


def test_a_reward_normalised_by_its_weights_ablates_within_its_range():
    spec = rewardlang.parse(
        "input x: number\nterm a weight 3 = x\ngroup g weight 2 {\nterm b weight 0.5 = 1\n}\n"
        "reward = total / (weights.a + weights.g * weights.b)"
    )
    variants = [spec, spec.without("a"), spec.without("b"), spec.with_params({"a.weight": 1})]
    paid = [variant.compile()({"x": 0.5}).item() for variant in variants]
    assert paid == [(3 * 0.5 + 1) / 4, 1, 0.5, 0.75]
    assert {outcome.status for outcome in check_properties(spec, examples=50).values()} == {
        "passed"
    }


# Each with bounds that hold by its definition.
TERMS = {
    "sum(down * [f.z for f in feet])": (0, 4),
    "sum(a * b for a, b in zip(v[:2], joints))": (-2, 2),
    "norm([*v, x], inf) + norm(v, 1)": (0, 5),
    'max(cars[:, 1], default=0) + joints.hip + sum(joints["k*"])': (-2, 3),
    "prod(v) + prod(c[0] for c in cars)": (-1, 2),
    "argmax(v) + argmin([f.z for f in feet] - 1)": (0, 5),
    "hamacher(sigmoid(x), abs(v[0]))": (0, 1),
    'tolerance(x, 0, 0, 1, "cosine") * tolerance(v[0], 0, 0, 1, "tanh_squared")': (0, 1),
    "angle_between(q, prev(q))": (0, np.pi),
    "yaw(q)": (-np.pi, np.pi),
    "mean(window(x, 50)) + initial(x) + prev(v, 9)[0]": (-5, 5),
    "ever(x > 1) + always(v[0] < 0.5) + min(streak(any(down)), 3)": (0, 5),
}
EVERYTHING = (
    HEAD
    + "".join(f"term t{i} = {formula}\n" for i, formula in enumerate(TERMS))
    + """\
term tilt = unrotate(q, cross(v, [0, 0, 1]))[2] + std(v) + softplus(x) + round(x) + log1p(abs(x))
cost falls weight 2 = count(down) / weights.t0
set tilt.weight = 0.5
property unit: close(q.w ** 2 + q.x ** 2 + q.y ** 2 + q.z ** 2, 1)
property either_sign: close(changed(yaw(q), q=quaternion(w=-q.w, x=-q.x, y=-q.y, z=-q.z)), yaw(q))
property newest: window(x, 3)[-1] == x and window(x, 7)[0] == prev(x, 6)
"""
)


def test_every_command_takes_them(cli, tmp_path):
    (path := tmp_path / "all.reward").write_text(EVERYTHING)
    assert cli("fmt", path, "--check").exit_code == 0
    assert [d for d in rewardlang.check(path) if d.code in ("non-finite", "unused")] == []
    assert cli("test", path, "--examples", 100).exit_code == 0
    assert cli("plot", path, "--out", tmp_path / "all.png").exit_code == 0
    shown = json.loads(cli("show", path, "--json", "--latex").output)
    for i, (formula, bounds) in enumerate(TERMS.items()):
        entry = shown["terms"][f"t{i}"]
        assert (entry["bounds"], entry["may_be_nan"]) == (pytest.approx(bounds), False), formula
    assert shown["costs"] == {"falls": "(2) * (count(down) / weights.t0)"}
    for part in (r"\right)_{f \in \text{feet}}", r"\rVert_{\infty }", r"\times", r"\prod_", "c_{"):
        assert part in shown["latex"]


@pytest.mark.parametrize(
    ("left", "right", "verdict"),
    [
        ("prev(x, 2)", "prev(prev(x))", "identical"),
        ("sum([*v, x])", "sum(v) + x", "identical"),
        ("sum(v * [a for a in v])", "dot(v, v)", "identical"),
        ("prod(v)", "v[0] * v[1] * v[2]", "identical"),
        ("ever(x > 1)", "ever(x > 1) * 1", "identical"),
        ("ever(x > 1)", "always(x > 1)", "different"),
        ("prev(x, 8)", "prev(x, 9)", "different"),
        ("rotate(q, v)[0]", "unrotate(q, v)[0]", "different"),
    ],
)
def test_diff(left, right, verdict):
    specs = (rewardlang.parse(f"{HEAD}term t = {formula}") for formula in (left, right))
    assert rewardlang.diff(*specs).relation == verdict


@pytest.mark.parametrize("state", ["streak(x > 0)", "mean(window(x, 5))", "yaw(q) - initial(x)"])
def test_history_is_state_for_a_potential(state):
    formula = f"0.9 * (0 if terminated else {state}) - prev({state})"
    proofs = rewardlang.prove(rewardlang.parse(f"{HEAD}term t = {formula}\npotential p = {state}"))
    assert [proof.verdict for proof in proofs.values()] == ["proved", "proved"]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("input u: vector[12]\nterm t = sum(u) + sum([1, 1, 0.1] * 4)", ["repeated-list"]),
        ("param k = [0.5] * 3\nterm t = k[0] * step", ["repeated-list"]),
        ("input u: vector[12]\nterm t = sum(u) + sum([1, 1, 0.1] * 4.0)", []),
        ("input u: vector[2]\nterm t = distance(u, [1, 0] * 5)", []),
        ("input u: number\nterm t = sum([cos(u), sin(u)] * 4)", []),
        ("input u: number in [0, 1]\nterm t = u\ncost c = log(u)", ["non-finite"]),
    ],
)
def test_warnings(text, codes):
    assert [found.code for found in rewardlang.check(rewardlang.parse(text))] == codes
