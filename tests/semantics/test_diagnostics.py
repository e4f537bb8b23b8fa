"""A bad spec is refused with the place, and with words that lead to the fix."""

import pytest

import rewardlang

HEAD = """\
input speed: number
input u: vector[2]
input v: vector[3]
input action: number
input lane: enum(left, middle, right)
input agent: record { position: vector[2] }
input cars: table { position: vector[2], braking: bool }
"""

# The report must begin somewhere from « to », and its message or hint must hold the word.
SYNTAX = [
    ("term t = speed «^» 2", "**"),
    ("term t = speed > 0 «&&» speed < 1", "and"),
    ("term t = «!»cars", "not"),
    ("term t = speed «+ »", "expression"),
    ("term t = «(speed + 1»", "closed"),
    ("term t = speed«)»", ")"),
    ("term t = speed «speed»", "speed"),
    ("term t = 1 «if speed > 0»", "else"),
    ("term t = «$»", "$"),
    ('term t = lane == «"left»', "string"),
    ("term t «speed»", "="),
    ("«trem» t = 1", "term"),
    ("«terminal» = 5", "let"),
    ("group g «{\nterm t = 1\n»", "closed"),
    ("input n: «nubmer»", "number"),
    ("input n: «vector[0]»", "length"),
    ("input n: number from «env._secret»", "`_`"),
    ("input n: number from «env.height()»", "call"),
    ("input n: number from «os».environ", "info"),
]

NAMES = [
    ("term t = «sped»", "speed"),
    ("term t = «nrom»(u)", "norm"),
    ("term t = «agent.postion»[0]", "position"),
    ("term t = count(c for c in cars if «c.breaking»)", "braking"),
    ('term t = lane == «"midle"»', "middle"),
    ('term t = lane in ("left", «"rihgt"»)', "right"),
    ("term t = «later»\nlet later = 1", "later"),
    ("def f(a) = «f»(a)\nterm t = f(1)", "f"),
    ("def f(a) = a + «sped»\nterm t = 1", "speed"),
    ("term t = count(c for c in cars) + «c».braking", "c"),
    ("«let speed» = 1", "already"),
    ("term t = 1\n«term t» = 2", "already"),
    ("def «f(a, a)» = a", "a"),
    ("term bonus = 1\nterm t = «bonus»", "bonus"),
    ("term t = «total»", "reward"),
    ("term bonus = 1\nreward = «terms.bonsu»", "bonus"),
    ("group a {\nterm t = 1\n}\ngroup b {\nterm t = 1\n}\nreward = «terms.t»", "a.t"),
    ("«world nowhere»", "nowhere"),
]

TYPES = [
    ("term t = «u»", "vector"),
    ("term t weight «u» = 1", "vector"),
    ("term t = «lane»", "enum"),
    ("term t = sum(«u + v»)", "vector[3]"),
    ("term t = «dot(u, v)»", "vector[3]"),
    ("term t = sum(«u if speed > 0 else v»)", "vector[3]"),
    ("term t = «lane + 1»", "enum"),
    ("term t = «lane == 1»", "enum"),
    ('term t = «speed == "left"»', "number"),
    ("term t = «agent * 2»", "record"),
    ("term t = 1 if «speed» else 0", "condition"),
    ("term t = «not speed»", "condition"),
    ("term t = «speed and speed» > 1", "condition"),
    ("term t = «once(speed)»", "condition"),
    ("term t = count(c for c in cars if «c.position > 0»)", "vector"),
    ("term t = «u[2]»", "2"),
    ("term t = «u[0.5]»", "whole"),
    ("term t = sum(«v[[0, 3]]»)", "3"),
    ("term t = sum(«v[::0]»)", "slice"),
    ("term t = sum(«v[:speed]»)", "slice"),
    ("term t = «speed[0]»", "number"),
    ("term t = «speed.x»", "number"),
    ("term t = «speed(1)»", "function"),
    ("term t = «norm»", "function"),
    ("term t = sum(«[u, u]»)", "vector"),
    ("term t = sum(e for e in «speed»)", "number"),
    ("term t = «sqrt(1, 2)»", "sqrt"),
    ("term t = «clip(speed, 0)»", "clip"),
    ("term t = «tolerance(speed, 0, 1, margn=1)»", "margin"),
    ('term t = «tolerance(speed, 0, 1, margin=1, shape="gausian")»', "gaussian"),
    ("term t = «distance(u, v)»", "vector[3]"),
    ("term t = «min(c.position[0] for c in cars)»", "default"),
    ("term t = «mean(e for e in v if e > 0)»", "default"),
    ("memory m start v next «u»\nterm t = m[0]", "vector[3]"),
]

