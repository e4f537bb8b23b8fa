from pathlib import Path

import pytest
from hypothesis import given
from support import programs

import rewardlang
from rewardlang.syntax.formatter import format_source
from rewardlang.syntax.source import Source

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("messy", "clean"),
    [
        ("term  a  weight-1=x**-2-y", "term a weight -1 = x ** -2 - y"),
        ("let a=v[1 : -1]+f( x,k = [1,2])#why", "let a = v[1:-1] + f(x, k=[1, 2])  #why"),
        ("let a=m[2:6,:2]+m[:,::2]+m[1:,:]", "let a = m[2:6, :2] + m[:, ::2] + m[1:, :]"),
        ("input t:table{a:vector [2] in[0,1]}", "input t: table { a: vector[2] in [0, 1] }"),
        ("\n\ngroup g{\n#c\n\n\n\tterm a=1\n  }\n\n", "group g {\n    #c\n\n    term a = 1\n}"),
        (
            "let a = sum(\nx # each\n   for x in v\n  )",
            "let a = sum(\n    x  # each\n    for x in v\n)",
        ),
        ("let weight = not(a in('x','y'))", 'let weight = not (a in ("x", "y"))'),
    ],
)
def test_layout(cli, write, messy, clean):
    path = write(messy)
    assert cli("fmt", "--check", path).exit_code == 1
    assert path.read_text() == messy
    assert cli("fmt", path).exit_code == 0
    assert path.read_text() == clean + "\n"


@given(programs())
def test_formatting_keeps_the_meaning_and_settles(program):
    formatted = format_source(Source(program.text))
    assert rewardlang.parse(formatted) == rewardlang.parse(program.text)
    assert format_source(Source(formatted)) == formatted


def test_a_syntax_error_leaves_every_file_alone(cli, write):
    good, bad = write("term a=1", "a.reward"), write("term a=(", "b.reward")
    assert cli("fmt", good, bad).exit_code == 1
    assert (good.read_text(), bad.read_text()) == ("term a=1", "term a=(")


def test_the_library_is_formatted(cli):
    assert cli("fmt", "--check", ROOT / "rewards", ROOT / "env").output == ""
