"""`# allow:` comments, and the limits of the analysis."""

import pytest

import rewardlang

X = "input x: number in [0, 1]"


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("term a = 1 / x  # allow: non-finite (x is never 0); term b = log(x)", [3]),
        ("# allow: non-finite; term a = 1 / x; term b = log(x)", [4]),
        ("# allow: non-finite; # More on that.; term a = 1 / x", []),
        ("# allow: non-finite; ; term a = 1 / x", [4]),
        ("term a = 1 / x  # allow: unused", [2]),
        ("# allow: unused, non-finite (both); term a = 1 / x", []),
        ("term a = (; 1; + 1 / x  # allow: non-finite; )", []),
        ("# allow: non-finite; group g {; term a = 1 / x; }; term b = log(x)", [6]),
        ("group g {  # allow: non-finite; term a = 1 / x; term b = log(x); }", []),
        ("group g {; term a = 1 / x  # allow: non-finite; term b = log(x); }", [4]),
        ("group g {; # allow: non-finite; term a = 1 / x; term b = log(x); }", [5]),
        ("let r = 1 / x  # allow: non-finite; term a = r", []),
        ("let r = 1 / x; term a = r  # allow: non-finite", []),
        ("term a = x < prev(x); term b = -0.5 * (x > prev(x))  # allow: farmable-loop", []),
    ],
)
def test_what_a_comment_covers(warnings, text, lines):
    assert [warning.line for warning in warnings(f"{X}; {text}")] == lines


@pytest.mark.parametrize(
    ("comment", "place", "hint"),
    [
        ("non-finit (why)", "non-finit", "did you mean `non-finite`?"),
        ("non-finite because I say so", "because", "(reason)"),
        ("(why)", "# allow: ", "CODE"),
    ],
)
def test_a_mistaken_comment_is_reported(warnings, comment, place, hint):
    [found] = warnings(f"term a = 1  # allow: {comment}")
    assert (found.code, found.span.text) == ("unknown-warning", place)
    assert hint in found.hint


def test_running_out_of_time_is_said():
    [found] = rewardlang.check(rewardlang.parse(f"{X}\nterm a = 1 / x"), time_limit=1e-12)
    assert found.code == "incomplete"
    assert "`non-finite`" in found.message


def test_a_transition_too_large_to_try_is_said(warnings):
    [found] = warnings("input v: vector[5000]; term a = sum(a / b for a in v for b in v)")
    assert (found.code, "too large" in found.message) == ("incomplete", True)


def test_a_long_sum():
    text = f"{X}\nterm a = {' + '.join(f'{i} * x' for i in range(2000))} + log(x)"
    found = rewardlang.check(rewardlang.parse(text), time_limit=600)
    assert [warning.span.text for warning in found] == ["log(x)"]


def test_errors_are_returned_and_not_raised(tmp_path):
    (tmp_path / "bad.reward").write_text("term a = b")
    [found] = rewardlang.check(tmp_path / "bad.reward")
    assert (found.code, found.severity) == ("unknown-name", "error")