RULES = [
    ("«potential p» = speed", "discount"),
    ("discount 0.9\n«potential p = action»", "action"),
    ("discount 0.9\n«potential p = prev(speed)»", "prev"),
    ("discount 0.9\n«potential p = env_reward»", "env_reward"),
    ("discount 0.9\n«potential p weight terminated» = speed", "terminated"),
    ("discount 0.9\n«let over = truncated\npotential p = over»", "truncated"),
    ("discount 0.9\n«def f(a) = a * action\npotential p = f(speed)»", "action"),
    ("discount 0.9\n«input push: number from action[0]\npotential p = push»", "action"),
    ("discount 0.9\ngroup g {\n«potential p» = speed\n}", "top level"),
    ("«discount 1.5»", "discount"),
    ("discount 0.9\n«discount 0.8»", "discount"),
    ("term t = «discount»", "discount"),
    ("blend b {\n«term t neutral 1» = 1\n}", "neutral"),
    ("blend b {\n«term t weight -1» = 1\n}", "negative"),
    ("param p = «speed»", "param"),
    ("param p = «1 < 2»", "param"),
    ("«param p = 2 in [0, 1]»", "[0, 1]"),
    ("«input n: number in [1, 0]»", "bound"),
    ("term t = 1\nreward = total\n«reward» = 0", "reward"),
    ("term bonus = 1\nablation a { «drop bonsu» }", "bonus"),
    ("param gain = 1\nterm t = gain\nablation a { «set gian» = 0 }", "gain"),
    ("param gain = 1 in [0, 1]\nterm t = gain\nablation a { «set gain = 2» }", "gain"),
    ("term t = 1\nproperty p: «reward + 1»", "condition"),
]


def errors(text):
    with pytest.raises(rewardlang.SpecError) as caught:
        rewardlang.parse(text)
    return [d for d in caught.value.diagnostics if d.severity == "error"]


def place(text, mark):
    lines = text[: text.index(mark)].split("\n")
    return len(lines), len(lines[-1]) + 1


@pytest.mark.parametrize(("text", "word"), SYNTAX + NAMES + TYPES + RULES)
def test_bad_spec(text, word):
    text = HEAD + text
    (error,) = errors(text.replace("«", "").replace("»", ""))
    assert place(text, "«") <= (error.line, error.column) <= place(text.replace("«", ""), "»")
    assert word in f"{error.message} {error.hint}"
    assert error.code


def test_a_spec_needs_a_term():
    (error,) = errors(HEAD)
    assert "term" in error.message


def test_independent_errors_are_reported_together():
    found = errors("term a = oops\nterm b = 1\nterm c = [1, 2]\nterm d = sqrt(1, 2)")
    assert [error.line for error in found] == [1, 3, 4]


def test_independent_syntax_errors_are_reported_together():
    assert [error.line for error in errors("term a = 1 +\nterm b = 1\nterm c = 2 ^ 2")] == [1, 3]


def test_one_mistake_is_reported_once():
    found = errors("let a = oops\nlet b = a + 1\nterm c = b\nreward = terms.c")
    assert [(error.line, error.column) for error in found] == [(1, 9)]


def test_the_report_underlines_the_place(tmp_path):
    path = tmp_path / "typo.reward"
    path.write_text("input speed: number\nterm t = 1 + sped\n")
    with pytest.raises(rewardlang.SpecError, match=r"typo\.reward:2:14") as caught:
        rewardlang.load(path)
    lines = str(caught.value).splitlines()
    at = next(i for i, line in enumerate(lines) if line.endswith("term t = 1 + sped"))
    assert lines[at + 1].count("^") == len("sped")
    assert lines[at + 1].index("^") == lines[at].index("sped")


def test_both_errors_are_value_errors():
    assert issubclass(rewardlang.SpecError, ValueError)
    assert issubclass(rewardlang.RewardError, ValueError)
